/* Settings, findings, the leak check, and the runtime calls that pick and describe a device. */
#include "tests/sim/machine.h"

#include <cuda_runtime_api.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

#include "base/random.h"
#include "tests/sim/memory.h"

namespace sim
{

static std::mutex api_lock;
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

static long number_setting(const char *name, long fallback, long most)
{
    const char *text = getenv(name);
    if (!text) return fallback;
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0 || value > most) finding("%s=%s is not in 0..%ld", name, text, most);
    return value;
}

static Order order_setting()
{
    const char *text = getenv("GNN_SIM_ORDER");
    if (!text || !strcmp(text, "forward")) return Order::forward;
    if (!strcmp(text, "reverse")) return Order::reverse;
    if (!strcmp(text, "random")) return Order::random;
    finding("GNN_SIM_ORDER=%s is not forward, reverse or random", text);
}

const Settings &settings()
{
    static const Settings all = {int(number_setting("GNN_SIM_DEVICES", 1, max_devices)),
                                 size_t(number_setting("GNN_SIM_MEMORY_MIB", 4096, 65536)) << 20, order_setting()};
    return all;
}

unsigned random_below(unsigned n)
{
    static const gnn_key seed = number_setting("GNN_SIM_SEED", 0, INT32_MAX);
    static uint64_t n_draws;
    return gnn_below(gnn_key_fold(seed, n_draws++), n);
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

ApiCall::ApiCall()
{
    api_lock.lock();
}

ApiCall::~ApiCall()
{
    expose_memory(no_device);
    api_lock.unlock();
}

void acquired(Resource kind)
{
    n_held[int(kind)]++;
}

void released(Resource kind)
{
    n_held[int(kind)]--;
}

__attribute__((destructor)) static void check_for_leaks()
{
    const char *names[] = {"device allocation", "pinned allocation", "stream", "event", "cuBLAS handle"};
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
    if (device < 0 || device >= settings().n_devices) return refuse(cudaErrorInvalidDevice);
    chosen_device = device;
    return cudaSuccess;
}

extern "C" cudaError_t cudaGetDeviceProperties(cudaDeviceProp *prop, int device)
{
    if (device < 0 || device >= settings().n_devices) return refuse(cudaErrorInvalidDevice);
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
    default: return "an error that the simulator never returns";
    }
}
