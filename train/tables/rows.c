#include "train/tables/rows.h"

#include "nn/adam.h"

/* Glorot's bound shrinks with the rows. Past this many it would drown in the first update. */
#define MAX_FAN_ROWS (1 << 20)

void gnn_row_start(const gnn_tables *t, int64_t number, float *row)
{
    if (number < t->spec.n_blank_rows) return;
    for (size_t j = 0; j < t->storage.row_bytes / sizeof *row; j++)
        if (row[j] != 0) return;
    gnn_key key = gnn_key_fold(t->key, (uint64_t)number);
    for (int32_t k = 0, j = 0; j < t->width; k++) {
        float bound = sqrtf(6.0f / (float)(gnn_min(t->spec.n_rows, MAX_FAN_ROWS) + t->spec.widths[k]));
        for (int32_t end = j + t->spec.widths[k]; j < end; j++)
            row[j] = bound * 0x1p-31f * (float)(int32_t)gnn_random32(key, (uint32_t)j);
    }
}

float gnn_row_rate(gnn_row_optimizer optimizer, double learning_rate, int64_t step)
{
    if (optimizer != GNN_ROW_ADAM) return (float)learning_rate;
    return (float)(learning_rate * sqrt(1 - pow(GNN_ADAM_BETA2, (double)step)) /
                   (1 - pow(GNN_ADAM_BETA1, (double)step)));
}

bool gnn_row_update(gnn_row_optimizer optimizer, float rate, float decay, int32_t width, const float *restrict grad,
                    float *restrict values, float *restrict state)
{
    if (optimizer == GNN_ROW_ADAGRAD)
        for (int32_t j = 0; j < width; j++) values[j] -= rate * gnn_adagrad(&state[j], grad[j] + decay * values[j]);
    else if (optimizer == GNN_ROW_ADAM)
        for (int32_t j = 0; j < width; j++) {
            gnn_adam_moments(&state[j], &state[width + j], grad[j] + decay * values[j]);
            values[j] -= rate * state[j] / (sqrtf(state[width + j]) + GNN_ADAM_EPSILON);
        }
    else {
        float squares = 0;
        for (int32_t j = 0; j < width; j++) squares += (grad[j] + decay * values[j]) * (grad[j] + decay * values[j]);
        *state += squares / (float)width;
        rate /= sqrtf(*state) + GNN_ADAGRAD_EPSILON;
        for (int32_t j = 0; j < width; j++) values[j] -= rate * (grad[j] + decay * values[j]);
    }
    int n_finite = 0;
    for (int32_t j = 0; j < width; j++) n_finite += values[j] - values[j] == 0;
    return n_finite == width;
}
