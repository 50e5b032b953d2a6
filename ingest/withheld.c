/* Which pairs a relation's graph must not have: its own held-out edges, and those of a relation that it lists the other
 * way round, as in "buys" and "bought_by".
 *
 * Such a transpose is found by comparing sketches. A sketch keeps, for each of its slots, the highest hash among the
 * pairs that fall there, so order and duplicates leave no trace, and two sets agree in the share of slots that is their
 * Jaccard index. More than half counts, as one of the two may have been given without its held-out edges. */
#include "base/random.h"
#include "ingest/build.h"
#include "ingest/records.h"

enum { SKETCH_SLOTS = 1024 };

struct gnn_sketch {
    uint32_t listed[SKETCH_SLOTS], turned[SKETCH_SLOTS]; /* 0 while empty */
};

typedef struct end_scan {
    const gnn_relation_build *relation;
    gnn_ends_fn *visit;
    void *context;
    bool turned; /* of held-out pairs */
} end_scan;

static gnn_status visit_edges(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    const end_scan *scan = context;
    gnn_status rc = GNN_OK;
    for (int64_t row = 0; row < n && !rc; row++) {
        const int64_t *ends = gnn_row_at(s, cells, row);
        gnn_node src, dst;
        rc = gnn_build_take_id(scan->relation->src, s, row, ends[0], &src, err);
        if (!rc) rc = gnn_build_take_id(scan->relation->dst, s, row, ends[1], &dst, err);
        if (!rc) rc = scan->visit(scan->context, first + row, src, dst, err);
    }
    return rc;
}

gnn_status gnn_build_scan_ends(const gnn_relation_build *r, const char *stage, gnn_ends_fn *visit, void *context,
                               gnn_error *err)
{
    const gnn_edge_set *d = r->data;
    gnn_scan all = {stage, d->n_edges_from, d->n_edges, visit_edges, &(end_scan){r, visit, context, false}};
    gnn_status rc = gnn_stream_scan(d->edges, &all, r->build->job->observer, err);
    if (!rc) gnn_stream_rewind(d->edges);
    return rc;
}

static gnn_status visit_pairs(void *context, gnn_node *ids, int64_t n_rows, gnn_error *err)
{
    const end_scan *scan = context;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n_rows && !rc; i++)
        rc = scan->visit(scan->context, -1, ids[2 * i + scan->turned], ids[2 * i + !scan->turned], err);
    return rc;
}

static gnn_status scan_held_edges(const gnn_relation_build *r, end_scan scan, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int i = 0; i < GNN_N_HELD_SPLITS && !rc; i++)
        rc = gnn_build_scan_held_out(r->build, &r->held[i][GNN_HELD_EDGES], visit_pairs, &scan, err);
    return rc;
}

static int64_t count_held_edges(const gnn_relation_build *r)
{
    return r->held[0][GNN_HELD_EDGES].n_rows + r->held[1][GNN_HELD_EDGES].n_rows;
}

static void add_to_slots(uint32_t *slots, gnn_node src, gnn_node dst)
{
    const uint64_t hash = gnn_key_fold(0, gnn_pair_key(src, dst, 32, false));
    uint32_t *slot = &slots[hash % SKETCH_SLOTS];
    *slot = (uint32_t)gnn_max(*slot, (uint32_t)(hash >> 32) | 1);
}

static gnn_status add_to_sketch(void *context, int64_t row, gnn_node src, gnn_node dst, gnn_error *err)
{
    (void)row, (void)err;
    gnn_sketch *s = context;
    add_to_slots(s->listed, src, dst);
    add_to_slots(s->turned, dst, src);
    return GNN_OK;
}

static gnn_status sketch(gnn_relation_build *r, gnn_error *err)
{
    if (r->sketch) return GNN_OK;
    if (!(r->sketch = gnn_calloc(1, sizeof *r->sketch))) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = gnn_build_scan_ends(r, "comparing relations", add_to_sketch, r->sketch, err);
    return rc ? rc : scan_held_edges(r, (end_scan){.visit = add_to_sketch, .context = r->sketch}, err);
}

/* Whether it matters if `r` is the transpose of `other`: for held-out edges that it could give away, or within one type
 * for a training batch's own. Between two types the sampler hides those in any case, which saves a pass here. */
static bool faces(const gnn_relation_build *r, const gnn_relation_build *other)
{
    return r != other && r->src == other->dst && r->dst == other->src && !gnn_build_is_timed(r) &&
           (count_held_edges(other) || (r->src == r->dst && !gnn_build_is_timed(other)));
}

static bool is_transpose(const gnn_relation_build *r, const gnn_relation_build *other)
{
    if (!faces(r, other)) return false;
    int n_used = 0, n_equal = 0;
    for (int i = 0; i < SKETCH_SLOTS; i++) {
        const uint32_t ours = r->sketch->turned[i], theirs = other->sketch->listed[i];
        n_used += ours || theirs;
        n_equal += ours && ours == theirs;
    }
    return 2 * n_equal > n_used;
}

static void join_mirrors(gnn_relation_build *r, gnn_relation_build *other)
{
    const gnn_build *b = r->build;
    const int old = other->mirror_group;
    if (!r->mirror_group) r->mirror_group = 1 + r->owner.index;
    for (gnn_relation_build *x = b->relations; x < b->relations + b->n_relations; x++)
        if (x == other || (old && x->mirror_group == old)) x->mirror_group = r->mirror_group;
}

gnn_status gnn_build_find_transposes(gnn_build *b, gnn_error *err)
{
    gnn_relation_build *const end = b->relations + b->n_relations;
    for (gnn_relation_build *r = b->relations; r < end; r++) {
        r->n_forbidden = gnn_build_is_timed(r) ? 0 : count_held_edges(r);
        for (gnn_relation_build *other = b->relations; other < end; other++) {
            if (!faces(r, other)) continue;
            gnn_status rc = sketch(r, err);
            if (rc || (rc = sketch(other, err))) return rc;
            if (!is_transpose(r, other)) continue;
            if (r->src == r->dst) join_mirrors(r, other);
            if (!count_held_edges(other)) continue;
            r->n_forbidden += count_held_edges(other);
            gnn_note(b->job->observer, "'%s' lists '%s' the other way round, so it loses the held-out edges too",
                     r->data->name, other->data->name);
        }
    }
    return GNN_OK;
}

gnn_status gnn_build_scan_forbidden(const gnn_relation_build *r, gnn_ends_fn *visit, void *context, gnn_error *err)
{
    const gnn_build *b = r->build;
    gnn_status rc = GNN_OK;
    for (const gnn_relation_build *other = b->relations; other < b->relations + b->n_relations && !rc; other++)
        if (other == r || is_transpose(r, other))
            rc = scan_held_edges(other, (end_scan){r, visit, context, other != r}, err);
    return rc;
}

gnn_status gnn_build_check_key_room(const gnn_relation_build *r, gnn_error *err)
{
    if (r->build->id_bits < 32) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: held-out edges need node types of at most 2^31 nodes", r->data->edges->name);
}

/* Events keep their order, so their rows are found first: by a stable sort of the forbidden pairs and then the rows. */
typedef struct row_of_pair {
    uint64_t pair;
    int64_t row; /* -1 for a forbidden pair */
} row_of_pair;

typedef struct row_search {
    const gnn_relation_build *relation;
    gnn_records *pairs;
    uint64_t forbidden; /* the latest */
    gnn_records *rows;
    gnn_appender out;
} row_search;

static gnn_status sort_pair(void *context, int64_t row, gnn_node src, gnn_node dst, gnn_error *err)
{
    const row_search *s = context;
    const gnn_relation_build *r = s->relation;
    return gnn_records_add(s->pairs, &(row_of_pair){gnn_pair_key(src, dst, 32, r->src == r->dst), row}, err);
}

static gnn_status match_pair(void *context, const void *record, gnn_error *err)
{
    row_search *s = context;
    const row_of_pair *p = record;
    if (p->row < 0) s->forbidden = p->pair;
    return p->row >= 0 && p->pair == s->forbidden ? gnn_records_add(s->rows, &p->row, err) : GNN_OK;
}

static gnn_status append_row(void *out, const void *row, gnn_error *err)
{
    return gnn_append(out, row, sizeof(int64_t), err);
}

gnn_status gnn_build_find_forbidden_rows(const gnn_relation_build *r, gnn_stretch *rows, gnn_error *err)
{
    gnn_build *b = r->build;
    const int64_t most_rows = gnn_build_most_edges(r);
    const size_t half = gnn_build_sort_bytes(b) / 2;
    const char *stage = "withholding edges";
    row_search s = {r, .forbidden = UINT64_MAX};
    gnn_status rc =
        gnn_records_create(b->job, stage, sizeof(row_of_pair), most_rows + r->n_forbidden, half, &s.pairs, err);
    if (!rc) rc = gnn_records_create(b->job, stage, sizeof(int64_t), most_rows, half, &s.rows, err);
    if (!rc) rc = gnn_build_scan_forbidden(r, sort_pair, &s, err);
    if (!rc) rc = gnn_build_scan_ends(r, stage, sort_pair, &s, err);
    if (!rc) rc = gnn_records_drain(s.pairs, match_pair, &s, err);
    gnn_records_destroy(s.pairs);
    if (!rc) rc = gnn_appender_open(&s.out, b->held, b->held_bytes, GNN_MIB, err);
    if (!rc) rc = gnn_records_drain(s.rows, append_row, &s.out, err);
    gnn_records_destroy(s.rows);
    *rows = (gnn_stretch){b->held_bytes, gnn_appender_end(&s.out), .ahead_bytes = GNN_MIB};
    rc = gnn_appender_close(&s.out, rc, err);
    return rc ? rc : gnn_spill_settle(b->held, err);
}
