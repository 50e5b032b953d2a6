/* NCCL: the communicators of a run's GPUs. The library is loaded on first use, from $GNN_NCCL_LIBRARY or else as
 * libnccl.so.2, so the plugin builds and runs without it. */
#ifndef GNN_CUDA_LINK_CUH
#define GNN_CUDA_LINK_CUH

#include "cuda/gpu.cuh"

/* The entries of nn/device.h. */
gnn_status link_gpus(gnn_device *const *devices, int n_devices, const gnn_link_place *place, gnn_error *err);
gnn_status draw_link_id(gnn_link_id *id, gnn_error *err);
void unlink_gpus(gnn_device *any);
gnn_status all_reduce(gnn_device *any, float *const *arrays, int64_t n, gnn_error *err);
gnn_status exchange_rows(gnn_device *any, const gnn_transfer *transfers, gnn_error *err);

/* Gives `gpu` the failure of NCCL, or of any linked GPU, if there is one. */
void check_link(Gpu &gpu);

/* While one exists, no collective is in flight on any linked GPU. Allocating or freeing may synchronise the others, and
 * would deadlock with one. If they cannot finish they are aborted, and `gpu` has the reason. */
class Lull
{
  public:
    explicit Lull(Gpu &gpu);
    ~Lull();
    Lull(const Lull &) = delete;
    Lull &operator=(const Lull &) = delete;

  private:
    Link *link;
};

#endif
