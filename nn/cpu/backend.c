/* The CPU as a device: its memory is the host's, and its streams run each call at once. */
#include <stdio.h>
#include <stdlib.h>

#include "base/budget.h"
#include "nn/cpu/cpu.h"

/* The widest instruction set that the CPU has, up to $GNN_CPU_ISA. */
static const gnn_vector_kernels *choose_vector_kernels(void)
{
#ifdef __x86_64__
    const char *limit = getenv("GNN_CPU_ISA");
    if (!limit) limit = "";
    bool avx2 = strcmp(limit, "portable") != 0 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi");
    if (avx2 && strcmp(limit, "avx2") != 0 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return &gnn_vector_avx512;
    if (avx2) return &gnn_vector_avx2;
#endif
    return &gnn_vector_portable;
}

static int cpu_count(void)
{
    return 1;
}

static gnn_status cpu_open(int index, int n_threads, gnn_device **out, gnn_error *err)
{
    (void)index;
    gnn_cpu *cpu = gnn_calloc(1, sizeof *cpu);
    if (!cpu) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    cpu->device.backend = &gnn_cpu_backend;
    cpu->n_threads = n_threads > 0 ? n_threads : gnn_available_threads();
    cpu->vector = choose_vector_kernels();
    snprintf(cpu->device.name, sizeof cpu->device.name, "CPU (%s, %d thread%s)", cpu->vector->name, cpu->n_threads,
             cpu->n_threads == 1 ? "" : "s");
    *out = &cpu->device;
    return GNN_OK;
}

static void cpu_close(gnn_device *d)
{
    gnn_buffer_free(&((gnn_cpu *)d)->workspace);
    gnn_buffer_free(&((gnn_cpu *)d)->transposed);
    gnn_free(d);
}

static gnn_status cpu_free_bytes(gnn_device *d, size_t *out, gnn_error *err)
{
    (void)d, (void)err;
    *out = gnn_available_bytes();
    return GNN_OK;
}

static gnn_status cpu_alloc(gnn_device *d, gnn_memory_kind kind, size_t bytes, gnn_buffer *out, gnn_error *err)
{
    (void)d, (void)kind;
    return gnn_buffer_alloc(out, bytes, 1, err);
}

static void cpu_release(gnn_device *d, gnn_memory_kind kind, gnn_buffer *b)
{
    (void)d, (void)kind;
    gnn_buffer_free(b);
}

static gnn_status cpu_transfer(gnn_device *d, gnn_stream s, void *to, const void *from, size_t bytes, gnn_error *err)
{
    (void)d, (void)s, (void)err;
    if (bytes) memcpy(to, from, bytes);
    return GNN_OK;
}

static gnn_status cpu_copy(gnn_device *d, gnn_stream s, void *to, const gnn_device *owner, const void *from,
                           size_t bytes, gnn_error *err)
{
    (void)owner;
    return cpu_transfer(d, s, to, from, bytes, err);
}

static gnn_status cpu_fence(gnn_device *d, gnn_stream s, int fence, gnn_error *err)
{
    (void)d, (void)s, (void)fence, (void)err;
    return GNN_OK;
}

static gnn_status cpu_follow(gnn_device *d, gnn_stream s, const gnn_device *owner, int fence, gnn_error *err)
{
    (void)owner;
    return cpu_fence(d, s, fence, err);
}

static gnn_status cpu_wait(gnn_device *d, int fence, gnn_error *err)
{
    return cpu_fence(d, GNN_COMPUTE_STREAM, fence, err);
}

static void cpu_drain(gnn_device *d)
{
    (void)d;
}

static void cpu_annotate(const char *name)
{
    (void)name;
}

static gnn_status cpu_add(gnn_device *d, gnn_stream s, float *to, const float *from, int64_t n, gnn_error *err)
{
    (void)d, (void)s, (void)err;
    for (int64_t i = 0; i < n; i++) to[i] += from[i];
    return GNN_OK;
}

static void adam_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_adam_step *step = job->extra;
    job->cpu->vector->adam(step, first * 64, gnn_min(end * 64, step->n));
}

static gnn_status cpu_adam(gnn_device *d, const gnn_adam_step *step, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, NULL, step}, gnn_ceil_div(step->n, 64), adam_tile); /* As rows of 64. */
    return GNN_OK;
}

const gnn_backend gnn_cpu_backend = {
    .abi = GNN_BACKEND_ABI,
    .is_host = true,
    .count = cpu_count,
    .open = cpu_open,
    .close = cpu_close,
    .free_bytes = cpu_free_bytes,
    .alloc = cpu_alloc,
    .release = cpu_release,
    .upload = cpu_transfer,
    .download = cpu_transfer,
    .copy = cpu_copy,
    .mark = cpu_fence,
    .follow = cpu_follow,
    .wait = cpu_wait,
    .drain = cpu_drain,
    .annotate = cpu_annotate,
    .adam = cpu_adam,
    .add = cpu_add,
#define FORWARD_ONLY(name) NULL
#define BACKWARD(name) gnn_cpu_##name##_backward
#define GNN_OP(name, gradient, tolerance)                                                                              \
    .forward[GNN_OP_##name] = gnn_cpu_##name, .backward[GNN_OP_##name] = gradient(name),
#include "nn/ops.def"
};
