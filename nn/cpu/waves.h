/* Time encodings, a patch of a few ages by a strip of columns at a time, which stays in the cache while it is used. */
#ifndef GNN_NN_CPU_WAVES_H
#define GNN_NN_CPU_WAVES_H

#include "nn/cpu/lanes.h"

enum { PATCH_ROWS = 32, PATCH_COLUMNS = 256 };

typedef struct gnn_waves {
    /* The patch, in rows of `stride`. */
    _Alignas(64) float cos[PATCH_ROWS * PATCH_COLUMNS], sin[PATCH_ROWS * PATCH_COLUMNS];
    double strip_frequency[PATCH_COLUMNS], strip_phase[PATCH_COLUMNS]; /* in turns */
    int64_t first, column;                                             /* where it starts, or -1 */
    int width, stride;

    const float *ages, *frequency, *phase;
    int32_t n_columns;
    bool with_sines;
} gnn_waves;

#define gnn_waves_start GNN_FOR_ISA(gnn_waves_start)
#define gnn_waves_fill GNN_FOR_ISA(gnn_waves_fill)

/* `parameters` are the frequency and then the phase, among a call's inputs. */
void gnn_waves_start(gnn_waves *w, const float *ages, const gnn_tensor *parameters, bool with_sines);
/* Makes the patch that of n_rows ages from `first` on, unless it starts there already. */
void gnn_waves_fill(gnn_waves *w, int64_t first, int n_rows, int64_t column);

/* The cosines' gradients `grad`, for one vector of the patch's row k, lead to these terms of the parameters'. */
typedef struct wave_grads {
    floats frequency, phase;
} wave_grads;

SPECIALISED void add_wave_grads(wave_grads *total, const gnn_waves *w, int k, int at, floats grad)
{
    floats slope = grad * *(const floats *)(w->sin + k * w->stride + at);
    total->frequency -= w->ages[w->first + k] * slope;
    total->phase -= slope;
}

/* The sums are the frequency's gradient, then the phase's. */
SPECIALISED void store_wave_grads(float *sums, const gnn_waves *w, int at, wave_grads total)
{
    store_lanes(sums + w->column + at, total.frequency, w->width - at, true);
    store_lanes(sums + w->n_columns + w->column + at, total.phase, w->width - at, true);
}

#endif
