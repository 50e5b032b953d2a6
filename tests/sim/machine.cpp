/* Findings, errors, the leak check, and the runtime calls that pick and describe a device. */
#include "tests/sim/machine.h"

#include <cuda_runtime_api.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "base/random.h"
#include "tests/sim/counts.h"

namespace sim
{

static std::atomic<DeviceSet> failed;
static long n_held[int(Resource::n_kinds)];
__attribute__((tls_model("initial-exec"))) static thread_local int chosen_device = -1;
__attribute__((tls_model("initial-exec"))) static thread_local cudaError_t last_error;

void finding(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "CUDA simulator: %s\n", text);
    _exit(70);
}

bool exists(int device)
{
    return device >= 0 && device < settings().n_devices;
}

unsigned random_below(unsigned n)
{
    static uint64_t n_draws;
    return gnn_below(gnn_key_fold(settings().seed, n_draws++), n);
}

void take_turns(unsigned *turns, unsigned n)
{
    std::iota(turns, turns + n, 0);
    if (settings().order == Order::reverse) std::reverse(turns, turns + n);
    if (settings().order == Order::random)
        for (unsigned i = n; i > 1; i--) std::swap(turns[i - 1], turns[random_below(i)]);
}

cudaError_t refuse(cudaError_t error)
{
    return last_error = error;
}

int current_device()
{
    if (chosen_device < 0) finding("this thread has not called cudaSetDevice");
    return chosen_device;
}

void fail_device(int device)
{
    failed |= only(device);
}

bool has_failed(int device)
{
    return failed & only(device);
}

cudaError_t health(int device)
{
    return has_failed(device) ? refuse(cudaErrorIllegalAddress) : cudaSuccess;
}

void acquired(Resource kind)
{
    n_held[int(kind)]++;
}

void released(Resource kind)
{
    n_held[int(kind)]--;
}

__attribute__((destructor)) static void at_exit()
{
    ApiCall call;
    write_counts();
    if (is_wedged()) return; /* Freeing would block for ever. */
    const char *names[] = {"device allocation", "pinned allocation", "stream", "event",
                           "cuBLAS handle",     "NCCL communicator"};
    for (int kind = 0; kind < int(Resource::n_kinds); kind++)
        if (n_held[kind]) finding("leak of %ld %s(s)", n_held[kind], names[kind]);
}

} // namespace sim

using namespace sim;

extern "C" cudaError_t cudaGetDeviceCount(int *count)
{
    *count = settings().n_devices;
    return *count ? cudaSuccess : refuse(cudaErrorNoDevice);
}

extern "C" cudaError_t cudaSetDevice(int device)
{
    if (!exists(device)) return refuse(cudaErrorInvalidDevice);
    chosen_device = device;
    return cudaSuccess;
}

extern "C" cudaError_t cudaGetDeviceProperties(cudaDeviceProp *prop, int device)
{
    if (!exists(device)) return refuse(cudaErrorInvalidDevice);
    *prop = {};
    snprintf(prop->name, sizeof prop->name, "simulated GPU");
    prop->major = 8;
    prop->totalGlobalMem = settings().device_bytes;
    return cudaSuccess;
}

extern "C" cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

extern "C" cudaError_t cudaGetLastError()
{
    if (chosen_device >= 0) health(chosen_device);
    return std::exchange(last_error, cudaSuccess);
}

extern "C" const char *cudaGetErrorString(cudaError_t error)
{
    switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorNoDevice: return "no device";
    case cudaErrorInvalidDevice: return "no such device";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorNotReady: return "not ready";
    case cudaErrorPeerAccessAlreadyEnabled: return "peer access is enabled already";
    case cudaErrorIllegalAddress: return "a kernel used an illegal address";
    default: return "an error that the simulator never returns";
    }
}
