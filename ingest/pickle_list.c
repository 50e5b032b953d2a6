/* A pickled list of numbers or strings as one column, read from its opcodes. None is a missing value. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingest/pickle.h"
#include "store/names.h"

enum { TEXTS_BYTES = 1 << 20 };

typedef struct list_stream {
    gnn_stream base;
    gnn_pickle *pickle;
    int64_t start, at;  /* offsets of the list's first opcode, and of item `position` */
    int64_t n_left_out; /* before the first row */
    int64_t position;
    gnn_buffer texts;
    size_t text_bytes; /* used by the latest read */
} list_stream;

static gnn_status spell_out(list_stream *l, gnn_value v, char *text, gnn_error *err)
{
    if (gnn_value_is_text(v)) return gnn_pickle_text(l->pickle, v, text, GNN_TEXT_BYTES + 1, err);
    if (v.kind == GNN_VALUE_REAL) snprintf(text, GNN_TEXT_BYTES, "%.17g", v.real);
    else snprintf(text, GNN_TEXT_BYTES, "%s", v.kind == GNN_VALUE_NONE ? "" : gnn_integer_text(v.integer).text);
    return GNN_OK;
}

/* Returns NULL, or what is wrong with the text. */
static const char *set_from_text(list_stream *l, gnn_cell_type type, char *text, size_t bytes, void *cell)
{
    if (gnn_valid_text_bytes(text, bytes) < bytes) return "is not UTF-8";
    const gnn_spelling spelling = gnn_spell(text);
    if (type == GNN_CELL_TEXT) {
        *(char **)cell = text;
        l->text_bytes += bytes + 1;
    } else if (type == GNN_CELL_SURVEY) {
        *(uint64_t *)cell = spelling;
    } else if (type == GNN_CELL_INTEGER) {
        if (gnn_plain_integer(text, bytes, cell)) return NULL;
        l->base.met_non_integer = bytes > 0;
        return "is not a whole number";
    } else {
        if (spelling == GNN_SPELLED_MISSING || spelling == GNN_SPELLED_NA) return gnn_cell_set_real(type, cell, NAN);
        if (spelling == GNN_SPELLED_BOOLEAN) return gnn_cell_set_real(type, cell, *text == 't' || *text == 'T');
        char *end;
        double value = strtod(text, &end);
        return *end ? "is not a number" : gnn_cell_set_real(type, cell, value);
    }
    return NULL;
}

static gnn_status set_cell(list_stream *l, gnn_value v, void *rows, int64_t row, gnn_error *err)
{
    const gnn_stream *s = &l->base;
    const gnn_cell_type type = s->columns[0].type;
    void *cell = gnn_row_at(s, rows, row);
    if (v.kind == GNN_VALUE_HUGE) return gnn_fail_row(err, s, row, "%s", "the integer is too large");
    if (type != GNN_CELL_TEXT && (v.kind == GNN_VALUE_INTEGER || v.kind == GNN_VALUE_BOOL)) {
        gnn_cell_set_integer(type, cell, v.integer);
        return GNN_OK;
    }
    if (type != GNN_CELL_TEXT && v.kind == GNN_VALUE_REAL) {
        const char *problem = gnn_cell_set_real(type, cell, v.real);
        return problem ? gnn_fail_row(err, s, row, "%.9g %s", v.real, problem) : GNN_OK;
    }
    char *text = (char *)l->texts.data + l->text_bytes;
    gnn_status rc = spell_out(l, v, text, err);
    if (rc) return rc;
    const size_t bytes = gnn_value_is_text(v) ? (size_t)v.text.bytes : strlen(text);
    const char *problem = set_from_text(l, type, text, bytes, cell);
    return problem ? gnn_fail_row(err, s, row, "'%s' %s", gnn_excerpt(text, bytes).text, problem) : GNN_OK;
}

static gnn_status read_item(list_stream *l, int64_t position, gnn_value *v, gnn_error *err)
{
    if (l->position > position) l->position = 0, l->at = l->start;
    gnn_status rc;
    do rc = gnn_pickle_next_scalar(l->pickle, &l->at, v, err);
    while (l->position++ < position && !rc);
    return rc;
}

static gnn_status read_rows(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    list_stream *l = (list_stream *)s;
    const int64_t most = gnn_stream_take_rows(s, max_rows);
    gnn_status rc = gnn_buffer_reserve(&l->texts, TEXTS_BYTES, 1, err);
    l->text_bytes = 0;
    for (*n_rows = 0; !rc && *n_rows < most && l->text_bytes + GNN_TEXT_BYTES < TEXTS_BYTES; *n_rows += !rc) {
        gnn_value v;
        rc = read_item(l, l->n_left_out + s->first_row + *n_rows, &v, err);
        if (!rc && s->width) rc = set_cell(l, v, out, *n_rows, err);
    }
    s->next_row = s->first_row + *n_rows;
    if (!most) gnn_buffer_free(&l->texts);
    return rc;
}

static void close_stream(gnn_stream *s)
{
    list_stream *l = (list_stream *)s;
    gnn_pickle_close(l->pickle);
    gnn_buffer_free(&l->texts);
    gnn_free(l);
}

gnn_status gnn_pickle_list_open(const gnn_array_input *in, gnn_pickle *p, gnn_value list, gnn_stream **out,
                                gnn_error *err)
{
    list_stream *l = gnn_calloc(1, sizeof *l);
    if (!l) {
        gnn_pickle_close(p);
        return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
    }
    const bool is_list = list.kind == GNN_VALUE_LIST;
    const int64_t n = is_list ? list.object->n_items : 1;
    gnn_view view = {.n_dims = is_list, .shape = {n}, .strides = {1}};
    gnn_status rc = gnn_view_index(&view, in, err);
    *l = (list_stream){.pickle = p, .start = list.at, .at = list.at, .n_left_out = view.offset};
    l->base = (gnn_stream){.name = in->name,
                           .n_rows = view.shape[0],
                           .n_columns = 1,
                           .counted = true,
                           .boolean = is_list ? n && list.object->n_bools == n : list.kind == GNN_VALUE_BOOL,
                           .read = read_rows,
                           .place = gnn_stream_index_place,
                           .close = close_stream};
    *out = &l->base;
    return rc;
}
