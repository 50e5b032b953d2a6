/* The device interface. A back end is one table of these functions: the CPU's is linked in, and CUDA's is the one
 * symbol of a plugin that is loaded only when a GPU is wanted.
 *
 * Work on one of a device's streams runs in order, but may run later than the call that queued it, and its failure may
 * be reported by a later call. Ops run on the compute stream. Several threads may use a device at once, if each stream
 * and fence has one user at a time. */
#ifndef GNN_NN_DEVICE_H
#define GNN_NN_DEVICE_H

#include <limits.h>

#include "base/error.h"
#include "base/memory.h"
#include "nn/adam.h"
#include "nn/op.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Raised whenever a struct that the plugin sees, or the op table, changes. */
#define GNN_BACKEND_ABI 9
/* The plugin exports `const gnn_backend *gnn_plugin_backend(void)`. */
#define GNN_PLUGIN_ENTRY "gnn_plugin_backend"
#define GNN_MAX_DEVICES 16
#define GNN_MAX_IN_FLIGHT 3 /* steps queued on a device */

typedef enum gnn_stream {
    GNN_COMPUTE_STREAM,
    GNN_COPY_STREAM,
    GNN_COLLECTIVE_STREAM,
    GNN_SAMPLING_STREAM,
    GNN_N_STREAMS
} gnn_stream;

/* Who uses which fence. */
enum {
    GNN_FENCE_SYNC,
    GNN_FENCE_SAMPLED,
    GNN_FENCE_COPIED,
    GNN_FENCE_OFFERED,
    GNN_FENCE_REDUCED,
    GNN_FENCE_RESULT, /* one for each step in flight */
    GNN_N_FENCES = GNN_FENCE_RESULT + GNN_MAX_IN_FLIGHT
};

typedef enum gnn_memory_kind { GNN_DEVICE_MEMORY, GNN_PINNED_MEMORY } gnn_memory_kind;

/* In the order of --precision: what a matrix product may round its factors to. Sums and storage stay float32. */
typedef enum gnn_precision { GNN_PRECISION_FP32, GNN_PRECISION_TF32, GNN_PRECISION_BF16 } gnn_precision;

/* What a GPU has been asked to do. A launch is a kernel, a fill, or a call of cuBLAS or NCCL. */
typedef enum gnn_count {
    GNN_LAUNCHES,
    GNN_SAMPLING_LAUNCHES,
    GNN_WAITS,
    GNN_SAMPLING_WAITS,
    GNN_ALLOCATIONS,
    GNN_UPLOAD_BYTES,
    GNN_DOWNLOAD_BYTES,
    GNN_COLLECTIVE_BYTES,
    GNN_N_COUNTS
} gnn_count;

/* The first member of each back end's own struct. */
typedef struct gnn_device {
    const struct gnn_backend *backend;
    char name[128];          /* for people: "NVIDIA A100", "CPU (avx512, 16 threads)" */
    int index;               /* the N of cuda:N */
    gnn_precision precision; /* its owner's to set */
    /* Atomic, through builtins because C++ reads this header too. */
    int64_t counts[GNN_N_COUNTS];
    bool interrupted; /* makes its waits fail with GNN_ESTOPPED */
} gnn_device;

typedef gnn_status gnn_kernel(gnn_device *d, const gnn_call *c, gnn_error *err);

/* Finds the rows of a batch's nodes, which ascend, and count from first_node. Node u below n_replicated is row u of
 * `replicas`. Each of the next n_sharded, v = u - n_replicated, is row v / n_shards of shards[v % n_shards]. The last
 * n_staged nodes have the rows of `staged`, in order. */
typedef struct gnn_locating {
    const gnn_node *nodes;
    const void **addresses; /* (n_nodes), the result */
    int32_t n_nodes, n_staged, n_shards;
    int64_t first_node, n_replicated;
    size_t row_bytes;
    const char *replicas, *staged, *shards[GNN_MAX_DEVICES];
} gnn_locating;

/* One rank's part in an exchange. Both arrays are in its device's memory, with the rows of each rank in turn. */
typedef struct gnn_transfer {
    const float *sent;
    float *received;
    const int32_t *n_sent, *n_received; /* (n_ranks) each, in host memory */
    int32_t width;
} gnn_transfer;

/* NCCL's name for a link among processes. */
typedef struct gnn_link_id {
    char bytes[128];
} gnn_link_id;

/* Where one process's devices stand in such a link. */
typedef struct gnn_link_place {
    gnn_link_id id;
    int first_rank, n_ranks;
} gnn_link_place;

typedef struct gnn_backend {
    int abi;
    bool is_host; /* kernels can read any host memory, and have finished when they return */

    /* How many devices `open` can be asked for. */
    int (*count)(void);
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
    /* Into d's memory from that of `owner`, which is d or another device of this back end. */
    gnn_status (*copy)(gnn_device *d, gnn_stream s, void *to, const gnn_device *owner, const void *from, size_t bytes,
                       gnn_error *err);

    /* A fence marks the work queued on a stream so far. `follow` holds back a stream's later work, and `wait` the
     * caller, until that work is over. A fence never marked holds nothing back. */
    gnn_status (*mark)(gnn_device *d, gnn_stream s, int fence, gnn_error *err);
    gnn_status (*follow)(gnn_device *d, gnn_stream s, const gnn_device *owner, int fence, gnn_error *err);
    gnn_status (*wait)(gnn_device *d, int fence, gnn_error *err);
    /* Waits until no work is left, finished or failed, or gives the device up for lost. */
    void (*drain)(gnn_device *d);
    /* Starts a named span of this thread in a profiler's timeline, or with NULL ends the innermost. */
    void (*annotate)(const char *name);

    gnn_kernel *forward[GNN_OP_COUNT];
    gnn_kernel *backward[GNN_OP_COUNT]; /* NULL for a FORWARD_ONLY op */
    gnn_status (*adam)(gnn_device *d, const gnn_adam_step *step, gnn_error *err);
    gnn_status (*add)(gnn_device *d, gnn_stream s, float *to, const float *from, int64_t n, gnn_error *err);

    /* The rest is NULL on the host. */
    const struct gnn_device_sampling *sampling;
    /* Lets d's kernels read the peer's memory, if they can. */
    bool (*reach)(gnn_device *d, const gnn_device *peer);
    gnn_status (*locate)(gnn_device *d, const gnn_locating *rows, gnn_error *err);

    /* NCCL. No other thread may use the devices during `link` or `unlink`, which precedes closing any of them. */
    gnn_status (*link)(gnn_device *const *devices, int n_devices, const gnn_link_place *place, gnn_error *err);
    /* Among processes, each gives `link` a place with the id that one of them drew; one alone gives NULL. Without an
     * `id` this only checks that NCCL can do so. */
    gnn_status (*draw_link_id)(gnn_link_id *id, gnn_error *err);
    void (*unlink)(gnn_device *any);
    /* Queues the sum of arrays[rank] on every linked device's collective stream, and marks GNN_FENCE_REDUCED. */
    gnn_status (*all_reduce)(gnn_device *any, float *const *arrays, int64_t n, gnn_error *err);
    /* Likewise for an exchange, given each linked device's part. */
    gnn_status (*exchange)(gnn_device *any, const gnn_transfer *transfers, gnn_error *err);
} gnn_backend;

/* Opens "cpu", "cuda" or "cuda:N". The plugin is $GNN_CUDA_PLUGIN, or else gnn_plugin_path's libgnn-cuda.so.
 * Fails with GNN_EUSAGE or GNN_EDEVICE. */
gnn_status gnn_device_open(const char *name, int n_threads, gnn_device **out, gnn_error *err);
/* Where a plugin of this name belongs: beside the library, which is ../lib from the programs. */
void gnn_plugin_path(const char *name, char path[PATH_MAX]);
/* 0 without a driver or the plugin. */
int gnn_gpu_count(void);
void gnn_device_close(gnn_device *d);

/* Like gnn_buffer_reserve, in a device's memory or pinned memory. */
static inline gnn_status gnn_device_reserve(gnn_device *d, gnn_memory_kind kind, gnn_buffer *b, size_t bytes,
                                            gnn_error *err)
{
    if (b->data && bytes <= b->capacity) return GNN_OK;
    d->backend->release(d, kind, b);
    return d->backend->alloc(d, kind, gnn_with_headroom(bytes), b, err);
}

static inline int64_t gnn_device_count(const gnn_device *d, gnn_count which)
{
    return __atomic_load_n(&d->counts[which], __ATOMIC_RELAXED);
}

/* Copies from or to any host memory, after the compute stream's work, and waits. For set-up and tests: they allocate.
 */
gnn_status gnn_device_write(gnn_device *d, void *to, const void *from, size_t bytes, gnn_error *err);
gnn_status gnn_device_read(gnn_device *d, void *to, const void *from, size_t bytes, gnn_error *err);

#ifdef __cplusplus
}
#endif
#endif
