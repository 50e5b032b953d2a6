/* Runs the builder: checks what can be checked without reading, divides the budget, and takes the steps. */
#include "ingest/build.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The writer with one array, two reels, reading ahead, and then the program, its streams and their batches. */
#define FIXED_BYTES (GNN_WRITER_BYTES + GNN_ARRAY_WRITER_BYTES + 2 * GNN_REEL_BYTES + GNN_AHEAD_BYTES + 32 * GNN_MIB)
/* Events are written to several arrays at once, and read from several streams. */
#define EVENT_BYTES (8 * GNN_ARRAY_WRITER_BYTES + GNN_SPILL_BYTES)
enum { NODE_BYTES = 16, MIN_WORKSPACE_ROWS = 16, KERNEL_SHARE = 16 };

gnn_status gnn_build_fail_id(const gnn_type_build *t, const gnn_stream *s, int64_t row, int64_t cell, gnn_error *err)
{
    const gnn_node_set *d = t->data;
    const char *type = t->owner.build->n_types > 1 ? d->name : "node";
    if (cell < 0) return gnn_fail_row(err, s, row, "%s %" PRId64 " is negative", type, cell);
    return gnn_fail_row(err, s, row,
                        "%s %" PRId64 " is out of range: ids run from %" PRId64 " to %" PRId64 ", going by %s", type,
                        cell, d->first_id, d->first_id + d->n_nodes - 1, d->n_nodes_from);
}

void gnn_build_note_absent(const gnn_type_build *t, const gnn_stream *s, int64_t n_rows, const char *consequence)
{
    int64_t n_nodes = t->data->n_nodes;
    if (n_rows < n_nodes)
        gnn_note(t->job->observer, "%" PRId64 " of %" PRId64 " nodes are not in %s, and %s", n_nodes - n_rows, n_nodes,
                 s->name, consequence);
}

static bool is_synthetic(const gnn_owner *owner, const char *name)
{
    const gnn_dataset *d = owner->build->data;
    gnn_role role = !strcmp(name, GNN_FEATURES) ? GNN_ROLE_FEATURES : !strcmp(name, GNN_LABELS) ? GNN_ROLE_LABELS : 0;
    const gnn_stream *s = role && owner->kind == GNN_OF_TYPE ? d->types[owner->index].streams[role] : NULL;
    return d->synthetic || (s && s->synthetic);
}

gnn_status gnn_build_begin(const gnn_owner *owner, const char *name, gnn_dtype dtype, int64_t width,
                           gnn_array_writer **out, gnn_error *err)
{
    gnn_array_spec spec = {owner->kind, owner->index, .dtype = dtype, .width = (int32_t)width,
                           .synthetic = is_synthetic(owner, name)};
    snprintf(spec.name, sizeof spec.name, "%s", name);
    return gnn_writer_begin(owner->build->job->writer, &spec, out, err);
}

gnn_status gnn_build_write(const gnn_owner *owner, const char *name, gnn_dtype dtype, const void *rows, int64_t n_rows,
                           gnn_error *err)
{
    gnn_array_writer *array;
    gnn_status rc = gnn_build_begin(owner, name, dtype, 1, &array, err);
    if (!rc) rc = gnn_writer_append(array, rows, n_rows, err);
    return rc ? rc : gnn_writer_finish(array, err);
}

static gnn_status check_edges(const gnn_edge_set *d, gnn_error *err)
{
    if (d->edges->boolean) return gnn_fail(err, GNN_EINPUT, "%s: holds booleans, not ids", d->edges->name);
    gnn_status rc = d->n_edges_from ? gnn_stream_check_rows(d->edges, d->n_edges, d->n_edges_from, err) : GNN_OK;
    for (const gnn_edge_cells *v = d->values; v < d->values + GNN_EDGE_VALUE_COUNT && !rc; v++)
        if (v->stream && (d->n_edges_from || d->edges->counted))
            rc = gnn_stream_check_rows(v->stream, d->n_edges_from ? d->n_edges : d->edges->n_rows, d->edges->name, err);
    return rc;
}

static gnn_status check_stream(const gnn_node_set *d, gnn_role role, gnn_error *err)
{
    const gnn_stream *s = d->streams[role];
    if (s->keyed || (role >= GNN_ROLE_TRAIN && !s->n_rows && !s->boolean)) return GNN_OK;
    if (role >= GNN_ROLE_TRAIN && (d->id_map || d->id_texts.spill))
        return gnn_fail(
            err, GNN_EINPUT,
            "%s: its rows do not say which nodes they mean, as the ids are not 0 to N - 1; give a list of ids",
            s->name);
    return gnn_stream_check_rows(s, d->n_nodes, d->n_nodes_from, err);
}

static gnn_status check_nodes(const gnn_node_set *d, gnn_error *err)
{
    if (d->n_nodes < 1 || d->n_nodes > GNN_MAX_NODES)
        return gnn_fail(err, GNN_EINPUT, "%s: gives %" PRId64 " nodes; a graph has from 1 to %" PRId64, d->n_nodes_from,
                        d->n_nodes, GNN_MAX_NODES);
    gnn_status rc = GNN_OK;
    for (gnn_role role = GNN_ROLE_FEATURES; !rc && role < GNN_ROLE_COUNT; role++)
        if (d->streams[role]) rc = check_stream(d, role, err);
    return rc;
}

/* A reverse relation is named after the listed one, and follows all of those. */
static gnn_status add_reverse(gnn_build *b, gnn_relation_build *r, int index, gnn_error *err)
{
    const gnn_edge_set *d = r->data;
    bool refused = strlen(GNN_REVERSE_PREFIX) + strlen(d->name) >= GNN_NAME_BYTES;
    for (const gnn_edge_set *other = b->data->relations; other < b->data->relations + b->n_relations; other++)
        refused |= other->src_type == d->dst_type && other->dst_type == d->src_type &&
                   !strncmp(other->name, GNN_REVERSE_PREFIX, strlen(GNN_REVERSE_PREFIX)) &&
                   !strcmp(other->name + strlen(GNN_REVERSE_PREFIX), d->name);
    r->reverse = (gnn_owner){b, GNN_OF_RELATION, index};
    return refused ? gnn_fail(err, GNN_EUSAGE,
                              "the name of the reverse relation '" GNN_REVERSE_PREFIX
                              "%s' is taken or too long; leave out --undirected",
                              d->name)
                   : GNN_OK;
}

static gnn_status prepare(gnn_build *b, gnn_error *err)
{
    const gnn_dataset *d = b->data;
    b->types = gnn_calloc((size_t)d->n_types, sizeof *b->types);
    b->relations = gnn_calloc((size_t)d->n_relations, sizeof *b->relations);
    if (!b->types || !b->relations) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    b->n_types = d->n_types;
    b->n_relations = d->n_relations;
    gnn_status rc = GNN_OK;
    for (int i = 0, n_stored = d->n_relations; i < d->n_relations && !rc; i++) {
        const gnn_edge_set *e = &d->relations[i];
        gnn_relation_build *r = &b->relations[i];
        *r = (gnn_relation_build){{b, GNN_OF_RELATION, i},
                                  .data = e,
                                  .build = b,
                                  .src = &b->types[e->src_type],
                                  .dst = &b->types[e->dst_type]};
        r->undirected = e->undirected || b->options->undirected;
        r->symmetric = r->undirected && r->src == r->dst;
        for (int v = 0; v < GNN_EDGE_VALUE_COUNT; v++) r->has_events |= e->values[v].stream != NULL;
        rc = check_edges(e, err);
        if (!rc && r->undirected && !r->symmetric) rc = add_reverse(b, r, n_stored++, err);
    }
    for (int i = 0; i < d->n_types && !rc; i++) {
        b->types[i] = (gnn_type_build){{b, GNN_OF_TYPE, i}, .data = &d->types[i], .job = b->job};
        rc = check_nodes(&d->types[i], err);
    }
    return rc;
}

static gnn_status plan(gnn_build *b, gnn_error *err)
{
    const gnn_node_set *largest = b->data->types;
    int64_t row_bytes = 0;
    size_t taken = FIXED_BYTES;
    for (const gnn_type_build *t = b->types; t < b->types + b->n_types; t++) {
        row_bytes = gnn_max(
            row_bytes, gnn_max(gnn_build_row_bytes(t, GNN_ROLE_FEATURES), gnn_build_row_bytes(t, GNN_ROLE_LABELS)));
        b->n_nodes += t->data->n_nodes;
        if (t->data->n_nodes > largest->n_nodes) largest = t->data;
    }
    for (const gnn_relation_build *r = b->relations; r < b->relations + b->n_relations; r++) {
        row_bytes = gnn_max(row_bytes, gnn_build_edge_row_bytes(r));
        if (r->has_events) taken = FIXED_BYTES + EVENT_BYTES;
    }
    taken += (size_t)b->n_nodes * NODE_BYTES;
    size_t least = gnn_round_up(taken + (size_t)gnn_max(GNN_MIB, MIN_WORKSPACE_ROWS * row_bytes), GNN_MIB);
    size_t budget = gnn_budget_bytes(b->options->memory, b->job->observer);
    if (budget < least)
        return gnn_fail(err, GNN_ENOMEM,
                        "%s of memory is too little for the %" PRId64 " nodes of %s; --memory %zuM works",
                        gnn_size_text(budget).text, b->n_nodes, b->n_types > 1 ? "all types" : largest->n_nodes_from,
                        least / GNN_MIB);
    /* A cap also counts page tables, and a page cache with no room makes every read and write wait for reclaim. */
    b->workspace_bytes = budget - taken - (budget - taken) / KERNEL_SHARE;
    b->job->n_threads = b->options->threads ? (int)b->options->threads : gnn_available_threads();
    b->id_bits = 64 - __builtin_clzll((uint64_t)(largest->n_nodes - 1) | 1);
    return GNN_OK;
}

static int list_relations(const gnn_build *b, gnn_relation *out)
{
    int n = b->n_relations;
    for (int i = 0; i < b->n_relations; i++) {
        const gnn_relation_build *r = &b->relations[i];
        const gnn_edge_set *d = r->data;
        out[i] = (gnn_relation){"", d->src_type, d->dst_type, r->n_stored, r->symmetric, .time_digits = d->time_digits};
        out[i].mirror_group = r->mirror_group;
        snprintf(out[i].name, sizeof out[i].name, "%s", d->name);
        if (!r->reverse.build) continue;
        out[n] = (gnn_relation){"", d->dst_type, d->src_type, r->n_stored, false, d->time_digits, true, i, 0};
        snprintf(out[n++].name, sizeof out->name, GNN_REVERSE_PREFIX "%s", d->name);
    }
    return n;
}

static gnn_status publish(gnn_build *b, gnn_error *err)
{
    gnn_node_type *types = gnn_calloc((size_t)b->n_types, sizeof *types);
    gnn_relation *relations = gnn_calloc(2 * (size_t)b->n_relations, sizeof *relations);
    gnn_status rc = types && relations ? gnn_progress(b->job->observer, "publishing", 0, 0, err)
                                       : gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int i = 0; i < b->n_types && !rc; i++) {
        const gnn_node_set *d = b->types[i].data;
        const gnn_type_build *from = b->types[i].fill_from;
        types[i] = (gnn_node_type){
            "", d->n_nodes, b->types[i].n_classes, d->label_kind, from != NULL, from ? from->owner.index : 0};
        snprintf(types[i].name, sizeof types[i].name, "%s", d->name);
    }
    if (!rc) rc = gnn_writer_publish(b->job->writer, types, b->n_types, relations, list_relations(b, relations), err);
    gnn_free(types);
    gnn_free(relations);
    return rc;
}

static gnn_status take_steps(gnn_build *b, const char *path, gnn_error *err)
{
    gnn_type_build *const first = b->types, *const end = first + b->n_types;
    gnn_status rc = gnn_build_check_disk(b, path, err);
    for (gnn_type_build *t = first; t < end && !rc; t++) rc = gnn_build_read_nodes(t, err);
    if (!rc) rc = gnn_build_read_edges(b, err);
    if (!rc) gnn_build_plan_fill(b);
    if (!rc) rc = gnn_build_check_disk(b, path, err);
    for (gnn_type_build *t = first; t < end && !rc; t++) rc = gnn_build_park_ids(t, err);
    if (!rc) rc = gnn_build_number_nodes(b, err);
    for (gnn_type_build *t = first; t < end && !rc; t++) {
        rc = gnn_build_write_nodes(t, err);
        gnn_buffer_free(&t->ids);
    }
    for (gnn_type_build *t = first; t < end && !rc; t++)
        if (t->fill_from) rc = gnn_build_list_links(t, err);
    if (!rc) rc = gnn_build_write_edges(b, err);
    for (gnn_type_build *t = first; t < end && !rc; t++) {
        if (t->data->timed.stream) rc = gnn_build_write_timed_labels(t, err);
        if (!rc && t->data->label_kind) rc = gnn_build_write_table(t, GNN_ROLE_LABELS, err);
        if (!rc && t->data->streams[GNN_ROLE_FEATURES]) rc = gnn_build_write_table(t, GNN_ROLE_FEATURES, err);
    }
    for (int depth = 1; depth < b->n_types; depth++)
        for (gnn_type_build *t = first; t < end && !rc; t++)
            if (t->fill_depth == depth) rc = gnn_build_fill(t, err);
    return rc ? rc : publish(b, err);
}

/* Leaves the counts. */
static void release(gnn_build *b)
{
    for (gnn_type_build *t = b->types; t < b->types + b->n_types; t++) {
        gnn_buffer *buffers[] = {&t->tags, &t->heat, &t->ids, &t->numbers, &t->linked};
        for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
        gnn_spill_destroy(t->user_ids);
        gnn_spill_destroy(t->links);
    }
    for (gnn_relation_build *r = b->relations; r < b->relations + b->n_relations; r++) {
        gnn_spill_destroy(r->events);
        gnn_free(r->sketch);
    }
    gnn_spill_destroy(b->held);
    gnn_reel_destroy(b->pairs);
    gnn_job_close(b->job);
}

gnn_status gnn_dataset_build(const gnn_dataset *data, const char *path, const gnn_build_options *options,
                             const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_job own = {.observer = observer};
    gnn_build b = {.data = data, .options = options, .job = data->job ? data->job : &own};
    gnn_status rc = prepare(&b, err);
    if (!rc) rc = plan(&b, err);
    if (!rc) rc = gnn_job_open(b.job, path, options->force, err);
    if (!rc) rc = take_steps(&b, path, err);
    release(&b);
    if (!rc) rc = gnn_build_summarize(&b, path, summary, err);
    gnn_free(b.types);
    gnn_free(b.relations);
    return rc;
}
