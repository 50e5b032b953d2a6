/* dump_array text|float|integer|keys NAME...: prints one line of JSON for each name, with what it holds or the error.
 * Every stream is read twice, and the second pass is the one printed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingest/arrays.h"

static gnn_status add_cells(void *list, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first, (void)err;
    for (int64_t i = 0; list && i < n * s->width; i++)
        json_array_append_new(list, s->columns[0].type == GNN_CELL_TEXT ? json_string(((char **)cells)[i])
                                                                        : json_real(((float *)cells)[i]));
    return GNN_OK;
}

static gnn_status read_cells(const char *name, gnn_cell_type type, json_t *result, json_t *list, gnn_error *err)
{
    gnn_stream *s;
    gnn_status rc = gnn_stream_open(name, &(gnn_stream_options){.n_threads = 1}, &s, err);
    if (rc) return rc;
    s->scratch = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    json_object_set_new(result, "shape", json_pack("[II]", (json_int_t)s->n_rows, (json_int_t)s->n_columns));
    json_object_set_new(result, "boolean", json_boolean(s->boolean));
    for (int pass = 0; !rc && pass < 2; pass++) {
        rc = gnn_stream_deselect(s, err);
        for (int64_t i = 0; !rc && i < s->n_columns; i++) gnn_stream_select(s, i, type);
        if (!rc) rc = gnn_stream_scan(s, &(gnn_scan){"", .visit = add_cells, .context = pass ? list : NULL}, NULL, err);
    }
    gnn_stream_close(s);
    return rc;
}

static void add_key(void *list, const char *key)
{
    json_array_append_new(list, json_string(key));
}

static gnn_status read_integer(const char *name, int64_t *value, gnn_error *err)
{
    gnn_stream *s;
    gnn_status rc = gnn_stream_open(name, &(gnn_stream_options){.n_threads = 1}, &s, err);
    if (!rc && (!s->counted || s->n_rows != 1 || s->n_columns != 1))
        rc = gnn_fail(err, GNN_EINPUT, "%s: expected a single number", name);
    if (!rc) rc = gnn_stream_deselect(s, err);
    if (!rc) gnn_stream_select(s, 0, GNN_CELL_INTEGER);
    if (!rc) rc = s->read(s, value, 1, &(int64_t){0}, err);
    gnn_stream_close(s);
    return rc;
}

static gnn_status read_name(const char *mode, const char *name, json_t *result, gnn_error *err)
{
    json_t *list = json_array();
    json_object_set_new(result, "values", list);
    if (!strcmp(mode, "keys")) return gnn_list_keys(name, add_key, list, err);
    if (strcmp(mode, "integer") != 0)
        return read_cells(name, strcmp(mode, "text") ? GNN_CELL_FLOAT : GNN_CELL_TEXT, result, list, err);
    int64_t value;
    gnn_status rc = read_integer(name, &value, err);
    if (!rc) json_array_append_new(list, json_integer(value));
    return rc;
}

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        gnn_error err;
        json_t *result = json_object();
        if (read_name(argv[1], argv[i], result, &err))
            json_object_set_new(result, "error", json_string_nocheck(err.message));
        json_dumpf(result, stdout, JSON_COMPACT);
        putchar('\n');
        json_decref(result);
    }
    return 0;
}
