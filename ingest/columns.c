#include "ingest/columns.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { ITEM_BYTES = 256 };

static const struct {
    const char *word, *usual; /* a header's names, with only letters and digits, and without a last "id" or "node" */
} uses_table[GNN_USE_UNSAID] = {
    [GNN_USE_NONE] = {"_", NULL},
    [GNN_USE_SRC] = {"src", "src|source|from|u|head|start"},
    [GNN_USE_DST] = {"dst", "dst|dest|destination|target|to|i|tail|end"},
    [GNN_USE_ID] = {"id", "id|node|nodeid|nodeidx|nid|uid|vertex|index|idx|unnamed0|unnamed"},
    [GNN_USE_FEATURE] = {"feature", NULL},
    [GNN_USE_LABEL] = {"label", "label|labels|class|category|target|y"},
    [GNN_USE_SPLIT] = {"split", "split|set|subset|fold"},
    [GNN_USE_TIME] = {"time", NULL},
    [GNN_USE_WEIGHT] = {"weight", NULL},
};

const char *gnn_use_name(gnn_use use)
{
    return uses_table[use].word;
}

static void cut_suffix(char *word, const char *suffix)
{
    size_t length = strlen(word), n = strlen(suffix);
    if (length > n && !strcasecmp(word + length - n, suffix)) word[length - n] = '\0';
}

/* As in paper_id, "paper id" or paperId, but not valid. */
static bool ends_with_id(const char *name)
{
    const char *id = name + gnn_max((int64_t)strlen(name) - 2, 0);
    return id > name && !strcasecmp(id, "id") &&
           (!isalnum((unsigned char)id[-1]) || (*id == 'I' && islower((unsigned char)id[-1])));
}

gnn_use gnn_usual_use(const char *name, bool of_edges)
{
    char word[ITEM_BYTES] = "";
    for (size_t i = 0, n = 0; name[i] && n + 1 < sizeof word; i++)
        if (isalnum((unsigned char)name[i]) || (unsigned char)name[i] > 127) word[n++] = name[i];
    if (of_edges) cut_suffix(word, "id"), cut_suffix(word, "node");
    for (gnn_use use = GNN_USE_SRC; use < GNN_USE_UNSAID; use++)
        if (uses_table[use].usual && of_edges == (use <= GNN_USE_DST) && gnn_is_one_of(word, uses_table[use].usual))
            return use;
    return !of_edges && ends_with_id(name) ? GNN_USE_ID : GNN_USE_NONE;
}

gnn_use gnn_usual_edge_value(const char *name)
{
    if (gnn_is_one_of(name, "time|ts|timestamp|time_stamp|date|datetime|date_time|unix_time")) return GNN_USE_TIME;
    if (gnn_is_one_of(name, "weight|weights|edge_weight")) return GNN_USE_WEIGHT;
    if (gnn_is_one_of(name, "label|state_label")) return GNN_USE_LABEL;
    return gnn_is_one_of(name, "split|ext_roll") ? GNN_USE_SPLIT : GNN_USE_NONE;
}

typedef struct item {
    char text[ITEM_BYTES];
    const char *value; /* after "use=", or else all */
    gnn_use use;       /* that it names, or GNN_USE_UNSAID */
    bool repeats;      /* "use..." */
} item;

/* Reads the item at *list, which becomes NULL after the last. */
static bool next_item(const char **list, item *it)
{
    if (!*list) return false;
    const char *p = *list + strspn(*list, " ");
    size_t length = strcspn(p, ",");
    snprintf(it->text, sizeof it->text, "%.*s", (int)length, p);
    *list = p[length] ? p + length + 1 : NULL;
    it->use = GNN_USE_UNSAID;
    it->value = it->text;
    it->repeats = false;
    for (gnn_use use = 0; use < GNN_USE_UNSAID; use++) {
        size_t n = strlen(gnn_use_name(use));
        if (strncmp(it->text, gnn_use_name(use), n) != 0) continue;
        it->repeats = !strcmp(it->text + n, "...");
        if (it->text[n] == '=') it->value = it->text + n + 1;
        if (it->repeats || it->text[n] == '=' || !it->text[n]) it->use = use;
    }
    return true;
}

static bool picks(const char *text)
{
    return strchr(text, '=') != NULL;
}

bool gnn_columns_need_header(const char *text)
{
    const bool by_picks = picks(text);
    for (item it; by_picks && next_item(&text, &it);)
        if (it.value[strspn(it.value, "0123456789.-")]) return true;
    return false;
}

bool gnn_columns_mention(const char *text, gnn_use use)
{
    const bool by_picks = text && picks(text);
    for (item it; next_item(&text, &it);)
        if (it.use == use && (!by_picks || it.value > it.text)) return true;
    return false;
}

static gnn_status fail_use(gnn_column_list list, const item *it, gnn_error *err)
{
    return gnn_fail(
        err, GNN_EUSAGE,
        "%s: '%s' is not one of src, dst, id, feature, label, split, time, weight and _; to pick columns by name or "
        "number, write for example src=NAME,dst=2",
        list.flag, it->text);
}

static gnn_status parse_in_turn(gnn_column_list list, const gnn_stream *s, uint8_t *uses, gnn_error *err)
{
    int64_t n_items = 0, n_repeating = 0, column = 0;
    item it;
    for (const char *rest = list.text; next_item(&rest, &it); n_items++) {
        if (it.use == GNN_USE_UNSAID) return fail_use(list, &it, err);
        n_repeating += it.repeats;
    }
    if (n_repeating > 1) return gnn_fail(err, GNN_EUSAGE, "%s: only one item may end with ...", list.flag);
    if (n_repeating ? n_items - 1 > s->n_columns : n_items != s->n_columns)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s lists %" PRId64 " columns, but %s has %" PRId64 "; _ skips one, and _... the rest",
                        list.flag, n_items, s->name, s->n_columns);
    for (const char *rest = list.text; next_item(&rest, &it);)
        for (int64_t n = it.repeats ? s->n_columns - n_items + 1 : 1; n--;) uses[column++] = (uint8_t)it.use;
    return GNN_OK;
}

enum { NO_COLUMN = -1, SEVERAL_COLUMNS = -2 };

/* A position counts from 1, or from -1 at the end. */
static int64_t find_column(const char *text, int64_t n_columns, const char *const *names)
{
    char *end;
    int64_t position = strtoll(text, &end, 10), found = NO_COLUMN;
    if (!*end && position && position >= -n_columns && position <= n_columns)
        found = position > 0 ? position - 1 : n_columns + position;
    for (int64_t i = 0; names && i < n_columns; i++)
        if (!strcmp(names[i], text)) found = found == NO_COLUMN || found == i ? i : SEVERAL_COLUMNS;
    return found;
}

/* One column, FIRST..LAST with either end left out, or two positions joined by a dash. */
static void find_range(char *text, int64_t n_columns, const char *const *names, int64_t range[2])
{
    range[0] = range[1] = find_column(text, n_columns, names);
    char *dots = strstr(text, ".."), *joint = dots ? dots : text + strspn(text, "0123456789");
    if (range[0] != NO_COLUMN || (!dots && (joint == text || *joint != '-'))) return;
    const char *last = joint + (dots ? 2 : 1), kept = *joint;
    *joint = '\0';
    range[0] = *text ? find_column(text, n_columns, names) : 0;
    range[1] = *last ? find_column(last, n_columns, names) : n_columns - 1;
    *joint = kept;
}

static gnn_status parse_picks(gnn_column_list list, const gnn_stream *s, const char *const *names, uint8_t *uses,
                              gnn_error *err)
{
    memset(uses, GNN_USE_UNSAID, (size_t)s->n_columns);
    gnn_use use = GNN_USE_UNSAID;
    item it;
    for (const char *rest = list.text; next_item(&rest, &it);) {
        int64_t range[2];
        if (it.value > it.text) use = it.use;
        find_range(it.text + (it.value - it.text), s->n_columns, names, range);
        if (use == GNN_USE_UNSAID || (range[0] == NO_COLUMN && strchr(it.value, '='))) return fail_use(list, &it, err);
        if (range[0] == SEVERAL_COLUMNS || range[1] == SEVERAL_COLUMNS)
            return gnn_fail(err, GNN_EUSAGE, "%s: '%s' fits several columns of %s; list them in turn, as in id,_,label",
                            list.flag, it.value, s->name);
        if (range[0] < 0 || range[1] < range[0])
            return gnn_fail(err, GNN_EUSAGE,
                            "%s: '%s' is not among the %" PRId64 " columns of %s, which count from 1%s", list.flag,
                            it.value, s->n_columns, s->name, names ? "" : " and have no names");
        for (int64_t i = range[0]; i <= range[1]; i++) {
            if (uses[i] != GNN_USE_UNSAID)
                return gnn_fail(err, GNN_EUSAGE, "%s: column %" PRId64 " is picked twice", list.flag, i + 1);
            uses[i] = (uint8_t)use;
        }
    }
    return GNN_OK;
}

gnn_status gnn_columns_parse(gnn_column_list list, const gnn_stream *s, const char *const *names, uint8_t *uses,
                             gnn_error *err)
{
    return picks(list.text) ? parse_picks(list, s, names, uses, err) : parse_in_turn(list, s, uses, err);
}
