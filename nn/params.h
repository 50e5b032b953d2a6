/* A model's parameters, their gradients and their optimizer state, each as one flat array on the device, so that an
 * update, a snapshot or an all-reduce is one call. */
#ifndef GNN_NN_PARAMS_H
#define GNN_NN_PARAMS_H

#include "nn/device.h"

#define GNN_FEW_PARAMS 128

/* Up to three sizes, as PyTorch would have them; the rest are 0. */
typedef struct gnn_shape {
    int32_t sizes[3];
} gnn_shape;
#define GNN_SHAPE(...) ((gnn_shape){{__VA_ARGS__}})

/* How a parameter starts. Frequencies fall geometrically from 1 to 1e-9 along the row. */
typedef enum gnn_start { GNN_START_UNIFORM, GNN_START_NORMAL, GNN_START_FREQUENCIES } gnn_start;

typedef struct gnn_param {
    char name[192]; /* as PyTorch Geometric names it; one too long ends in ~index */
    int index;      /* in the list */
    gnn_shape shape;
    int32_t n_rows, width; /* as ops see it: a matrix keeps its shape, and anything else is one row */
    float center, bound;   /* it starts uniform within `bound` of `center`, which is 0 unless set after adding it */
    gnn_start start;       /* unless this is set too; `bound` is then a normal's deviation */
    int64_t offset;        /* in the flat arrays */
} gnn_param;

/* Start from the zero value with a device, add the parameters, then place them. A copy borrows the list. */
typedef struct gnn_params {
    gnn_param *list; /* `few`, unless it is given more room */
    int n, capacity;
    gnn_param few[GNN_FEW_PARAMS];
    int64_t n_fixed;    /* The first floats are statistics: they have no gradient, and Adam leaves them alone. */
    int64_t n_floats;   /* with the padding that aligns each, which stays 0 */
    int64_t n_relative; /* as in gnn_adam_step */
    bool is_adagrad;

    gnn_device *device;
    gnn_buffer memory; /* the four arrays, then one float for clipping */
    float *weights, *grads, *mean, *square;
    int64_t n_updates;
} gnn_params;

/* Before the first is added: borrows room for more than a few. */
void gnn_params_house(gnn_params *p, gnn_param *room, int capacity);
gnn_param *gnn_params_add(gnn_params *p, gnn_shape shape, double bound, const char *name_format, ...)
    __attribute__((format(printf, 4, 5)));

/* Allocates them on the device, with starting values that depend only on the seed. */
gnn_status gnn_params_place(gnn_params *p, uint64_t seed, gnn_error *err);
int64_t gnn_params_count(const gnn_params *p);
size_t gnn_params_bytes(const gnn_params *p);
void gnn_params_release(gnn_params *p);

/* Queues the scaling that brings the norm of all gradients together down to max_norm, if it is above. */
gnn_status gnn_params_clip(gnn_params *p, double max_norm, gnn_error *err);
/* Queues one step of the optimizer. */
gnn_status gnn_params_update(gnn_params *p, double learning_rate, double weight_decay, gnn_error *err);

#endif
