/* Gives each column of a part its use: by the user's list, by the header's names, or by what the role needs. */
#include "ingest/part.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define USE(use) (1u << GNN_USE_##use)

static const struct {
    const char *name;
    gnn_use values;
    unsigned needs, allows; /* sets of uses; a file of nodes may serve several roles */
    const char *example;
} roles[GNN_PART_ROLE_COUNT] = {
    [GNN_ROLE_EDGES] = {"edges", GNN_USE_NONE, USE(SRC) | USE(DST),
                        USE(TIME) | USE(WEIGHT) | USE(FEATURE) | USE(LABEL) | USE(SPLIT), "src,dst,_"},
    [GNN_ROLE_FEATURES] = {"features", GNN_USE_FEATURE, USE(FEATURE), USE(ID) | USE(LABEL) | USE(SPLIT),
                           "id,feature..."},
    [GNN_ROLE_LABELS] = {"labels", GNN_USE_LABEL, USE(LABEL), USE(ID) | USE(FEATURE) | USE(SPLIT), "id=1,label=2"},
    [GNN_ROLE_TRAIN] = {"train", GNN_USE_NONE, USE(ID), 0, "id=1"},
    [GNN_ROLE_VALID] = {"valid", GNN_USE_NONE, USE(ID), 0, "id=1"},
    [GNN_ROLE_TEST] = {"test", GNN_USE_NONE, USE(ID), 0, "id=1"},
    [GNN_ROLE_SPLITS] = {"split-file", GNN_USE_SPLIT, USE(SPLIT), USE(ID) | USE(FEATURE) | USE(LABEL), "id=1,split=2"},
    [GNN_ROLE_SEED_LABELS] = {"labels", GNN_USE_LABEL, USE(LABEL), 0, "label=1"},
    [GNN_ROLE_ENDS] = {"held-out", GNN_USE_NONE, USE(DST), 0, "dst..."},
    [GNN_ROLE_EDGE_FEATURES] = {"edge-features", GNN_USE_FEATURE, USE(FEATURE), 0, "feature..."},
    [GNN_ROLE_WEIGHTS] = {"weights", GNN_USE_WEIGHT, USE(WEIGHT), 0, "weight=1"},
    [GNN_ROLE_TIMES] = {"times", GNN_USE_TIME, USE(TIME), 0, "time=1"},
    [GNN_ROLE_TIMED_LABELS] = {"timed-labels", GNN_USE_LABEL, USE(ID) | USE(TIME) | USE(LABEL), USE(SPLIT),
                               "id,time,label"},
};

const char *gnn_role_name(gnn_role role)
{
    return roles[role].name;
}

gnn_use gnn_role_values(gnn_role role)
{
    return roles[role].values;
}

int64_t gnn_part_count(const gnn_part *p, gnn_use use)
{
    int64_t n = 0;
    for (int64_t i = 0; i < p->stream->n_columns; i++) n += p->uses[i] == use;
    return n;
}

int64_t gnn_part_find(const gnn_part *p, gnn_use use)
{
    const uint8_t *found = memchr(p->uses, (int)use, (size_t)p->stream->n_columns);
    return found ? found - p->uses : -1;
}

static gnn_status fail_shape(const gnn_part *p, const char *problem, gnn_error *err)
{
    const gnn_stream *s = p->stream;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: the first row has %" PRId64 " value%s, but %s; choose the columns, as in %s %s", s->name,
                    s->n_columns, s->n_columns == 1 ? "" : "s", problem, p->list.flag, roles[p->role].example);
}

/* How many columns have a usual name for this use, and the first of them. */
static int64_t count_usual(const gnn_part *p, gnn_use use, int64_t *first)
{
    int64_t n = 0;
    for (int64_t i = p->names ? p->stream->n_columns : 0; i--;) {
        bool unnamed_index = use == GNN_USE_ID && !i && !*p->names[i];
        if (unnamed_index || gnn_usual_use(p->names[i], p->role == GNN_ROLE_EDGES) == use) *first = i, n++;
    }
    return n;
}

/* A label is an event's, so it needs a time. Returns how many columns are left. */
static int64_t name_edge_values(gnn_part *p)
{
    const int64_t n = p->stream->n_columns;
    for (int64_t i = 0; p->names && n > 2 && i < n; i++) p->uses[i] = (uint8_t)gnn_usual_edge_value(p->names[i]);
    const int64_t n_left = gnn_part_count(p, GNN_USE_NONE);
    for (int64_t label; !gnn_part_count(p, GNN_USE_TIME) && (label = gnn_part_find(p, GNN_USE_LABEL)) >= 0;)
        p->uses[label] = GNN_USE_UNSAID;
    return n_left;
}

static gnn_status default_edges(gnn_part *p, gnn_error *err)
{
    const int64_t n = p->stream->n_columns, n_left = name_edge_values(p);
    int64_t src = 0, dst = 1;
    if (count_usual(p, GNN_USE_SRC, &src) != 1 || count_usual(p, GNN_USE_DST, &dst) != 1) {
        if (n_left != 2 && (n == 3 || n == 4))
            return gnn_fail(err, GNN_EINPUT,
                            "%s: the first row has %" PRId64
                            " values, but an edge is a source and a destination; choose the columns, as in %s %s",
                            p->stream->name, n, p->list.flag,
                            n == 3 ? "src,dst,_ or src,dst,time or src,dst,weight"
                                   : "src,dst,_,_ or src,dst,weight,time");
        if (n_left != 2) return fail_shape(p, "an edge is a source and a destination", err);
        src = gnn_part_find(p, GNN_USE_NONE);
        for (dst = src + 1; p->uses[dst];) dst++;
        if (p->names && strlen(p->names[src]) > 1 && gnn_usual_use(p->names[src], true) == GNN_USE_DST)
            return gnn_fail(err, GNN_EINPUT,
                            "%s: the header puts the destination first, and names no source; see --columns",
                            p->stream->name);
    }
    p->uses[src] = GNN_USE_SRC;
    p->uses[dst] = GNN_USE_DST;
    for (int64_t i = 0; i < n; i++) p->uses[i] = p->uses[i] == GNN_USE_UNSAID ? GNN_USE_NONE : p->uses[i];
    for (gnn_use use = GNN_USE_LABEL; use < GNN_USE_UNSAID; use++)
        if (gnn_part_count(p, use) > 1)
            return gnn_fail(err, GNN_EINPUT, "%s: several columns may be the %s; choose one with %s", p->stream->name,
                            gnn_use_name(use), p->list.flag);
    return GNN_OK;
}

/* All the columns of a table that goes with another. */
static gnn_status default_beside(gnn_part *p, gnn_error *err)
{
    const gnn_use use = p->role == GNN_ROLE_ENDS ? GNN_USE_DST : gnn_role_values(p->role);
    memset(p->uses, (int)use, (size_t)p->stream->n_columns);
    for (int64_t i = 0; use == GNN_USE_FEATURE && p->names && i < p->stream->n_columns; i++)
        if ((!i && !*p->names[0]) || gnn_is_one_of(p->names[i], "id|edge_id|index|src|dst|source|target"))
            return gnn_fail(err, GNN_EINPUT,
                            "%s: column %" PRId64
                            ", '%s', seems to be no feature; remove it, as row i is edge i's, or rename it",
                            p->stream->name, i + 1, p->names[i]);
    if (use == GNN_USE_DST || use == GNN_USE_FEATURE || p->stream->n_columns == 1) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: has %" PRId64 " columns, but one %s is expected in each row", p->stream->name,
                    p->stream->n_columns, gnn_use_name(use));
}

/* The node is the column that is named like one, or else the only one left. */
static void name_timed_labels(gnn_part *p)
{
    for (int64_t i = 0; i < p->stream->n_columns; i++) {
        const char *name = p->names[i];
        const gnn_use value = gnn_usual_edge_value(name);
        const bool is_index = !i && (!*name || gnn_is_one_of(name, "unnamed: 0")) && p->stream->n_columns > 3;
        p->uses[i] = (uint8_t)(is_index                           ? GNN_USE_UNSAID
                               : value && value != GNN_USE_WEIGHT ? value
                                                                  : gnn_usual_use(name, false));
    }
    if (!gnn_part_count(p, GNN_USE_ID) && gnn_part_count(p, GNN_USE_NONE) == 1)
        p->uses[gnn_part_find(p, GNN_USE_NONE)] = GNN_USE_ID;
}

static gnn_status default_timed_labels(gnn_part *p, gnn_error *err)
{
    static const uint8_t in_turn[] = {GNN_USE_ID, GNN_USE_TIME, GNN_USE_LABEL, GNN_USE_SPLIT};
    if (p->names) name_timed_labels(p);
    else if (p->stream->n_columns <= 4) memcpy(p->uses, in_turn, (size_t)p->stream->n_columns);
    for (size_t i = 0; i < GNN_COUNT_OF(in_turn); i++) {
        const int64_t n = gnn_part_count(p, in_turn[i]);
        if (n > 1 || (!n && in_turn[i] != GNN_USE_SPLIT))
            return gnn_fail(
                err, GNN_EINPUT,
                "%s: has %" PRId64
                " columns of %s; expected node,time,label and perhaps split, in that order or so named in a header",
                p->stream->name, n, gnn_use_name(in_turn[i]));
    }
    return GNN_OK;
}

static bool starts_with_word(const gnn_part *p, int64_t column)
{
    const gnn_text_row *row = p->stream->top ? &p->stream->top[p->has_header && p->stream->n_rows] : NULL;
    return row && column < row->n_fields && gnn_spell(row->fields[column]) == GNN_SPELLED_WORD;
}

gnn_status gnn_part_fail_key(const gnn_part *p, int64_t column, const char *evidence, const char *text, gnn_error *err)
{
    const char *values = gnn_use_name(gnn_role_values(p->role));
    const int64_t n = p->stream->n_columns;
    char keyed[128];
    if (!column) snprintf(keyed, sizeof keyed, "id,%s...", values);
    else if (column == n - 1) snprintf(keyed, sizeof keyed, "%s...,id", values);
    else
        snprintf(keyed, sizeof keyed, "id=%" PRId64 ",%s=..%" PRId64 ",%" PRId64 "..", column + 1, values, column,
                 column + 2);
    return gnn_fail(err, GNN_EINPUT,
                    "%s: by %s '%s', column %" PRId64
                    " may be the nodes' ids; add %s %s if it is, or %s... if row i is node i",
                    p->stream->name, evidence, text, column + 1, p->list.flag, keyed, values);
}

/* Among features, numbers under a name like an id's may as well be a feature, unless they come first. */
static gnn_status find_key(const gnn_part *p, int64_t *key, gnn_error *err)
{
    int64_t named = -1, n_named = count_usual(p, GNN_USE_ID, &named);
    if (p->role == GNN_ROLE_FEATURES && named > 0 && !starts_with_word(p, named))
        return starts_with_word(p, 0)
                   ? fail_shape(p, "several may be the node's id", err)
                   : gnn_part_fail_key(p, named, "its name", gnn_excerpt_text(p->names[named]).text, err);
    if (n_named == 2 && !*p->names[0] && gnn_usual_use(p->names[1], false) == GNN_USE_ID)
        return gnn_fail(
            err, GNN_EINPUT,
            "%s: has an unnamed index, and several may be the node's id; to skip the index, add %s _,id,%s%s",
            p->stream->name, p->list.flag, gnn_use_name(gnn_role_values(p->role)),
            p->role == GNN_ROLE_SPLITS ? "" : "...");
    if (n_named > 1) return fail_shape(p, "several may be the node's id", err);
    const gnn_text_row *row = p->stream->top ? &p->stream->top[p->has_header] : NULL;
    bool decimal_comma =
        row && row->n_fields && !row->fields[0][strspn(row->fields[0], "0123456789,.-")] && strchr(row->fields[0], ',');
    *key = n_named ? named : starts_with_word(p, 0) && !decimal_comma ? 0 : -1;
    return GNN_OK;
}

static gnn_status default_nodes(gnn_part *p, gnn_error *err)
{
    const int64_t n = p->stream->n_columns;
    const gnn_use values = gnn_role_values(p->role);
    if (!values && n > 1 && p->stream->counted)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: has the shape (%" PRId64 ", %" PRId64
                        "), but a split is one list of node ids, or one mask; choose one, as in '%s[%s0]'",
                        p->stream->name, p->stream->n_rows, n, p->stream->name, p->stream->n_rows > n ? ":," : "");
    if (!values && n > 1) return fail_shape(p, "a split is one column of node ids, or one mask", err);
    memset(p->uses, (int)(values ? values : GNN_USE_ID), (size_t)n);
    int64_t key = -1, named = 0;
    gnn_status rc = n > 1 ? find_key(p, &key, err) : GNN_OK;
    if (key < 0 && n == 2 && values == GNN_USE_SPLIT) key = count_usual(p, values, &named) == 1 && !named;
    if (key >= 0 && count_usual(p, values, &named) == 1 && named != key) {
        memset(p->uses, GNN_USE_NONE, (size_t)n);
        p->uses[named] = (uint8_t)values;
    }
    if (key >= 0) p->uses[key] = GNN_USE_ID;
    p->key_in_doubt = key < 0 && n > 1 && values == GNN_USE_LABEL && p->stream->top;
    return rc || gnn_part_count(p, GNN_USE_SPLIT) < 2 ? rc : fail_shape(p, "a node has one split", err);
}

static gnn_status check_list(const gnn_part *p, gnn_error *err)
{
    const unsigned needs = roles[p->role].needs, allowed = needs | roles[p->role].allows;
    const bool of_nodes = p->role != GNN_ROLE_EDGES && p->role < GNN_ROLE_COUNT;
    for (gnn_use use = GNN_USE_SRC; use < GNN_USE_UNSAID; use++) {
        int64_t n = gnn_part_count(p, use),
                most = use == GNN_USE_FEATURE || p->role == GNN_ROLE_ENDS || (use == GNN_USE_LABEL && of_nodes) ? n : 1;
        if (n >= (needs >> use & 1) && n <= (allowed >> use & 1 ? most : 0)) continue;
        return gnn_fail(err, GNN_EUSAGE, "%s gives %s %" PRId64 " columns of %s; expected something like %s",
                        p->list.flag, p->stream->name, n, gnn_use_name(use), roles[p->role].example);
    }
    /* Otherwise a table in any order would be read by row, without a word. */
    int64_t id = 0;
    if (!of_nodes || gnn_part_count(p, GNN_USE_ID) || !count_usual(p, GNN_USE_ID, &id) || p->uses[id] != GNN_USE_UNSAID)
        return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE,
                    "%s picks no id, but column %" PRId64 " of %s may be one; add id=COLUMN, or _=%" PRId64
                    " if row i is node i",
                    p->list.flag, id + 1, p->stream->name, id + 1);
}

static gnn_status find_uses(gnn_part *p, gnn_error *err)
{
    const gnn_stream *s = p->stream;
    if (!s->n_columns || (!s->n_rows && !p->has_header)) return GNN_OK;
    if (!p->list.text)
        return (p->role == GNN_ROLE_EDGES          ? default_edges
                : p->role == GNN_ROLE_TIMED_LABELS ? default_timed_labels
                : p->role < GNN_ROLE_COUNT         ? default_nodes
                                                   : default_beside)(p, err);
    gnn_status rc = gnn_columns_parse(p->list, s, p->names, p->uses, err);
    return rc ? rc : check_list(p, err);
}

gnn_status gnn_part_open(gnn_part *p, const char *path, const gnn_stream_options *options, gnn_error *err)
{
    gnn_status rc = p->file && p->file->open ? p->file->open(p->file, options, &p->stream, err)
                                             : gnn_stream_open(path, options, &p->stream, err);
    if (rc) return rc;
    if (p->stream->is_matrix_market && !p->header)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: is Matrix Market, which is read only as the source, from a file; see --format mtx", path);
    gnn_part_find_header(p);
    p->uses = gnn_calloc((size_t)p->stream->n_columns, 1);
    rc = p->uses ? find_uses(p, err) : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    if (!rc && !p->list.text) rc = gnn_part_check_comment(p, err);
    /* A word is no time or weight, so a line with one there is no row. */
    if (!rc && p->has_header && !gnn_part_count(p, GNN_USE_TIME) && !gnn_part_count(p, GNN_USE_WEIGHT))
        gnn_part_doubt_header(p);
    return rc;
}

void gnn_part_close(gnn_part *p)
{
    gnn_stream_close(p->stream);
    gnn_free(p->uses);
}

void gnn_part_add(gnn_part *p, gnn_use use, gnn_cell_type type)
{
    for (int64_t i = 0; i < p->stream->n_columns; i++)
        if (p->uses[i] == use) gnn_stream_select(p->stream, i, type);
}

gnn_status gnn_part_select(gnn_part *p, gnn_cell_type ids, gnn_cell_type values, gnn_error *err)
{
    gnn_stream *s = p->stream;
    const gnn_use value_use = gnn_role_values(p->role);
    const bool has_id = gnn_part_count(p, GNN_USE_ID) && !s->boolean;
    s->keyed = has_id && ids;
    s->blanks_are_rows = !has_id && (value_use == GNN_USE_LABEL || value_use == GNN_USE_SPLIT);
    gnn_status rc = gnn_stream_deselect(s, err);
    for (gnn_use use = GNN_USE_SRC; !rc && use < GNN_USE_UNSAID; use++)
        gnn_part_add(p, use, gnn_part_selects_id(p, use) ? ids : use == value_use ? values : GNN_CELL_SKIP);
    return rc;
}

typedef struct counting {
    gnn_part *part;
    gnn_rows_fn *visit;
    void *context;
} counting;

static gnn_status count_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    const counting *c = context;
    c->part->n_rows = first + n;
    return c->visit ? c->visit(c->context, s, first, n, cells, err) : GNN_OK;
}

gnn_status gnn_part_scan(gnn_part *p, const char *stage, gnn_rows_fn *visit, void *context,
                         const gnn_observer *observer, gnn_error *err)
{
    p->n_rows = 0;
    gnn_scan scan = {stage, .visit = count_rows, .context = &(counting){p, visit, context}};
    return gnn_stream_scan(p->stream, &scan, observer, err);
}
