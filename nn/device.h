/* The device interface. A back end is one table of these functions: the CPU's is linked in, and CUDA's is the one
 * symbol of a plugin that is loaded only when a GPU is wanted.
 *
 * A device has two streams. Work on one stream runs in order, but may run later than the call that queued it, and its
 * failure may be reported by a later call. Kernels run on the compute stream. One thread at a time uses a device. */
#ifndef GNN_NN_DEVICE_H
#define GNN_NN_DEVICE_H

#include "base/error.h"
#include "base/memory.h"
#include "nn/adam.h"
#include "nn/op.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Raised whenever a struct that the plugin sees, or the op table, changes. */
#define GNN_BACKEND_ABI 1
/* The plugin exports `const gnn_backend *gnn_plugin_backend(void)`. */
#define GNN_PLUGIN_ENTRY "gnn_plugin_backend"
#define GNN_N_FENCES 8

typedef enum gnn_stream { GNN_COMPUTE_STREAM, GNN_COPY_STREAM } gnn_stream;
typedef enum gnn_memory_kind { GNN_DEVICE_MEMORY, GNN_PINNED_MEMORY } gnn_memory_kind;

/* The first member of each back end's own struct. */
typedef struct gnn_device {
    const struct gnn_backend *backend;
    char name[128]; /* for people: "NVIDIA A100", "CPU (avx512, 16 threads)" */
} gnn_device;

typedef gnn_status gnn_kernel(gnn_device *d, const gnn_call *c, gnn_error *err);

typedef struct gnn_backend {
    int abi;
    bool is_host; /* kernels can read any host memory, and have finished when they return */

    /* Fails with GNN_EDEVICE, saying why, when there is no such device. `n_threads` is for the CPU. */
    gnn_status (*open)(int index, int n_threads, gnn_device **out, gnn_error *err);
    /* Call after releasing all memory. */
    void (*close)(gnn_device *d);
    gnn_status (*free_bytes)(gnn_device *d, size_t *out, gnn_error *err);

    /* Fills the empty *out with bytes > 0 of unspecified contents, aligned to 256. Fails with GNN_ENOMEM. */
    gnn_status (*alloc)(gnn_device *d, gnn_memory_kind kind, size_t bytes, gnn_buffer *out, gnn_error *err);
    /* Waits for all queued work first. Accepts an empty buffer, and leaves one. */
    void (*release)(gnn_device *d, gnn_memory_kind kind, gnn_buffer *b);

    /* The host side is pinned memory, to be left alone until the copy is known to be over. `bytes` may be 0. */
    gnn_status (*upload)(gnn_device *d, gnn_stream s, void *to, const void *from, size_t bytes, gnn_error *err);
    gnn_status (*download)(gnn_device *d, gnn_stream s, void *to, const void *from, size_t bytes, gnn_error *err);

    /* A fence, numbered below GNN_N_FENCES, marks the work queued on a stream so far. `follow` holds back a stream's
     * later work, and `wait` the caller, until that work is over. A fence never marked holds nothing back. */
    gnn_status (*mark)(gnn_device *d, gnn_stream s, int fence, gnn_error *err);
    gnn_status (*follow)(gnn_device *d, gnn_stream s, int fence, gnn_error *err);
    gnn_status (*wait)(gnn_device *d, int fence, gnn_error *err);

    gnn_kernel *forward[GNN_OP_COUNT];
    gnn_kernel *backward[GNN_OP_COUNT]; /* NULL for a FORWARD_ONLY op */
    gnn_status (*adam)(gnn_device *d, const gnn_adam_step *step, gnn_error *err);
} gnn_backend;

/* Opens "cpu", "cuda", "cuda:N", or "auto", which is the first GPU if one works and otherwise the CPU. The plugin is
 * $GNN_CUDA_PLUGIN, or else ../lib/libgnn-cuda.so from the program's folder. Fails with GNN_EUSAGE or GNN_EDEVICE. */
gnn_status gnn_device_open(const char *name, int n_threads, gnn_device **out, gnn_error *err);
void gnn_device_close(gnn_device *d);

/* Like gnn_buffer_reserve, in a device's memory or pinned memory. */
gnn_status gnn_device_reserve(gnn_device *d, gnn_memory_kind kind, gnn_buffer *b, size_t bytes, gnn_error *err);

/* Copies from or to any host memory, after the compute stream's work, and waits. For set-up and tests: they allocate.
 */
gnn_status gnn_device_write(gnn_device *d, void *to, const void *from, size_t bytes, gnn_error *err);
gnn_status gnn_device_read(gnn_device *d, void *to, const void *from, size_t bytes, gnn_error *err);

/* Who uses which fence. */
enum { GNN_FENCE_SYNC, GNN_FENCE_COPIED, GNN_FENCE_USED = GNN_FENCE_COPIED + 2, GNN_FENCE_RESULT = GNN_FENCE_USED + 2 };

#ifdef __cplusplus
}
#endif
#endif
