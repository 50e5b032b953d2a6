/* Counts what each device is asked to do, for GNN_SIM_COUNTS and to time the failure of GNN_SIM_FAIL. */
#ifndef GNN_SIM_COUNTS_H
#define GNN_SIM_COUNTS_H

#include "tests/sim/settings.h"

namespace sim
{

enum class Count {
    kernels,
    memsets,
    cublas_calls,
    nccl_calls,
    allocations,
    host_to_device_bytes,
    device_to_host_bytes,
    device_to_device_bytes,
    peer_copy_bytes,
    nccl_bytes,
    n_kinds
};

void tally(int device, Count kind, size_t n = 1);

/* Whether the device's latest kernel, allocation or collective is the one that must fail in this way. */
bool is_due(Failure kind, int device);

/* Whether a kernel that never ends has been launched. */
bool is_wedged();

void write_counts();

} // namespace sim

#endif
