/* The time encoding's inner loops, for one instruction set. */
#include "nn/cpu/waves.h"

void gnn_waves_start(gnn_waves *w, const float *ages, const gnn_tensor *parameters, bool with_sines)
{
    w->first = w->column = -1;
    w->ages = ages, w->frequency = parameters[0].data, w->phase = parameters[1].data;
    w->n_columns = parameters[0].width;
    w->with_sines = with_sines;
}

static void take_strip(gnn_waves *w, int64_t column)
{
    w->column = column;
    w->width = at_most(PATCH_COLUMNS, w->n_columns - column);
    w->stride = (w->width + LANES - 1) / LANES * LANES;
    for (int j = 0; j < w->stride; j++) {
        w->strip_frequency[j] = j < w->width ? gnn_turns(w->frequency[column + j]) : 0;
        w->strip_phase[j] = j < w->width ? gnn_turns(w->phase[column + j]) : 0;
    }
}

SPECIALISED void fill_rows(gnn_waves *w, int n_rows, bool with_sines)
{
    for (int64_t k = 0, stride = w->stride; k < n_rows; k++) {
        float age = w->ages[w->first + k];
        for (int64_t at = 0; at < stride; at += LANES)
            EACH_LANE (j) {
                float angle = gnn_angle_at(w->strip_frequency[at + j], w->strip_phase[at + j], age);
                w->cos[k * stride + at + j] = gnn_cos(angle);
                if (with_sines) w->sin[k * stride + at + j] = gnn_sin(angle);
            }
    }
}

void gnn_waves_fill(gnn_waves *w, int64_t first, int n_rows, int64_t column)
{
    if (first == w->first && column == w->column) return;
    if (column != w->column) take_strip(w, column);
    w->first = first;
    if (w->with_sines) fill_rows(w, n_rows, true);
    else fill_rows(w, n_rows, false);
}

void GNN_FOR_ISA(gnn_encode_rows)(const gnn_call *c, int64_t first, int64_t end)
{
    gnn_waves w;
    gnn_waves_start(&w, c->in[0].data, &c->in[1], false);
    for (int64_t column = 0; column < w.n_columns; column += PATCH_COLUMNS)
        for (int64_t top = first; top < end; top += PATCH_ROWS) {
            int n_rows = at_most(PATCH_ROWS, end - top);
            gnn_waves_fill(&w, top, n_rows, column);
            for (int k = 0; k < n_rows; k++)
                memcpy(c->out.data + (top + k) * w.n_columns + column, w.cos + k * w.stride, w.width * sizeof(float));
        }
}

void GNN_FOR_ISA(gnn_encode_grad_rows)(const gnn_call *c, float *sums, int64_t first, int64_t end)
{
    gnn_waves w;
    gnn_waves_start(&w, c->in[0].data, &c->in[1], true);
    for (int64_t column = 0; column < w.n_columns; column += PATCH_COLUMNS)
        for (int64_t top = first; top < end; top += PATCH_ROWS) {
            int n_rows = at_most(PATCH_ROWS, end - top);
            gnn_waves_fill(&w, top, n_rows, column);
            for (int at = 0; at < w.width; at += LANES) {
                const float *grad = c->grad_out + top * w.n_columns + column + at;
                wave_grads total = {0};
                for (int k = 0; k < n_rows; k++)
                    add_wave_grads(&total, &w, k, at, load_lanes(grad + (int64_t)k * w.n_columns, w.width - at));
                store_wave_grads(sums, &w, at, total);
            }
        }
}
