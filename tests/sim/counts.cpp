/* The totals, and their JSON form. */
#include "tests/sim/counts.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/sim/machine.h"

namespace sim
{

constexpr int n_kinds = int(Count::n_kinds);
static const char *const names[n_kinds] = {"kernels",
                                           "memsets",
                                           "cublas_calls",
                                           "nccl_calls",
                                           "allocations",
                                           "host_to_device_bytes",
                                           "device_to_host_bytes",
                                           "device_to_device_bytes",
                                           "peer_copy_bytes",
                                           "nccl_bytes"};

static long totals[max_devices][n_kinds];

void tally(int device, Count kind, size_t n)
{
    totals[device][int(kind)] += long(n);
}

bool is_due(Failure kind, int device)
{
    const Injection &plan = settings().injection;
    Count events = kind == Failure::alloc  ? Count::allocations
                   : kind == Failure::nccl ? Count::nccl_calls
                                           : Count::kernels;
    return plan.kind == kind && plan.device == device && totals[device][int(events)] == plan.nth;
}

bool is_wedged()
{
    const Injection &plan = settings().injection;
    return plan.kind == Failure::wedge && totals[plan.device][int(Count::kernels)] >= plan.nth;
}

void write_counts()
{
    const char *path = getenv("GNN_SIM_COUNTS");
    if (!path) return;
    FILE *file = fopen(path, "w");
    if (!file) finding("GNN_SIM_COUNTS: cannot create %s", path);
    fputs("{\"devices\": [", file);
    for (int device = 0; device < settings().n_devices; device++) {
        fputs(device ? ", {" : "{", file);
        for (int kind = 0; kind < n_kinds; kind++)
            fprintf(file, "%s\"%s\": %ld", kind ? ", " : "", names[kind], totals[device][kind]);
        fputs("}", file);
    }
    fputs("]}\n", file);
    if (fclose(file)) finding("GNN_SIM_COUNTS: cannot write %s", path);
}

} // namespace sim
