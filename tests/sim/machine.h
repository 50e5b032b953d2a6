/* The simulated machine as a whole: its settings, the lock around every API call, and how a finding is reported. */
#ifndef GNN_SIM_MACHINE_H
#define GNN_SIM_MACHINE_H

#include <cuda_runtime_api.h>
#include <stddef.h>

namespace sim
{

constexpr int max_devices = 16;

enum class Order { forward, reverse, random };
struct Settings {
    int n_devices;       /* GNN_SIM_DEVICES */
    size_t device_bytes; /* GNN_SIM_MEMORY_MIB */
    Order order;         /* GNN_SIM_ORDER */
};
const Settings &settings();

/* Fills turns[0..n) with the order in which to run n things. */
void take_turns(unsigned *turns, unsigned n);
unsigned random_below(unsigned n);

/* Prints the finding and exits with status 70: an error code could be swallowed by the code under test. */
[[noreturn]] void finding(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For the errors that a correct program can meet. As in CUDA, they linger until cudaGetLastError. */
cudaError_t refuse(cudaError_t error);

/* The calling thread's device. Not having chosen one is a finding. */
int current_device();

/* Held during each API call. Device work runs inside such calls, on whichever host thread is waiting for it. */
struct ApiCall {
    ApiCall();
    ~ApiCall();
};

/* Counts what must be released before the process ends. */
enum class Resource { device_memory, pinned_memory, stream, event, cublas_handle, n_kinds };
void acquired(Resource kind);
void released(Resource kind);

} // namespace sim

#endif
