/* Parameters in the safetensors format: the header's length in 8 bytes, the header as JSON, then the tensors.
 *
 * Our files start their metadata with a checksum of all that follows it, and keep a JSON object there as "gnnstream".
 */
#ifndef GNN_TRAIN_WEIGHTS_FILE_H
#define GNN_TRAIN_WEIGHTS_FILE_H

#include <jansson.h>

#include "nn/params.h"

/* A flat array on the host, saved as one tensor for each parameter, with this before its name. */
typedef struct gnn_weight_set {
    const char *prefix;
    float *values;
} gnn_weight_set;

/* A set, with the parameters that lay it out. */
typedef struct gnn_weight_group {
    const gnn_params *params;
    gnn_weight_set set;
} gnn_weight_group;

/* Replaces `file` by the bytes of one. */
gnn_status gnn_weights_encode(const gnn_weight_group *groups, int n_groups, const json_t *about, gnn_buffer *file,
                              gnn_error *err);

typedef struct gnn_weights_file {
    char *path;
    gnn_buffer bytes;
    size_t data_at;
    json_t *header;
    json_t *about; /* NULL in a file that another program wrote */
} gnn_weights_file;

/* Reads a file whole. With `ours` it must have our checksum. Fails with GNN_EIO or GNN_ECORRUPT; close `f` then too. */
gnn_status gnn_weights_open(gnn_weights_file *f, const char *path, bool ours, gnn_error *err);
void gnn_weights_close(gnn_weights_file *f);
/* Fills the parameters' places in set.values, from float32 or 16-bit tensors. Fails with GNN_EINPUT if one is missing,
 * has another shape, or is not finite. */
gnn_status gnn_weights_read(const gnn_weights_file *f, const gnn_params *params, gnn_weight_set set, gnn_error *err);
/* Fails with GNN_EINPUT if the file has a tensor that the model would leave unused. */
gnn_status gnn_weights_check_used(const gnn_weights_file *f, const gnn_params *params, gnn_error *err);

#endif
