#include "train/predict/pairs.h"

#include <stdlib.h>

enum { TILE_TENSORS = 8, MATRICES = 12 }; /* an MLP's three, with the arrays that parameters come with */

static int by_row(const void *left, const void *right)
{
    const gnn_sheet_pick *a = left, *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

gnn_status gnn_embeddings_gather(const gnn_embeddings *e, const gnn_node *nodes, int32_t n, gnn_sheet_pick *picks,
                                 float *out, gnn_error *err)
{
    const int32_t *places = e->places.data;
    for (int32_t i = 0, rank; i < n; i++) {
        gnn_node_set_rank(&e->set, nodes + i, 1, &rank);
        picks[i] = (gnn_sheet_pick){places ? places[rank] : rank, i};
    }
    qsort(picks, (size_t)n, sizeof *picks, by_row);
    return gnn_sheet_gather(e->sheet, picks, n, out, err);
}

void gnn_embeddings_free(gnn_embeddings *e)
{
    gnn_node_set_destroy(&e->set);
    gnn_buffer_free(&e->places);
    gnn_sheet_destroy(e->sheet);
    *e = (gnn_embeddings){0};
}

size_t gnn_pair_scorer_bytes(int32_t width)
{
    size_t w = (size_t)width;
    return gnn_with_headroom((GNN_PAIR_TILE * (TILE_TENSORS * w + GNN_PAIR_TILE) + MATRICES * w * w) * sizeof(float));
}

gnn_status gnn_pair_scorer_open(gnn_pair_scorer *s, const gnn_saved *saved, int n_threads, gnn_error *err)
{
    s->scorer = saved->scorer;
    size_t width = (size_t)s->scorer.width;
    gnn_link_scorer_declare(&s->scorer, &s->params);
    gnn_status rc = gnn_device_open("cpu", n_threads, &s->params.device, err);
    if (!rc) rc = gnn_params_place(&s->params, 0, err);
    if (!rc) rc = gnn_weights_read(&saved->file, &s->params, (gnn_weight_set){"", s->params.weights}, err);
    if (!rc) rc = gnn_tape_create(&s->params, &s->tape, err);
    if (!rc) rc = gnn_buffer_alloc(&s->ones, width, sizeof(float), err);
    if (!rc) rc = gnn_buffer_alloc(&s->repeated, GNN_PAIR_TILE * width, sizeof(float), err);
    for (size_t k = 0; k < width && !rc; k++) ((float *)s->ones.data)[k] = 1;
    return rc;
}

void gnn_pair_scorer_close(gnn_pair_scorer *s)
{
    gnn_tape_destroy(s->tape);
    gnn_params_release(&s->params);
    gnn_device_close(s->params.device);
    gnn_buffer_free(&s->ones);
    gnn_buffer_free(&s->repeated);
}

static gnn_var rows_of(gnn_pair_scorer *s, const float *rows, int32_t n)
{
    return gnn_tape_input(s->tape, (gnn_tensor){.n_rows = n, .width = s->scorer.width, .data = (float *)rows});
}

static gnn_status copy_result(gnn_pair_scorer *s, gnn_var result, float *out, gnn_error *err)
{
    gnn_status rc = gnn_tape_status(s->tape, err);
    if (rc) return rc;
    const gnn_tensor *value = gnn_tape_value(s->tape, result);
    memcpy(out, value->data, (size_t)value->n_rows * (size_t)value->width * sizeof(float));
    return GNN_OK;
}

gnn_status gnn_score_pairs(gnn_pair_scorer *s, const float *src, const float *dst, int32_t n, float *logits,
                           gnn_error *err)
{
    gnn_tape_reset(s->tape);
    gnn_var x = rows_of(s, src, n), y = rows_of(s, dst, n);
    return copy_result(s, gnn_link_scorer_forward(&s->scorer, s->tape, x, y, s->ones.data), logits, err);
}

gnn_status gnn_score_all_pairs(gnn_pair_scorer *s, const float *src, int32_t n_src, const float *dst, int32_t n_dst,
                               float *logits, gnn_error *err)
{
    if (!s->scorer.is_mlp) {
        gnn_tape_reset(s->tape);
        gnn_var x = rows_of(s, src, n_src), y = rows_of(s, dst, n_dst);
        return copy_result(s, gnn_tape_apply(s->tape, GNN_OP_linear, (gnn_op_args){0}, GNN_INPUTS(x, y)), logits, err);
    }
    int64_t width = s->scorer.width;
    float *repeated = s->repeated.data;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n_src && !rc; i++) {
        for (int64_t k = 0; k < n_dst; k++)
            memcpy(repeated + k * width, src + i * width, (size_t)width * sizeof(float));
        rc = gnn_score_pairs(s, repeated, dst, n_dst, logits + i * n_dst, err);
    }
    return rc;
}
