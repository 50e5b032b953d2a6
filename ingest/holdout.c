/* --holdout: draws the held-out pairs from a relation's own edges, after which they are like those of a file.
 *
 * A pair's part is a hash of the seed and its two ids, in ascending order within one type. So its duplicates and its
 * reverse agree with it, and neither the order of the rows nor the budget matters. The pairs that are drawn are sorted
 * as keys (split, pair, whether it was listed the other way round), so that each is listed once. */
#include "base/random.h"
#include "ingest/build.h"

typedef struct drawing {
    gnn_relation_build *relation;
    gnn_key key;
    int bits;
    gnn_sorter *sorter;
    gnn_appender out;
    uint64_t pair; /* the latest split and pair */
    unsigned ways; /* a bit for each way in which it was listed */
} drawing;

int gnn_holdout_split(const double shares[GNN_N_SPLITS], double place)
{
    return place >= 1 - shares[2] ? 2 : place >= 1 - shares[2] - shares[1] ? 1 : 0;
}

static gnn_status draw_edge(void *context, int64_t row, gnn_node src, gnn_node dst, gnn_error *err)
{
    (void)row;
    const drawing *d = context;
    const gnn_relation_build *r = d->relation;
    const bool one_type = r->src == r->dst;
    const uint64_t pair = gnn_pair_key(src, dst, 32, one_type); /* whatever the other types' sizes */
    const int split = gnn_holdout_split(r->data->holdout, gnn_unit(gnn_key_fold(d->key, pair)));
    if (!split || (one_type && src == dst)) return GNN_OK;
    const uint64_t key = ((uint64_t)(split - 1) << 2 * d->bits | gnn_pair_key(src, dst, d->bits, one_type)) << 1 |
                         (one_type && src < dst);
    return gnn_sorter_add(d->sorter, &key, 1, err);
}

/* A pair that goes both ways is turned at random, so that neither end is always the smaller id. */
static gnn_status list_pair(drawing *d, gnn_error *err)
{
    gnn_relation_build *r = d->relation;
    const unsigned ways = d->ways;
    d->ways = 0;
    if (!ways) return GNN_OK;
    const uint64_t pair = d->pair & ~((uint64_t)1 << 2 * d->bits);
    const gnn_node a = gnn_key_src(pair, d->bits), b = gnn_key_dst(pair, d->bits);
    const bool turned = r->symmetric || ways == 3 ? gnn_key_fold(gnn_key_fold(d->key, a), b) & 1 : ways == 2;
    r->held[pair != d->pair][GNN_HELD_EDGES].n_rows++;
    return gnn_append(&d->out, (gnn_node[]){turned ? b : a, turned ? a : b}, 2 * sizeof(gnn_node), err);
}

static gnn_status list_pairs(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    drawing *d = context;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i++) {
        if (keys[i] >> 1 != d->pair) rc = list_pair(d, err);
        d->pair = keys[i] >> 1;
        d->ways |= 1u << (keys[i] & 1);
    }
    return rc;
}

gnn_status gnn_build_draw_held_out(gnn_relation_build *r, gnn_error *err)
{
    gnn_build *b = r->build;
    drawing d = {r, gnn_key_fold(gnn_key_for((uint64_t)b->options->seed, GNN_FOR_SPLIT), UINT32_MAX),
                 .bits = b->id_bits};
    gnn_status rc = gnn_build_check_key_room(r, err);
    if (!rc)
        rc = gnn_sorter_create(b->job, "holding out edges", 2 * d.bits + 2, gnn_build_most_edges(r),
                               gnn_build_sort_bytes(b), &d.sorter, err);
    if (!rc) rc = gnn_build_scan_ends(r, "choosing held-out edges", draw_edge, &d, err);
    if (!rc && !b->held) rc = gnn_spill_create(b->job, 0, &b->held, err);
    if (!rc) rc = gnn_appender_open(&d.out, b->held, b->held_bytes, GNN_MIB, err);
    if (!rc) rc = gnn_sorter_drain(d.sorter, list_pairs, &d, err);
    gnn_sorter_destroy(d.sorter);
    rc = gnn_appender_close(&d.out, rc ? rc : list_pair(&d, err), err);
    for (int split = 0; split < GNN_N_HELD_SPLITS && !rc; split++) {
        gnn_held_rows *rows = &r->held[split][GNN_HELD_EDGES];
        *rows = (gnn_held_rows){b->held_bytes, rows->n_rows, 2};
        b->held_bytes += rows->n_rows * 2 * (int64_t)sizeof(gnn_node);
        if (!rows->n_rows && r->data->holdout[split + 1] > 0)
            gnn_note(b->job->observer, "%s has so few edges that --holdout drew none for %s", r->data->edges->name,
                     split ? "testing" : "validation");
    }
    return rc ? rc : gnn_spill_settle(b->held, err);
}
