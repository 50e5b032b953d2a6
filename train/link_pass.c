#include "train/link_pass.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "sampler/draw.h"

enum { MAX_TRIES = 5, COIN = -1, SPREAD_DEVIATIONS = 4 };

/* The arrays in a sample's own buffer. */
typedef struct workspace {
    int64_t *rows;   /* in training the whole batch's positions, else the share's held-out rows */
    gnn_pair *edges; /* at those */
    gnn_pair *pairs;
    uint64_t *keys; /* two a pair: of its draw, and later of its ends */
    gnn_pair *doubted;
    bool *is_edge;
    int32_t *counting, *index[2], *out_offsets[2], *out_edge[2], *out_dst[2];
    float *ones;
    size_t bytes;
} workspace;

static void *take(workspace *w, char *memory, int64_t count, size_t size)
{
    size_t at = w->bytes;
    w->bytes += gnn_round_up((size_t)count * size, sizeof(int64_t));
    return memory ? memory + at : NULL;
}

static int stride_of(const gnn_pass *pass)
{
    return pass->training && ((const gnn_link_source *)pass->source)->links.is_symmetric ? 2 : 1;
}

static int64_t pairs_each(const gnn_link_source *s, gnn_part part)
{
    return 1 + (int64_t)(part == GNN_PART_TRAIN ? s->n_negatives : s->held_out[part].n_each);
}

/* For a share of n examples. Without memory it only measures. */
static workspace lay_out(const gnn_pass *pass, int64_t n, char *memory)
{
    const gnn_link_source *s = pass->source;
    int64_t n_rows = pass->training ? gnn_min(pass->batch_size, pass->n_examples) * stride_of(pass) : n;
    int64_t n_pairs = n * stride_of(pass) * pairs_each(s, pass->part);
    workspace w = {0};
    w.rows = take(&w, memory, n_rows, sizeof *w.rows);
    w.edges = take(&w, memory, n_rows, sizeof *w.edges);
    w.pairs = take(&w, memory, n_pairs, sizeof *w.pairs);
    w.keys = take(&w, memory, 2 * n_pairs, sizeof *w.keys);
    w.doubted = take(&w, memory, s->checks_negatives ? n_pairs : 0, sizeof *w.doubted);
    w.is_edge = take(&w, memory, s->checks_negatives ? n_pairs : 0, sizeof *w.is_edge);
    w.counting = take(&w, memory, n_pairs + 1, sizeof(int32_t));
    for (int end = 0; end < 2; end++) {
        w.index[end] = take(&w, memory, n_pairs, sizeof(int32_t));
        w.out_offsets[end] = take(&w, memory, 2 * n_pairs + 2, sizeof(int32_t));
        w.out_edge[end] = take(&w, memory, n_pairs, sizeof(int32_t));
        w.out_dst[end] = take(&w, memory, n_pairs, sizeof(int32_t));
    }
    w.ones = take(&w, memory, s->width, sizeof *w.ones);
    return w;
}

static int ascending(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void draw_negative(const gnn_link_source *s, gnn_key key, gnn_pair *pair)
{
    if (s->is_binary) pair->src = gnn_links_draw(&s->links, 0, key);
    pair->dst = gnn_links_draw(&s->links, 1, key);
}

static bool counts_now(const gnn_links *l, gnn_key epoch_key, gnn_pair e)
{
    if (e.src == e.dst || !l->is_symmetric) return e.src != e.dst;
    gnn_key coin =
        gnn_key_fold(gnn_key_fold(epoch_key, (uint64_t)gnn_min(e.src, e.dst)), (uint64_t)gnn_max(e.src, e.dst));
    return (e.src < e.dst) == (bool)(coin >> 63);
}

/* Draws again for the negatives that are training edges. One that is still an edge after the last try stays. */
static gnn_status check_negatives(const gnn_link_source *s, gnn_reader *reader, const workspace *w, int64_t n_pairs,
                                  gnn_error *err)
{
    int32_t *slots = w->counting, n = 0;
    for (int32_t i = 0; i < n_pairs; i++)
        if (i % (1 + s->n_negatives)) slots[n++] = i;
    for (uint64_t try = 1; try < MAX_TRIES && n; try++) {
        for (int32_t i = 0; i < n; i++) w->doubted[i] = w->pairs[slots[i]];
        gnn_status rc = gnn_links_contain(&s->links, reader, w->doubted, n, w->is_edge, err);
        if (rc) return rc;
        int32_t n_left = 0;
        for (int32_t i = 0; i < n; i++)
            if (w->is_edge[i]) slots[n_left++] = slots[i];
        n = n_left;
        for (int32_t i = 0; i < n; i++) draw_negative(s, gnn_key_fold(w->keys[slots[i]], 1 + try), &w->pairs[slots[i]]);
    }
    return GNN_OK;
}

/* Every share reads the whole batch's edges, as none of them may carry messages on any device. */
static gnn_status pick_training(const gnn_pass *pass, int64_t index, int64_t first, int32_t n, gnn_reader *reader,
                                const workspace *w, gnn_sample *out, gnn_request *request, gnn_error *err)
{
    const gnn_link_source *s = pass->source;
    const gnn_links *l = &s->links;
    int64_t stride = stride_of(pass), start = (pass->n_skipped + index) * pass->batch_size * stride;
    int64_t n_rows = gnn_min(gnn_pass_seeds(pass, index) * stride, l->n_edges - start);
    gnn_key shuffle = gnn_pass_key(pass, GNN_FOR_SHUFFLE, -pass->n_skipped),
            coins = gnn_key_fold(shuffle, (uint64_t)COIN);
    gnn_key draws = gnn_pass_key(pass, GNN_FOR_NEGATIVES, index);
    for (int64_t i = 0; i < n_rows; i++) w->rows[i] = gnn_shuffled(shuffle, l->n_edges, start + i);
    qsort(w->rows, (size_t)n_rows, sizeof *w->rows, ascending);
    gnn_status rc = gnn_links_at(l, reader, w->rows, n_rows, w->edges, err);
    if (rc) return rc;

    /* Positions ascend from hot nodes to cold ones, so they are dealt to the shares at random. */
    for (int64_t i = first * stride - start; i < gnn_min((first + n) * stride - start, n_rows); i++) {
        int64_t row = gnn_shuffled(draws, n_rows, i);
        if (!counts_now(l, coins, w->edges[row])) continue;
        for (int32_t k = 0; k <= s->n_negatives; k++) {
            int64_t slot = out->n_labels++;
            ((float *)out->labels.data)[slot] = k == 0;
            w->pairs[slot] = w->edges[row];
            w->keys[slot] = gnn_key_fold(gnn_key_fold(draws, (uint64_t)w->rows[row]), (uint64_t)k);
            if (k) draw_negative(s, w->keys[slot], &w->pairs[slot]);
        }
    }
    request->excluded = (gnn_excluded){l->relation, w->edges, 0};
    for (int64_t row = 0; row < n_rows && !s->keeps_targets; row++)
        if (counts_now(l, coins, w->edges[row])) w->edges[request->excluded.n++] = w->edges[row];
    return s->checks_negatives ? check_negatives(s, reader, w, out->n_labels, err) : GNN_OK;
}

static gnn_status read_pairs(const gnn_links *l, gnn_reader *reader, const gnn_table *table, const int64_t *rows,
                             int64_t n, gnn_pair *out, gnn_error *err)
{
    gnn_status rc = gnn_reader_gather(reader, table, rows, n, out, err);
    for (int64_t i = 0; i < n && !rc; i++) {
        rc = gnn_links_adopt(l, 0, &out[i].src, err);
        if (!rc) rc = gnn_links_adopt(l, 1, &out[i].dst, err);
    }
    return rc;
}

/* Shared negatives come before all edges, as gnn_link_scores_add_shared asks. Returns how many the share has. */
static int64_t list_rows(const gnn_pass *pass, const gnn_held_out *h, int64_t first, int32_t n, int64_t *rows)
{
    gnn_key shuffle = gnn_pass_key(pass, GNN_FOR_SHUFFLE, 0);
    int64_t n_shared = gnn_max(0, gnn_min(n, h->n_shared - first));
    for (int64_t i = 0; i < n; i++)
        rows[i] = i < n_shared ? gnn_shuffled(shuffle, h->n_shared, first + i)
                               : gnn_shuffled(shuffle, h->n_edges, first + i - h->n_shared);
    qsort(rows, (size_t)n_shared, sizeof *rows, ascending);
    qsort(rows + n_shared, (size_t)(n - n_shared), sizeof *rows, ascending);
    return n_shared;
}

static gnn_status pick_held_out(const gnn_pass *pass, int64_t first, int32_t n, gnn_reader *reader, const workspace *w,
                                gnn_sample *out, gnn_error *err)
{
    const gnn_link_source *s = pass->source;
    const gnn_links *l = &s->links;
    const gnn_held_out *h = &s->held_out[pass->part];
    int64_t n_shared = list_rows(pass, h, first, n, w->rows);
    gnn_node *own = (gnn_node *)w->counting;
    gnn_status rc = read_pairs(l, reader, h->edges, w->rows + n_shared, n - n_shared, w->edges + n_shared, err);
    if (!rc && n_shared) rc = read_pairs(l, reader, h->negatives, w->rows, n_shared, w->edges, err);
    if (!rc && h->rivals == GNN_RIVALS_OWN) rc = gnn_reader_gather(reader, h->negatives, w->rows, n, own, err);
    gnn_key draws = gnn_key_fold(gnn_key_fold(gnn_pass_key(pass, GNN_FOR_NEGATIVES, 0), (uint64_t)COIN), pass->part);
    for (int64_t i = 0; i < n && !rc; i++) {
        gnn_key key = gnn_key_fold(draws, (uint64_t)w->rows[i]);
        bool keeps_dst = l->is_symmetric && key >> 63;
        for (int32_t k = 0; k <= h->n_each && !rc; k++) {
            gnn_pair *pair = &w->pairs[out->n_labels];
            ((float *)out->labels.data)[out->n_labels++] = k == 0 && i >= n_shared;
            *pair = w->edges[i];
            if (!k) continue;
            if (h->rivals == GNN_RIVALS_OWN) pair->dst = *own++, rc = gnn_links_adopt(l, 1, &pair->dst, err);
            else *(keeps_dst ? &pair->src : &pair->dst) = gnn_links_draw(l, !keeps_dst, gnn_key_fold(key, (uint64_t)k));
        }
    }
    return rc;
}

/* Makes the seeds and the extras of the pairs. */
static void list_ends(const gnn_pass *pass, const workspace *w, gnn_sample *out)
{
    const gnn_link_source *s = pass->source;
    int32_t n = (int32_t)out->n_labels, width = s->width;
    for (int64_t i = 0; i < 2 * (int64_t)n; i++)
        w->keys[i] = (uint64_t)(i % 2 ? w->pairs[i / 2].dst : w->pairs[i / 2].src) << 32 | (uint64_t)i;
    qsort(w->keys, 2 * (size_t)n, sizeof *w->keys, ascending);
    gnn_node *seeds = out->seeds.data;
    for (int64_t i = 0; i < 2 * (int64_t)n; i++) {
        uint32_t node = (uint32_t)(w->keys[i] >> 32), slot = (uint32_t)w->keys[i];
        if (!i || seeds[out->n_seeds - 1] != node) seeds[out->n_seeds++] = node;
        w->index[slot % 2][slot / 2] = out->n_seeds - 1;
    }
    for (int32_t i = 0; i <= n; i++) w->counting[i] = i;
    for (int32_t i = 0; i < width; i++) w->ones[i] = 1;
    out->extras = (gnn_extras){.arrays = {w->ones}, .array_bytes = {(size_t)width * sizeof(float)}};
    for (int end = 0; end < 2; end++) {
        gnn_block *g = &out->extras.blocks[end];
        int32_t before = gnn_count_below(seeds, out->n_seeds, s->links.first[end]);
        int32_t n_src = gnn_count_below(seeds, out->n_seeds, s->links.first[end] + s->links.n_nodes[end]) - before;
        for (int32_t i = 0; i < n; i++) w->index[end][i] -= before;
        *g = (gnn_block){.n_src = n_src, .n_dst = n, .n_edges = n, .offsets = w->counting, .src = w->index[end]};
        if (pass->training) gnn_block_transpose(g, w->out_offsets[end], w->out_edge[end], w->out_dst[end]);
    }
}

static gnn_status pick(const gnn_pass *pass, int64_t index, int64_t first, int32_t n, gnn_reader *reader,
                       gnn_sample *out, gnn_request *request, gnn_error *err)
{
    size_t max_pairs = (size_t)((int64_t)n * stride_of(pass) * pairs_each(pass->source, pass->part));
    out->n_labels = out->n_seeds = 0;
    gnn_status rc = gnn_buffer_reserve(&out->own, lay_out(pass, n, NULL).bytes, 1, err);
    if (!rc) rc = gnn_buffer_reserve(&out->labels, max_pairs, sizeof(float), err);
    if (!rc) rc = gnn_buffer_reserve(&out->seeds, 2 * max_pairs, sizeof(gnn_node), err);
    if (rc) return rc;
    assert(out->own.data);
    workspace w = lay_out(pass, n, out->own.data);
    rc = pass->training ? pick_training(pass, index, first, n, reader, &w, out, request, err)
                        : pick_held_out(pass, first, n, reader, &w, out, err);
    if (!rc) list_ends(pass, &w, out);
    return rc;
}

gnn_pass gnn_link_pass_over(const gnn_link_source *s, gnn_part part, uint64_t seed, int64_t epoch, int32_t batch_size)
{
    gnn_pass pass = {
        .part = part, .pick = pick, .source = s, .training = part == GNN_PART_TRAIN, .seed = seed, .epoch = epoch};
    pass.n_examples = pass.training ? gnn_ceil_div(s->links.n_edges, stride_of(&pass))
                                    : s->held_out[part].n_edges + s->held_out[part].n_shared;
    pass.batch_size = (int32_t)gnn_max(1, batch_size * pairs_each(s, GNN_PART_TRAIN) / pairs_each(s, part));
    pass.n_batches = gnn_ceil_div(pass.n_examples, pass.batch_size);
    return pass;
}

static int64_t share_examples(const gnn_pass *pass, int n_shares)
{
    return gnn_ceil_div(gnn_min(pass->batch_size, pass->n_examples), n_shares);
}

/* Of n examples that each have two positions, about n count. */
static int64_t with_spread(int64_t n)
{
    return gnn_min(2 * n, n + (int64_t)ceil(SPREAD_DEVIATIONS * sqrt((double)n / 2)));
}

int32_t gnn_link_batch_edges(const gnn_link_source *s, int32_t batch_size)
{
    return (int32_t)gnn_min(s->links.n_edges, s->links.is_symmetric ? with_spread(batch_size) : batch_size);
}

int32_t gnn_link_share_pairs(const gnn_pass *pass, int n_shares)
{
    int64_t n = share_examples(pass, n_shares);
    return (int32_t)((stride_of(pass) > 1 ? with_spread(n) : n) * pairs_each(pass->source, pass->part));
}

size_t gnn_link_share_bytes(const gnn_pass *pass, int n_shares)
{
    int64_t n = share_examples(pass, n_shares), max_pairs = n * stride_of(pass) * pairs_each(pass->source, pass->part);
    return lay_out(pass, n, NULL).bytes + (size_t)max_pairs * (sizeof(float) + 2 * sizeof(gnn_node));
}
