/* What torch.save writes: a pickle, and apart from it the storages that its tensors are views of. */
#ifndef GNN_INGEST_TORCH_FILE_H
#define GNN_INGEST_TORCH_FILE_H

#include "ingest/pickle.h"

typedef struct gnn_torch_file {
    const gnn_array_input *in;
    gnn_pickle *pickle;
    gnn_buffer storages;
    int64_t n_storages;
    bool big_endian;
} gnn_torch_file;

/* Reads the pickle, and finds every storage. Borrows `in`. Close `t` after a failure too. */
gnn_status gnn_torch_file_open(const gnn_array_input *in, gnn_torch_file *t, gnn_error *err);
void gnn_torch_file_close(gnn_torch_file *t);
/* Sets v's extent and item from a tensor's first argument. */
gnn_status gnn_torch_file_storage(const gnn_torch_file *t, gnn_value id, gnn_view *v, gnn_error *err);

#endif
