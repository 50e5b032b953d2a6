/* The kernels that several GPUs need between them. Both are entries of nn/device.h. */
#ifndef GNN_CUDA_EXCHANGE_CUH
#define GNN_CUDA_EXCHANGE_CUH

#include "cuda/gpu.cuh"

gnn_status add_arrays(gnn_device *d, gnn_stream s, float *to, const float *from, int64_t n, gnn_error *err);
gnn_status locate_rows(gnn_device *d, const gnn_locating *rows, gnn_error *err);

#endif
