/* The calls of CUDA and cuBLAS that can be made to fail, in front of the simulator's. All their arguments are integers
 * or pointers, so one signature passes any of them on, and the toolkit's headers are not needed. */
#include <dlfcn.h>
#include <stdint.h>

#include "tests/faults/inject.h"

enum { REFUSAL = 1 }; /* cudaErrorInvalidValue, and CUBLAS_STATUS_NOT_INITIALIZED */

typedef uintptr_t word;
#define SIX(T, x) T x##0, T x##1, T x##2, T x##3, T x##4, T x##5
#define FEW(T) SIX(T, a)
#define MANY(T) SIX(T, a), SIX(T, b), SIX(T, c), T d

#define SIMULATED(name, WORDS)                                                                                         \
    ({                                                                                                                 \
        static int (*next)(WORDS(word));                                                                               \
        if (!next) next = (int (*)(WORDS(word)))dlsym(dlopen("libgnn-simulator.so", RTLD_NOW | RTLD_NOLOAD), #name);   \
        next(WORDS());                                                                                                 \
    })

#define FAILING(name, WORDS)                                                                                           \
    int name(WORDS(word))                                                                                              \
    {                                                                                                                  \
        return fails(CUDA, CALLER) ? REFUSAL : SIMULATED(name, WORDS);                                                 \
    }

/* These take effect and still report an error, as they do when it is left from earlier work. */
#define COMPLAINING(name)                                                                                              \
    int name(FEW(word))                                                                                                \
    {                                                                                                                  \
        int status = SIMULATED(name, FEW);                                                                             \
        return !status && fails(CUDA, CALLER) ? REFUSAL : status;                                                      \
    }

FAILING(cublasCreate_v2, FEW)
FAILING(cublasGemmEx, MANY)
FAILING(cublasSetStream_v2, FEW)
FAILING(cublasSetWorkspace_v2, FEW)
FAILING(cudaDeviceCanAccessPeer, FEW)
FAILING(cudaDeviceEnablePeerAccess, FEW)
FAILING(cudaDeviceGetStreamPriorityRange, FEW)
FAILING(cudaEventCreateWithFlags, FEW)
FAILING(cudaEventRecord, FEW)
FAILING(cudaGetDeviceCount, FEW)
FAILING(cudaGetDeviceProperties, FEW)
FAILING(cudaHostAlloc, FEW)
FAILING(cudaMalloc, FEW)
FAILING(cudaMemGetInfo, FEW)
FAILING(cudaMemcpyAsync, FEW)
FAILING(cudaMemcpyPeerAsync, FEW)
FAILING(cudaMemsetAsync, FEW)
FAILING(cudaStreamCreateWithPriority, FEW)
FAILING(cudaStreamWaitEvent, FEW)

COMPLAINING(cublasDestroy_v2)
COMPLAINING(cudaEventDestroy)
COMPLAINING(cudaEventQuery)
COMPLAINING(cudaFree)
COMPLAINING(cudaFreeHost)
COMPLAINING(cudaGetLastError)
COMPLAINING(cudaSetDevice)
COMPLAINING(cudaStreamDestroy)
COMPLAINING(cudaStreamQuery)
