#include "ingest/clicks_write.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/clicks.h"

int64_t gnn_clicks_output_init(gnn_clicks_output *o, const char *path, const gnn_build_options *options,
                               size_t fixed_bytes, const gnn_observer *observer)
{
    static const gnn_dtype dtypes[] = {GNN_F32, GNN_F16, GNN_BF16};
    *o = (gnn_clicks_output){.job.observer = observer, .path = path, .dtype = dtypes[options->precision]};
    o->job.n_threads = options->threads ? (int)options->threads : gnn_available_threads();
    return (int64_t)gnn_budget_bytes(options->memory, observer) - (int64_t)fixed_bytes;
}

void gnn_clicks_split(gnn_clicks_output *o, const double shares[GNN_N_SPLITS])
{
    double share = 0;
    for (int64_t i = 0, start = 0; i < GNN_N_SPLITS; start += o->n_in_split[i++]) {
        share += shares[i];
        /* The margin keeps 0.7 + 0.1 of 10 rows from being 7. */
        o->n_in_split[i] = gnn_min((int64_t)(share * (double)o->n_rows * (1 + 1e-13)), o->n_rows) - start;
    }
}

json_t *gnn_clicks_numbered(json_t *list, const char *prefix, int64_t first, int64_t n)
{
    for (int64_t i = first; i < first + n; i++)
        if (json_array_append_new(list, json_sprintf("%s%" PRId64, prefix, i))) {
            json_decref(list);
            return NULL;
        }
    return list;
}

gnn_status gnn_clicks_begin(gnn_clicks_output *o, int type, const char *name, gnn_dtype dtype, int64_t width,
                            gnn_array_writer **out, gnn_error *err)
{
    gnn_array_spec spec = {GNN_OF_TYPE, type, .dtype = dtype, .width = (int32_t)width, .synthetic = o->synthetic};
    snprintf(spec.name, sizeof spec.name, "%s", name);
    return gnn_writer_begin(o->job.writer, &spec, out, err);
}

static gnn_status write_range(gnn_clicks_output *o, int type, const char *name, gnn_dtype dtype, int64_t first,
                              int64_t n, gnn_error *err)
{
    enum { STEP = 4096, POLL_STEPS = 256 };
    union {
        int64_t wide[STEP];
        uint32_t narrow[STEP];
    } values;
    gnn_array_writer *a;
    gnn_status rc = gnn_clicks_begin(o, type, name, dtype, 1, &a, err);
    for (int64_t done = 0; done < n && !rc; done += STEP) {
        for (int64_t i = 0; i < STEP; i++)
            if (dtype == GNN_I64) values.wide[i] = first + done + i;
            else values.narrow[i] = (uint32_t)(first + done + i);
        rc = gnn_writer_append(a, &values, gnn_min(STEP, n - done), err);
        if (!rc && done / STEP % POLL_STEPS == 0) rc = gnn_progress(o->job.observer, "writing ids", done, n, err);
    }
    return rc ? rc : gnn_writer_finish(a, err);
}

gnn_status gnn_clicks_write_plain_ids(gnn_clicks_output *o, int type, int64_t n_nodes, gnn_error *err)
{
    gnn_status rc = write_range(o, type, GNN_IDS, GNN_I64, 0, n_nodes, err);
    return rc ? rc : write_range(o, type, GNN_BY_ID, GNN_U32, 0, n_nodes, err);
}

static gnn_status write_columns(gnn_clicks_output *o, gnn_error *err)
{
    char *text = json_dumps(o->columns, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_array_writer *a;
    gnn_status rc = gnn_clicks_begin(o, GNN_EXAMPLE_TYPE, GNN_COLUMNS, GNN_U8, 1, &a, err);
    if (!rc) rc = gnn_writer_append(a, text, (int64_t)strlen(text), err);
    free(text);
    return rc ? rc : gnn_writer_finish(a, err);
}

static gnn_status summarize(const gnn_clicks_output *o, json_t *summary, gnn_error *err)
{
    gnn_store *store;
    gnn_status rc = gnn_store_open(o->path, &store, err);
    if (!rc) rc = gnn_store_summarize(store, summary, err);
    gnn_store_close(store);
    if (rc) return rc;
    json_t *clicks = json_object_get(summary, "clicks");
    const int64_t store_bytes = json_integer_value(json_object_get(summary, "store_bytes"));
    gnn_json_put(clicks, "clicked_rows", o->labelled ? GNN_JSON_INTEGER(o->n_clicked) : json_null());
    gnn_json_put(clicks, "unknown_cells", GNN_JSON_INTEGER(o->n_unknown));
    gnn_json_put(summary, "spilled_bytes", GNN_JSON_INTEGER(o->job.spilled_bytes));
    gnn_json_put(summary, "peak_disk_bytes", GNN_JSON_INTEGER(gnn_max(o->job.peak_disk_bytes, store_bytes)));
    return GNN_OK;
}

gnn_status gnn_clicks_publish(gnn_clicks_output *o, json_t *summary, gnn_error *err)
{
    static const char *const splits[] = {GNN_TRAIN, GNN_VALID, GNN_TEST};
    const gnn_node_type types[] = {{"example", o->n_rows, .n_classes = o->labelled ? 2 : 0},
                                   {"category", .n_nodes = o->n_categories}};
    gnn_status rc = write_columns(o, err);
    for (int64_t i = 0, start = 0; i < GNN_N_SPLITS && !rc; start += o->n_in_split[i++])
        if (o->n_in_split[i]) rc = write_range(o, GNN_EXAMPLE_TYPE, splits[i], GNN_U32, start, o->n_in_split[i], err);
    if (!rc) rc = gnn_progress(o->job.observer, "publishing", 0, 0, err);
    if (!rc) rc = gnn_writer_publish(o->job.writer, types, GNN_COUNT_OF(types), NULL, 0, err);
    return rc || !summary ? rc : summarize(o, summary, err);
}
