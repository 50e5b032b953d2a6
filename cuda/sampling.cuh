/* The GPU's sampler. sample.cu drives it, and sample_hop.cuh explains a hop. */
#ifndef GNN_CUDA_SAMPLING_CUH
#define GNN_CUDA_SAMPLING_CUH

#include "sampler/sampling.h"

extern const gnn_device_sampling gpu_sampling;

#endif
