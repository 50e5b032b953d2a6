#include "ingest/glance.h"

#include <stdio.h>
#include <string.h>

enum { SAMPLE_CELLS = 1 << 18, SAMPLE_BYTES = 2 << 20 };

#define SPELLED(spelling) (1u << GNN_SPELLED_##spelling)
#define MISSING (SPELLED(MISSING) | SPELLED(NA))
#define BINARY (SPELLED(ZERO) | SPELLED(ONE) | SPELLED(MINUS_ONE) | SPELLED(BOOLEAN))

typedef struct column {
    unsigned spellings;
    gnn_short_text first;
} column;

typedef struct sample {
    gnn_part *part;
    gnn_glance *glance;
    column *columns;
} sample;

static void look_at_row(const sample *m, const char *row)
{
    const gnn_stream *s = m->part->stream;
    const bool is_first = !m->glance->n_read++;
    for (int64_t i = 0; i < s->n_columns; i++) {
        const gnn_cell_type type = s->columns[i].type;
        if (!type) continue;
        const void *cell = row + s->columns[i].offset;
        const char *text = type == GNN_CELL_TEXT ? *(const char *const *)cell : NULL;
        const int64_t integer = type == GNN_CELL_INTEGER ? *(const int64_t *)cell : 0;
        const double value = type == GNN_CELL_TARGET ? *(const float *)cell : (double)integer;
        column *c = &m->columns[i];
        c->spellings |= 1u << (text ? gnn_spell(text) : gnn_spell_number(value));
        if (is_first && type == GNN_CELL_TARGET) snprintf(c->first.text, sizeof c->first.text, "%g", value);
        else if (is_first) c->first = text ? gnn_excerpt_text(text) : gnn_integer_text(integer);
        if (m->part->uses[i] <= GNN_USE_ID && !s->boolean)
            m->glance->visit(m->glance->context, m->part->uses[i], text, integer);
    }
}

/* A read of texts ends with its window, so when the file's offset moves on, all rows before the old one are in. */
static gnn_status read_start(const sample *m, const gnn_observer *observer, gnn_error *err)
{
    gnn_stream *s = m->part->stream;
    gnn_glance *g = m->glance;
    gnn_buffer cells = {0};
    const gnn_cell_type values = s->top ? GNN_CELL_TEXT : GNN_CELL_TARGET;
    gnn_status rc = gnn_part_select(m->part, s->top ? GNN_CELL_TEXT : GNN_CELL_INTEGER, values, err);
    for (gnn_use use = GNN_USE_FEATURE; !rc && m->part->role == GNN_ROLE_EDGES && use < GNN_USE_UNSAID; use++)
        gnn_part_add(m->part, use, values);
    for (gnn_use use = GNN_USE_SPLIT; !rc && m->part->role == GNN_ROLE_TIMED_LABELS && use <= GNN_USE_TIME; use++)
        gnn_part_add(m->part, use, values);
    if (!rc) rc = gnn_buffer_alloc(&cells, GNN_BATCH_CELLS, sizeof(int64_t), err);
    int64_t offset = 0;
    for (int64_t n_rows = 0; !rc; offset = s->file_offset) {
        rc = gnn_progress(observer, "looking at the first rows", 0, 0, err);
        if (!rc) rc = s->read(s, cells.data, GNN_BATCH_CELLS / gnn_max(s->width, 1), &n_rows, err);
        g->whole = !n_rows;
        bool enough = g->n_read * s->n_columns >= SAMPLE_CELLS || offset >= SAMPLE_BYTES;
        if (rc || g->whole || (enough && (s->counted || s->file_offset > offset))) break;
        for (int64_t row = 0; row < n_rows; row++) look_at_row(m, gnn_row_at(s, cells.data, row));
    }
    gnn_buffer_free(&cells);
    if (g->whole) g->n_rows = g->n_read;
    else if (!s->counted && !s->partial && offset)
        g->n_rows = (int64_t)((double)g->n_read * (double)s->file_bytes / (double)offset);
    g->exact |= g->whole;
    return rc;
}

/* Communities take two passes, and a packed array may have to be unpacked up to its last column. */
static bool is_quick(const gnn_stream *s)
{
    if (s->top) return true;
    return s->counted && (!strchr(s->name, ':') || (s->n_columns <= 2 && s->n_rows <= SAMPLE_CELLS));
}

static const char *type_name(unsigned spellings)
{
    if (!(spellings & ~MISSING)) return spellings ? "empty" : NULL;
    if (spellings & (SPELLED(WORD) | SPELLED(FAULT))) return "text";
    if (spellings & SPELLED(REAL)) return "number";
    return spellings & SPELLED(BOOLEAN) ? "boolean" : "integer";
}

static const char *separator_name(const gnn_part *p)
{
    static const char *const names[] = {"comma", "tab", "semicolon", "bar", "space"}, known[] = ",\t;| ";
    const gnn_text_row *top = p->stream->top;
    const char *found = top && top->n_fields ? strchr(known, top[p->has_header && top[1].n_fields].separator) : NULL;
    return found && *found ? names[found - known] : NULL;
}

static json_t *describe_columns(const sample *m)
{
    const gnn_part *p = m->part;
    const gnn_text_row *row = p->stream->top ? &p->stream->top[p->has_header] : NULL;
    json_t *list = json_array();
    for (int64_t i = 0; list && i < p->stream->n_columns; i++) {
        const column *c = &m->columns[i];
        const bool in_row = row && i < row->n_fields, used = p->uses[i] && p->uses[i] != GNN_USE_UNSAID;
        const gnn_short_text name = gnn_excerpt_text(p->names ? p->names[i] : "");
        const gnn_short_text first = in_row && !c->spellings ? gnn_excerpt_text(row->fields[i]) : c->first;
        json_t *entry = json_pack("{ss? ss? ss? ss?}", "name", p->names ? name.text : NULL, "role",
                                  used ? gnn_use_name(p->uses[i]) : NULL, "type", type_name(c->spellings), "first",
                                  in_row || c->spellings ? first.text : NULL);
        if (!json_array_append_new(list, entry)) continue;
        json_decref(list);
        list = NULL;
    }
    return list;
}

static json_t *describe(const sample *m)
{
    const gnn_part *p = m->part;
    const gnn_stream *s = p->stream;
    const gnn_glance *g = m->glance;
    json_t *path = json_string(s->name);
    return json_pack(
        "{ss so ss sI ss? so sb so sb so}", "role", gnn_role_name(p->role), "path",
        path ? path : json_string(gnn_excerpt_text(s->name).text), "format", s->format ? s->format : "array", "shards",
        (json_int_t)gnn_max(s->n_shards, 1), "separator", separator_name(p), "header_line",
        p->has_header ? json_integer(s->top->line) : json_null(), "header_in_doubt", p->header_in_doubt, "rows",
        g->n_rows < 0 ? json_null() : json_integer(g->n_rows), "rows_exact", g->exact, "columns", describe_columns(m));
}

/* Returns whether the first column turns out to be ids. */
static bool settle_doubts(const sample *m)
{
    gnn_part *p = m->part;
    unsigned all = 0, first = m->columns[0].spellings;
    for (int64_t i = 0; i < p->stream->n_columns; i++)
        if (p->role != GNN_ROLE_EDGES || p->uses[i] <= GNN_USE_ID) all |= m->columns[i].spellings;
    p->header_in_doubt &= (all & SPELLED(WORD)) != 0;
    bool is_key =
        p->key_in_doubt && (first & SPELLED(WORD) || (first & ~BINARY && !(first & (MISSING | SPELLED(REAL)))));
    if (is_key) p->uses[0] = GNN_USE_ID;
    return is_key;
}

gnn_status gnn_part_glance(gnn_part *p, gnn_glance *g, const gnn_observer *observer, gnn_error *err)
{
    const gnn_stream *s = p->stream;
    const sample m = {p, g, gnn_calloc((size_t)s->n_columns + 1, sizeof *m.columns)};
    if (!m.columns) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", s->name);
    g->exact = s->counted;
    g->n_rows = s->counted ? s->n_rows : -1;
    gnn_status rc = is_quick(s) ? read_start(&m, observer, err) : GNN_OK;
    if (!rc && settle_doubts(&m)) {
        g->n_read = 0;
        rc = read_start(&m, observer, err);
    }
    if (g->n_rows >= 0) g->n_rows = gnn_max(g->n_rows - gnn_part_padding(p), 0);
    g->exact &= !p->header_in_doubt;
    if (!rc) rc = gnn_part_explain(p, observer, err);
    if (!rc && !(g->report = describe(&m))) rc = gnn_fail(err, GNN_ENOMEM, "%s: out of memory", s->name);
    gnn_free(m.columns);
    return rc;
}
