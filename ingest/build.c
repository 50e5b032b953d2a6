/* Runs the builder: checks what can be checked without reading, divides the budget, takes the steps and reports. */
#include "ingest/build.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/store.h"

/* The writer with one array, two reels, reading ahead, and then the program, its streams and their batches. */
#define FIXED_BYTES (GNN_WRITER_BYTES + GNN_ARRAY_WRITER_BYTES + 2 * GNN_REEL_BYTES + GNN_AHEAD_BYTES + 32 * GNN_MIB)
enum { NODE_BYTES = 16, MIN_WORKSPACE_ROWS = 16, KERNEL_SHARE = 16 };

gnn_status gnn_build_fail_id(const gnn_build *b, const gnn_stream *s, int64_t row, int64_t id, gnn_error *err)
{
    if (id < 0) return gnn_fail_row(err, s, row, "node %" PRId64 " is negative", id);
    return gnn_fail_row(err, s, row, "node %" PRId64 " is out of range: ids run from 0 to %" PRId64 ", going by %s", id,
                        b->data->n_nodes - 1, b->data->n_nodes_from);
}

void gnn_build_note_absent(const gnn_build *b, const gnn_stream *s, int64_t n_rows, const char *consequence)
{
    int64_t n_nodes = b->data->n_nodes;
    if (n_rows < n_nodes)
        gnn_note(b->job->observer, "%" PRId64 " of %" PRId64 " nodes are not in %s, and %s", n_nodes - n_rows, n_nodes, s->name, consequence);
}

gnn_status gnn_build_begin(gnn_build *b, gnn_owner_kind kind, const char *name, gnn_dtype dtype, int64_t width,
                           gnn_array_writer **out, gnn_error *err)
{
    gnn_array_spec spec = {
        .kind = kind, .dtype = dtype, .width = (int32_t)width, .synthetic = gnn_build_is_synthetic(b, name)};
    snprintf(spec.name, sizeof spec.name, "%s", name);
    return gnn_writer_begin(b->job->writer, &spec, out, err);
}

gnn_status gnn_build_write(gnn_build *b, gnn_owner_kind kind, const char *name, gnn_dtype dtype, const void *rows,
                           int64_t n_rows, gnn_error *err)
{
    gnn_array_writer *array;
    gnn_status rc = gnn_build_begin(b, kind, name, dtype, 1, &array, err);
    if (!rc) rc = gnn_writer_append(array, rows, n_rows, err);
    return rc ? rc : gnn_writer_finish(array, err);
}

static gnn_status check_stream(const gnn_dataset *d, gnn_role role, gnn_error *err)
{
    const gnn_stream *s = d->streams[role];
    if (role == GNN_ROLE_EDGES && s->boolean) return gnn_fail(err, GNN_EINPUT, "%s: holds booleans, not ids", s->name);
    if (role == GNN_ROLE_EDGES)
        return d->n_edges_from ? gnn_stream_check_rows(s, d->n_edges, d->n_edges_from, err) : GNN_OK;
    if (s->keyed || (role >= GNN_ROLE_TRAIN && !s->n_rows && !s->boolean)) return GNN_OK;
    if (role >= GNN_ROLE_TRAIN && (d->id_map || d->id_texts.spill))
        return gnn_fail(err, GNN_EINPUT, "%s: its rows do not say which nodes they mean, as the ids are not 0 to N - 1; give a list of ids", s->name);
    return gnn_stream_check_rows(s, d->n_nodes, d->n_nodes_from, err);
}

static gnn_status check_shapes(const gnn_dataset *d, gnn_error *err)
{
    gnn_status rc = check_stream(d, GNN_ROLE_EDGES, err);
    if (!rc && (d->n_nodes < 1 || d->n_nodes > GNN_MAX_NODES))
        rc = gnn_fail(err, GNN_EINPUT, "%s: gives %" PRId64 " nodes; a graph has from 1 to %" PRId64, d->n_nodes_from,
                      d->n_nodes, GNN_MAX_NODES);
    for (gnn_role role = GNN_ROLE_FEATURES; !rc && role < GNN_ROLE_COUNT; role++)
        if (d->streams[role]) rc = check_stream(d, role, err);
    return rc;
}

static gnn_status plan(gnn_build *b, gnn_error *err)
{
    const gnn_dataset *d = b->data;
    int64_t row_bytes = gnn_max(gnn_build_row_bytes(b, GNN_ROLE_FEATURES), gnn_build_row_bytes(b, GNN_ROLE_LABELS));
    size_t taken = FIXED_BYTES + (size_t)d->n_nodes * NODE_BYTES;
    size_t least = gnn_round_up(taken + (size_t)gnn_max(GNN_MIB, MIN_WORKSPACE_ROWS * row_bytes), GNN_MIB);
    size_t budget = gnn_budget_bytes(b->options->memory, b->job->observer);
    if (budget < least)
        return gnn_fail(err, GNN_ENOMEM,
                        "%s of memory is too little for the %" PRId64 " nodes of %s; --memory %zuM works",
                        gnn_size_text(budget).text, d->n_nodes, d->n_nodes_from, least / GNN_MIB);
    /* A cap also counts page tables, and a page cache with no room makes every read and write wait for reclaim. */
    b->workspace_bytes = budget - taken - (budget - taken) / KERNEL_SHARE;
    b->job->n_threads = b->options->threads ? (int)b->options->threads : gnn_available_threads();
    b->id_bits = 64 - __builtin_clzll((uint64_t)(d->n_nodes - 1) | 1);
    return GNN_OK;
}

static gnn_status publish(gnn_build *b, gnn_error *err)
{
    gnn_node_type type = {.name = "node", .n_nodes = b->data->n_nodes, .n_classes = b->n_classes, .label_kind = b->data->label_kind};
    gnn_relation relation = {.name = "edge", .n_edges = b->n_stored, .undirected = b->options->undirected};
    gnn_status rc = gnn_progress(b->job->observer, "publishing", 0, 0, err);
    return rc ? rc : gnn_writer_publish(b->job->writer, &type, 1, &relation, 1, err);
}

static void advise(const gnn_build *b)
{
    int64_t n_seeds = b->n_in_split[0];
    if (b->n_labelled && !n_seeds) gnn_note(b->job->observer, "there are no training nodes; see --train and --split");
    if (!b->options->undirected && b->n_lone_seeds * 10 > n_seeds)
        gnn_note(b->job->observer,
                 "%" PRId64 " of %" PRId64 " training nodes have no in-edges; if each edge stands for both directions, "
                 "add --undirected",
                 b->n_lone_seeds, n_seeds);
}

static gnn_status summarize(const gnn_build *b, const char *path, json_t *summary, gnn_error *err)
{
    gnn_store *store;
    gnn_status rc = gnn_store_open(path, &store, err);
    if (rc) return rc;
    rc = gnn_store_summarize(store, summary, err);
    gnn_store_close(store);

    const gnn_stream *features = b->data->streams[GNN_ROLE_FEATURES];
    const struct {
        const char *key;
        int64_t value;
    } counts[] = {
        {"listed_edges", b->n_listed},
        {"merged_duplicates", b->n_listed - b->n_pairs},
        {"self_loops", b->n_loops},
        {"feature_dim", features ? gnn_value_count(features) : 0},
        {"nodes_without_features", b->n_without_features},
        {"classes", b->n_classes},
        {"targets", b->data->label_kind ? gnn_value_count(b->data->streams[GNN_ROLE_LABELS]) : 0},
        {"labelled_nodes", b->n_labelled},
        {"train_nodes", b->n_in_split[0]},
        {"valid_nodes", b->n_in_split[1]},
        {"test_nodes", b->n_in_split[2]},
        {"train_nodes_without_in_edges", b->n_lone_seeds},
        {"spilled_bytes", b->job->spilled_bytes},
        {"peak_disk_bytes",
         gnn_max(b->job->peak_disk_bytes, json_integer_value(json_object_get(summary, "store_bytes")))},
    };
    json_t *kinds = json_pack("{ss? sb}", "label_kind", b->n_labelled ? gnn_label_kind_name(b->data->label_kind) : NULL, "text_ids", b->data->id_texts.spill != NULL);
    if (json_object_update_new(summary, kinds)) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (size_t i = 0; !rc && i < GNN_COUNT_OF(counts); i++)
        if (json_object_set_new(summary, counts[i].key, json_integer(counts[i].value)))
            rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    return rc;
}

gnn_status gnn_dataset_build(const gnn_dataset *data, const char *path, const gnn_build_options *options,
                             const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_job own = {.observer = observer};
    gnn_build b = {.data = data, .options = options, .job = data->job ? data->job : &own};
    gnn_status rc = check_shapes(data, err);
    if (!rc) rc = plan(&b, err);
    if (!rc) rc = gnn_job_open(b.job, path, options->force, err);
    if (!rc) rc = gnn_build_check_disk(&b, path, err);
    if (!rc) rc = gnn_build_read_nodes(&b, err);
    if (!rc) rc = gnn_build_read_edges(&b, err);
    if (!rc) rc = gnn_build_check_disk(&b, path, err);
    if (!rc) rc = gnn_build_park_ids(&b, err);
    if (!rc) rc = gnn_build_number_nodes(&b, err);
    if (!rc) rc = gnn_build_write_nodes(&b, err);
    gnn_buffer_free(&b.tags);
    gnn_buffer_free(&b.ids);
    if (!rc) rc = gnn_build_write_edges(&b, err);
    if (!rc && data->label_kind) rc = gnn_build_write_table(&b, GNN_ROLE_LABELS, err);
    if (!rc && data->streams[GNN_ROLE_FEATURES]) rc = gnn_build_write_table(&b, GNN_ROLE_FEATURES, err);
    if (!rc) rc = publish(&b, err);
    gnn_buffer_free(&b.numbers);
    gnn_spill_destroy(b.user_ids);
    gnn_reel_destroy(b.pairs);
    gnn_job_close(b.job);
    if (!rc) advise(&b);
    return rc ? rc : summarize(&b, path, summary, err);
}
