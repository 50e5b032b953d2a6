#include "nn/params.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

enum { ALIGN_FLOATS = 64, N_ARRAYS = 4, SUFFIX_BYTES = 16 };

void gnn_params_house(gnn_params *p, gnn_param *room, int capacity)
{
    assert(!p->n);
    p->list = room;
    p->capacity = capacity;
}

gnn_param *gnn_params_add(gnn_params *p, gnn_shape shape, double bound, const char *name_format, ...)
{
    if (!p->list) gnn_params_house(p, p->few, GNN_FEW_PARAMS);
    assert(p->n < p->capacity && !p->weights);
    gnn_param *param = &p->list[p->n];
    const int32_t *sizes = shape.sizes;
    assert(!sizes[2] || sizes[0] == 1);
    int32_t n_rows = sizes[1] ? sizes[0] : 1, width = sizes[2] ? sizes[1] * sizes[2] : sizes[1] ? sizes[1] : sizes[0];
    *param =
        (gnn_param){.shape = shape, .n_rows = n_rows, .width = width, .bound = (float)bound, .offset = p->n_floats};
    param->index = p->n++;
    va_list args;
    va_start(args, name_format);
    size_t length = (size_t)vsnprintf(param->name, sizeof param->name, name_format, args);
    va_end(args);
    if (length >= sizeof param->name) {
        size_t cut = sizeof param->name - SUFFIX_BYTES;
        while ((param->name[cut] & 0xC0) == 0x80) cut--; /* Not inside a character. */
        snprintf(param->name + cut, SUFFIX_BYTES, "~%d", param->index);
    }
    p->n_floats += gnn_ceil_div((int64_t)n_rows * width, ALIGN_FLOATS) * ALIGN_FLOATS;
    return param;
}

static float starting_value(const gnn_param *param, gnn_key key, int64_t i)
{
    gnn_key bits = gnn_key_fold(key, (uint64_t)i);
    if (param->start == GNN_START_FREQUENCIES)
        return (float)pow(1e-9, (double)i / (double)gnn_max(1, param->width - 1));
    double value = param->start == GNN_START_NORMAL
                       ? sqrt(-2 * log1p(-gnn_unit(bits))) * cos(2 * M_PI * gnn_unit(gnn_mix(bits)))
                       : 2 * gnn_unit(bits) - 1;
    return param->center + (float)(param->bound * value);
}

static void initialise(const gnn_params *p, uint64_t seed, float *weights)
{
    for (int k = 0; k < p->n; k++) {
        const gnn_param *param = &p->list[k];
        gnn_key key = gnn_key_fold(gnn_key_for(seed, GNN_FOR_WEIGHTS), (uint64_t)k);
        for (int64_t i = 0; i < (int64_t)param->n_rows * param->width; i++)
            weights[param->offset + i] = starting_value(param, key, i);
    }
}

int64_t gnn_params_count(const gnn_params *p)
{
    int64_t n = 0;
    for (int k = 0; k < p->n; k++) n += (int64_t)p->list[k].n_rows * p->list[k].width;
    return n;
}

size_t gnn_params_bytes(const gnn_params *p)
{
    return N_ARRAYS * (size_t)p->n_floats * sizeof(float);
}

gnn_status gnn_params_place(gnn_params *p, uint64_t seed, gnn_error *err)
{
    gnn_device *d = p->device;
    gnn_buffer start = {0};
    gnn_status rc = gnn_buffer_alloc(&start, (size_t)p->n_floats, sizeof(float), err);
    if (!rc) rc = d->backend->alloc(d, GNN_DEVICE_MEMORY, gnn_params_bytes(p) + sizeof(float), &p->memory, err);
    float **arrays[N_ARRAYS] = {&p->grads, &p->mean, &p->square, &p->weights};
    for (int k = 0; k < N_ARRAYS && !rc; k++) {
        *arrays[k] = (float *)p->memory.data + k * p->n_floats;
        if (arrays[k] == &p->weights) initialise(p, seed, start.data); /* The others start as 0. */
        rc = gnn_device_write(d, *arrays[k], start.data, start.capacity, err);
    }
    gnn_buffer_free(&start);
    return rc;
}

void gnn_params_release(gnn_params *p)
{
    if (p->device) p->device->backend->release(p->device, GNN_DEVICE_MEMORY, &p->memory);
}

gnn_status gnn_params_clip(gnn_params *p, double max_norm, gnn_error *err)
{
    gnn_tensor grads = {.n_rows = (int32_t)(p->n_floats / ALIGN_FLOATS), .width = ALIGN_FLOATS, .data = p->grads};
    gnn_call c = {.op = GNN_OP_clip_norm,
                  .args.scale = (float)max_norm,
                  .in = {grads},
                  .out = grads,
                  .saved = {.n_rows = 1, .width = 1, .data = (float *)p->memory.data + N_ARRAYS * p->n_floats}};
    return p->device->backend->forward[c.op](p->device, &c, err);
}

gnn_status gnn_params_update(gnn_params *p, double learning_rate, double weight_decay, gnn_error *err)
{
    gnn_adam_step step = {.n = p->n_floats - p->n_fixed,
                          .n_relative = p->n_relative,
                          .is_adagrad = p->is_adagrad,
                          .weights = p->weights + p->n_fixed,
                          .mean = p->mean + p->n_fixed,
                          .square = p->square + p->n_fixed,
                          .grads = p->grads + p->n_fixed,
                          .weight_decay = (float)weight_decay};
    gnn_adam_schedule(&step, learning_rate, ++p->n_updates);
    return p->device->backend->adam(p->device, &step, err);
}
