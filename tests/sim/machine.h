/* The simulated machine as a whole: its devices, what the process holds, and how a finding is reported. */
#ifndef GNN_SIM_MACHINE_H
#define GNN_SIM_MACHINE_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#include "tests/sim/lock.h"
#include "tests/sim/settings.h"

namespace sim
{

using DeviceSet = uint32_t; /* a bit for each */

inline DeviceSet only(int device)
{
    return 1u << device;
}

bool exists(int device);

/* Fills turns[0..n) with the order in which to run n things. */
void take_turns(unsigned *turns, unsigned n);
unsigned random_below(unsigned n);

/* Prints the finding and exits with status 70: an error code could be swallowed by the code under test. */
[[noreturn]] void finding(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For the errors that a correct program can meet. As in CUDA, they linger until cudaGetLastError. */
cudaError_t refuse(cudaError_t error);

/* The calling thread's device. Not having chosen one is a finding. */
int current_device();

/* A device that has failed stays so. health() is then the error of every call on it. */
void fail_device(int device);
bool has_failed(int device);
cudaError_t health(int device);

/* Counts what must be released before the process ends. */
enum class Resource { device_memory, pinned_memory, stream, event, cublas_handle, communicator, n_kinds };
void acquired(Resource kind);
void released(Resource kind);

} // namespace sim

#endif
