#include "sampler/fanout.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum match { NO_MATCH, BY_NAME, BY_TYPES_TOO } match;

gnn_status gnn_parse_fanout(const char *flag, const char *text, gnn_sampling *how, gnn_error *err)
{
    for (const char *at = text;; at++) {
        char *end;
        errno = 0;
        long k = strtol(at, &end, 10);
        if (end == at || (*end && *end != ',') || errno || k < GNN_ALL_NEIGHBORS || k > INT32_MAX)
            return gnn_fail(err, GNN_EUSAGE, "--%s: expected numbers such as 15,10,5, or -1 for all, not '%s'", flag,
                            text);
        if (how->n_layers == GNN_MAX_LAYERS)
            return gnn_fail(err, GNN_EUSAGE, "--%s: at most %d layers are supported", flag, GNN_MAX_LAYERS);
        how->fanout[how->n_layers++] = (int32_t)k;
        if (!*end) return GNN_OK;
        at = end;
    }
}

gnn_full_name gnn_relation_full_name(const gnn_topology *t, int relation)
{
    const gnn_relation_ends *r = &t->relations[relation];
    gnn_full_name name;
    snprintf(name.text, sizeof name.text, "%s:%s:%s", t->type_names[r->src_type], r->name, t->type_names[r->dst_type]);
    return name;
}

static gnn_status no_such_relation(const char *flag, const char *name, const gnn_topology *t, gnn_error *err)
{
    char list[800] = "";
    for (size_t r = 0, n = 0; r < (size_t)t->n_relations; r++, n = strlen(list)) {
        gnn_full_name next = gnn_relation_full_name(t, (int)r);
        bool fits = n + strlen(next.text) + 8 < sizeof list;
        snprintf(list + n, sizeof list - n, "%s%s", r ? ", " : "", fits ? next.text : "...");
        if (!fits) break;
    }
    return gnn_fail(err, GNN_EUSAGE, "--%s: the store has no relation '%s'; give a name or the whole of one of %s",
                    flag, name, list);
}

static char *trimmed(char *text)
{
    while (isspace((unsigned char)*text)) text++;
    for (size_t n = strlen(text); n && isspace((unsigned char)text[n - 1]);) text[--n] = 0;
    return text;
}

/* `given` says how each relation has been named so far. */
static gnn_status parse_item(const char *flag, char *item, const gnn_topology *t, bool (*given)[BY_TYPES_TOO + 1],
                             gnn_sampling *how, gnn_error *err)
{
    char *equals = strrchr(item, '=');
    if (!equals) return gnn_fail(err, GNN_EUSAGE, "--%s: expected NAME=10,5;OTHER=0,-1, not '%s'", flag, item);
    *equals = 0;
    const char *name = trimmed(item);
    gnn_sampling own = {0};
    gnn_status rc = gnn_parse_fanout(flag, equals + 1, &own, err);
    if (rc) return rc;
    if (own.n_layers != how->n_layers)
        return gnn_fail(err, GNN_EUSAGE, "--%s: expected a number for each of the %d layers of --fanout, not '%s=%s'",
                        flag, how->n_layers, name, equals + 1);
    bool found = false;
    for (int r = 0; r < t->n_relations; r++) {
        match m = !strcmp(name, t->relations[r].name)                ? BY_NAME
                  : !strcmp(name, gnn_relation_full_name(t, r).text) ? BY_TYPES_TOO
                                                                     : NO_MATCH;
        if (!m) continue;
        if (given[r][m]) return gnn_fail(err, GNN_EUSAGE, "--%s: '%s' is given twice", flag, name);
        found = given[r][m] = how->of_relation[r].set = true;
        if (m == BY_TYPES_TOO || !given[r][BY_TYPES_TOO])
            memcpy(how->of_relation[r].fanout, own.fanout, sizeof own.fanout);
    }
    return found ? GNN_OK : no_such_relation(flag, name, t, err);
}

gnn_status gnn_parse_relation_fanouts(const char *flag, const char *text, const gnn_topology *topology,
                                      gnn_sampling *how, gnn_error *err)
{
    bool given[2 * GNN_MAX_RELATIONS][BY_TYPES_TOO + 1] = {0};
    char *copy = gnn_format("%s", text), *rest = copy;
    gnn_status rc = copy ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    while (rest && !rc) {
        char *item = trimmed(strsep(&rest, ";"));
        if (*item) rc = parse_item(flag, item, topology, given, how, err);
    }
    gnn_free(copy);
    return rc;
}
