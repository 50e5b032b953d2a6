/* Gives each node of a type without features the mean of its distinct neighbours' in one other type.
 *
 * The links between the two are listed in order of the neighbour's number. A round then sweeps the neighbours' table,
 * as the store already holds it, for a range of the nodes. Either their sums are all in memory, or each link's row is
 * sorted by its node and summed as it comes out; whichever moves fewer bytes. The sort is stable, so both add a node's
 * rows in one order, and in double, so that nothing overflows. */
#include <string.h>

#include "ingest/build.h"
#include "ingest/fill_plan.h"
#include "ingest/narrow.h"
#include "ingest/records.h"

enum { PIECE_LINKS = 1 << 16, LANES = 16, SORT_COST = 4 }; /* Sorting a row costs about as much as 4 reads of it. */

static bool joins(const gnn_relation_build *r, const gnn_type_build *a, const gnn_type_build *b)
{
    return !gnn_build_is_timed(r) && ((r->src == a && r->dst == b) || (r->src == b && r->dst == a));
}

static int64_t count_edges(const gnn_build *b, const gnn_type_build *t, const gnn_type_build *other)
{
    int64_t n = 0;
    for (const gnn_relation_build *r = b->relations; r < b->relations + b->n_relations; r++)
        if (joins(r, t, other)) n += r->n_pairs;
    return n;
}

void gnn_build_plan_fill(gnn_build *b)
{
    gnn_fill_plan plan = {0};
    bool any_features = false;
    for (int i = 0; i < b->n_types; i++) any_features |= (plan.widths[i] = gnn_build_feature_dim(&b->types[i])) > 0;
    if (b->options->fill == GNN_FILL_NONE || !any_features) return;
    for (const gnn_relation_build *r = b->relations; r < b->relations + b->n_relations; r++)
        if (!gnn_build_is_timed(r)) gnn_fill_plan_join(&plan, r->src->owner.index, r->dst->owner.index, r->n_pairs);
    gnn_fill_plan_choose(&plan, b->n_types);
    for (int i = 0; i < b->n_types; i++) {
        gnn_type_build *t = &b->types[i];
        if ((t->fill_depth = plan.depths[i])) t->fill_from = &b->types[plan.sources[i]];
        if (!plan.widths[i])
            gnn_note(b->job->observer, "type '%s' gets no features, as no edges without times lead to it from any",
                     t->data->name);
    }
}

typedef struct listing {
    gnn_type_build *type;
    const gnn_relation_build *relation;
    gnn_sorter *sorter;
    uint64_t previous;
    gnn_appender out;
} listing;

static gnn_status sort_links(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    const listing *l = context;
    const gnn_relation_build *r = l->relation;
    const gnn_node *srcs = r->src->numbers.data, *dsts = r->dst->numbers.data;
    const int bits = r->build->id_bits;
    for (int64_t i = 0; i < n; i++) {
        const gnn_node src = srcs[gnn_key_src(keys[i], bits)], dst = dsts[gnn_key_dst(keys[i], bits)];
        keys[i] = r->src == l->type ? gnn_pair_key(src, dst, bits, false) : gnn_pair_key(dst, src, bits, false);
    }
    return gnn_sorter_add(l->sorter, keys, n, err);
}

static gnn_status keep_links(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    listing *l = context;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; l->previous = keys[i++])
        if (keys[i] != l->previous) rc = gnn_append(&l->out, &keys[i], sizeof *keys, err);
    return rc;
}

gnn_status gnn_build_list_links(gnn_type_build *t, gnn_error *err)
{
    const gnn_build *b = t->owner.build;
    const char *stage = "listing neighbours";
    listing l = {t, .previous = UINT64_MAX};
    gnn_status rc = gnn_sorter_create(b->job, stage, 2 * b->id_bits, count_edges(b, t, t->fill_from),
                                      gnn_build_sort_bytes(b), &l.sorter, err);
    for (l.relation = b->relations; l.relation < b->relations + b->n_relations && !rc; l.relation++)
        if (joins(l.relation, t, t->fill_from))
            rc = gnn_build_scan_pairs(l.relation, stage, false, sort_links, &l, err);
    if (!rc) rc = gnn_spill_create(b->job, 0, &t->links, err);
    if (!rc) rc = gnn_appender_open(&l.out, t->links, 0, GNN_MIB, err);
    if (!rc) rc = gnn_sorter_drain(l.sorter, keep_links, &l, err);
    gnn_sorter_destroy(l.sorter);
    t->n_links = gnn_appender_end(&l.out) / (int64_t)sizeof(uint64_t);
    rc = gnn_appender_close(&l.out, rc, err);
    return rc ? rc : gnn_spill_settle(t->links, err);
}

typedef struct filling {
    gnn_type_build *type;
    gnn_dtype dtype;
    int64_t dim, row_bytes, record_bytes, memory_bytes;
    gnn_buffer degrees; /* uint32_t by number */
    gnn_buffer piece;   /* of the links */
    gnn_buffer chunk;   /* the neighbours' rows [chunk_first, chunk_end) */
    int64_t chunk_first, chunk_end;
    gnn_buffer record;  /* a node's number in 8 bytes, and a row */
    gnn_buffer mean;    /* floats */
    int64_t first, end; /* the round's nodes that are still to be written */
    gnn_buffer sums;    /* doubles: a row for each of those or, with a sorter, for the first */
    gnn_records *sorter;
} filling;

typedef gnn_status link_fn(filling *f, gnn_node node, gnn_node neighbor, gnn_error *err);

/* Visits the links of the nodes [first, end). */
static gnn_status scan_links(filling *f, link_fn *visit, gnn_error *err)
{
    const gnn_type_build *t = f->type;
    const int bits = t->owner.build->id_bits;
    const uint64_t *links = f->piece.data;
    gnn_stretch unread = {0, t->n_links * (int64_t)sizeof *links, .ahead_bytes = GNN_AHEAD_BYTES};
    gnn_status rc = GNN_OK;
    for (int64_t done = 0, n; done < t->n_links && !rc; done += n) {
        n = gnn_min(PIECE_LINKS, t->n_links - done);
        const double share = (double)done / (double)t->n_links;
        rc = gnn_progress(t->job->observer, "averaging features",
                          f->first + (int64_t)(share * (double)(f->end - f->first)), t->data->n_nodes, err);
        if (!rc) rc = gnn_spill_read(t->links, &unread, f->piece.data, (size_t)n * sizeof *links, err);
        for (int64_t i = 0; i < n && !rc; i++) {
            const gnn_node node = gnn_key_src(links[i], bits);
            if (node >= f->first && node < f->end) rc = visit(f, node, gnn_key_dst(links[i], bits), err);
        }
    }
    return rc;
}

static gnn_status count_link(filling *f, gnn_node node, gnn_node neighbor, gnn_error *err)
{
    (void)neighbor, (void)err;
    ((uint32_t *)f->degrees.data)[node]++;
    return GNN_OK;
}

static inline void add_as(gnn_dtype dtype, double *restrict sums, const void *restrict row, int64_t dim)
{
    int64_t i = 0;
    for (; i + LANES <= dim; i += LANES) /* a fixed length vectorises */
        for (int lane = 0; lane < LANES; lane++) sums[i + lane] += (double)gnn_load_float(row, dtype, i + lane);
    for (; i < dim; i++) sums[i] += (double)gnn_load_float(row, dtype, i);
}

static void add_row(const filling *f, double *sums, const void *row)
{
    if (f->dtype == GNN_F32) add_as(GNN_F32, sums, row, f->dim);
    else if (f->dtype == GNN_F16) add_as(GNN_F16, sums, row, f->dim);
    else add_as(GNN_BF16, sums, row, f->dim);
}

static gnn_status take_link(filling *f, gnn_node node, gnn_node neighbor, gnn_error *err)
{
    if (neighbor < f->chunk_first || neighbor >= f->chunk_end) {
        gnn_status rc = gnn_writer_read_back(f->type->fill_from->features, neighbor, f->chunk.data, &f->chunk_first,
                                             &f->chunk_end, err);
        if (rc || (rc = gnn_job_poll(f->type->job, err))) return rc;
    }
    const char *row = (const char *)f->chunk.data + (neighbor - f->chunk_first) * f->row_bytes;
    if (!f->sorter) {
        add_row(f, (double *)f->sums.data + (node - f->first) * f->dim, row);
        return GNN_OK;
    }
    uint64_t *record = f->record.data;
    *record = node;
    memcpy(record + 1, row, (size_t)f->row_bytes);
    return gnn_records_add(f->sorter, record, err);
}

/* Writes the next node's row, and clears its sums. */
static gnn_status write_mean(filling *f, double *sums, gnn_error *err)
{
    const uint32_t degree = ((const uint32_t *)f->degrees.data)[f->first++];
    const double n = degree ? degree : 1;
    float *mean = f->mean.data;
    f->type->n_without_features += !degree;
    for (int64_t i = 0; i < f->dim; i++) mean[i] = (float)(sums[i] / n);
    memset(sums, 0, (size_t)f->dim * sizeof *sums);
    gnn_narrow(mean, f->dim, f->dtype, f->record.data);
    gnn_status rc = f->first % (PIECE_LINKS / 16) ? GNN_OK : gnn_job_poll(f->type->job, err);
    return rc ? rc : gnn_writer_append(f->type->features, f->record.data, 1, err);
}

static gnn_status sum_record(void *context, const void *data, gnn_error *err)
{
    filling *f = context;
    const uint64_t *record = data;
    gnn_status rc = GNN_OK;
    while ((uint64_t)f->first < *record && !rc) rc = write_mean(f, f->sums.data, err);
    add_row(f, f->sums.data, record + 1);
    return rc;
}

static gnn_status sum_in_memory(filling *f, int64_t most_nodes, gnn_error *err)
{
    f->end = gnn_min(f->first + most_nodes, f->type->data->n_nodes);
    gnn_status rc = scan_links(f, take_link, err);
    for (double *sums = f->sums.data; f->first < f->end && !rc; sums += f->dim) rc = write_mean(f, sums, err);
    return rc;
}

/* One node may have more links than most_links, though never more than the table has rows. */
static gnn_status sum_by_sorting(filling *f, int64_t most_links, gnn_error *err)
{
    const uint32_t *degrees = f->degrees.data;
    int64_t n_links = degrees[f->first];
    for (f->end = f->first + 1; f->end < f->type->data->n_nodes && n_links + degrees[f->end] <= most_links; f->end++)
        n_links += degrees[f->end];
    gnn_status rc = gnn_records_create(f->type->job, "writing averages", (size_t)f->record_bytes, n_links,
                                       (size_t)f->memory_bytes, &f->sorter, err);
    if (!rc) rc = scan_links(f, take_link, err);
    if (!rc) rc = gnn_records_drain(f->sorter, sum_record, f, err);
    gnn_records_destroy(f->sorter);
    f->sorter = NULL;
    while (f->first < f->end && !rc) rc = write_mean(f, f->sums.data, err);
    return rc;
}

/* A round's sort takes no more disk than the larger of the two tables. */
static gnn_status run_rounds(filling *f, gnn_error *err)
{
    const gnn_type_build *t = f->type;
    const int64_t n_nodes = t->data->n_nodes, n_rows = t->fill_from->data->n_nodes;
    const int64_t most_nodes = gnn_min(f->memory_bytes / (f->dim * (int64_t)sizeof(double)), n_nodes);
    const int64_t most_links = gnn_max(n_rows, n_nodes);
    /* In rows read, of which a round also reads the links. */
    const double sweep = (double)n_rows + (double)t->n_links * sizeof(uint64_t) / (double)f->row_bytes;
    const bool sorts = (double)gnn_ceil_div(t->n_links, most_links) * sweep + SORT_COST * (double)t->n_links <
                       (double)gnn_ceil_div(n_nodes, most_nodes) * sweep;
    gnn_status rc = gnn_buffer_alloc(&f->sums, sorts ? 1 : (size_t)most_nodes, (size_t)f->dim * sizeof(double), err);
    while (f->first < n_nodes && !rc)
        rc = sorts ? sum_by_sorting(f, most_links, err) : sum_in_memory(f, most_nodes, err);
    return rc;
}

gnn_status gnn_build_fill(gnn_type_build *t, gnn_error *err)
{
    const gnn_build *b = t->owner.build;
    filling f = {t, gnn_build_feature_dtype(b), gnn_build_feature_dim(t), .end = t->data->n_nodes};
    f.row_bytes = f.dim * (int64_t)gnn_dtype_bytes(f.dtype);
    f.record_bytes = (int64_t)(sizeof(uint64_t) + gnn_round_up((size_t)f.row_bytes, sizeof(uint64_t)));
    f.memory_bytes = gnn_build_table_bytes(b);
    gnn_status rc = gnn_buffer_alloc(&f.degrees, (size_t)t->data->n_nodes, sizeof(uint32_t), err);
    if (!rc) rc = gnn_buffer_alloc(&f.piece, PIECE_LINKS, sizeof(uint64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&f.chunk, GNN_ARRAY_WRITER_BYTES, 1, err);
    if (!rc) rc = gnn_buffer_alloc(&f.record, (size_t)f.record_bytes, 1, err);
    if (!rc) rc = gnn_buffer_alloc(&f.mean, (size_t)f.dim, sizeof(float), err);
    if (!rc) rc = scan_links(&f, count_link, err);
    if (!rc) rc = gnn_build_begin(&t->owner, GNN_FEATURES, f.dtype, f.dim, &t->features, err);
    if (!rc) rc = run_rounds(&f, err);
    if (!rc) rc = gnn_writer_finish(t->features, err);
    gnn_buffer *buffers[] = {&f.degrees, &f.piece, &f.chunk, &f.record, &f.mean, &f.sums};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_spill_destroy(t->links);
    t->links = NULL;
    return rc;
}
