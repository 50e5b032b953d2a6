/* Shares a kernel's rows among threads. */
#include "base/parallel.h"
#include "nn/cpu/cpu.h"

/* Weight decay drives unused weights towards 0, through subnormal numbers, which some CPUs compute a hundred times more
 * slowly. So tiles flush such results to 0, and then restore the thread's mode. */
#ifdef __x86_64__
#define GET_FLOAT_MODE() __builtin_ia32_stmxcsr()
#define SET_FLOAT_MODE(mode) __builtin_ia32_ldmxcsr(mode)
#else
#define GET_FLOAT_MODE() 0u
#define SET_FLOAT_MODE(mode) (void)(mode)
#endif
#define FLUSH_TO_ZERO 0x8000u

enum {
    TILE_ROWS = 384, /* with 256 columns, a tile's input and output fit in L2, and sgemm is near its peak */
    FEW_TILES = 16,  /* Fewer are made smaller, and equal, so that threads share them evenly. */
    SMALL_TILE_ROWS = 160,
    MIN_GROUP_TILES = 2, /* so that clearing and combining partial sums costs little beside computing them */
    MAX_GROUPS = 64,
    MAX_PARTIAL_FLOATS = 4 << 20,
    COMBINE_FLOATS = 4096,
};

typedef struct plan {
    const gnn_cpu_job *job;
    gnn_tile_fn *tile;
    int64_t n_rows, tile_rows, n_tiles, n_groups;
    float *partials; /* (n_groups, stride) */
    int64_t stride;
} plan;

static plan cut(const gnn_cpu_job *job, int64_t n_rows, gnn_tile_fn *tile)
{
    int64_t n_small = gnn_ceil_div(n_rows, SMALL_TILE_ROWS);
    if (n_small > 2) n_small = gnn_min(FEW_TILES, gnn_ceil_div(n_small, 4) * 4);
    int64_t tile_rows = n_rows ? gnn_min(TILE_ROWS, gnn_ceil_div(n_rows, n_small)) : 1;
    int64_t n_tiles = gnn_ceil_div(n_rows, tile_rows);
    return (plan){job, tile, n_rows, tile_rows, n_tiles, n_tiles, NULL, 0};
}

static void run_group(void *context, int64_t group)
{
    const plan *p = context;
    float *partial = p->partials ? memset(p->partials + group * p->stride, 0, (size_t)p->stride * sizeof(float)) : NULL;
    unsigned mode = GET_FLOAT_MODE();
    SET_FLOAT_MODE(mode | FLUSH_TO_ZERO);
    for (int64_t t = group * p->n_tiles / p->n_groups; t < (group + 1) * p->n_tiles / p->n_groups; t++)
        p->tile(p->job, t * p->tile_rows, gnn_min((t + 1) * p->tile_rows, p->n_rows), partial);
    SET_FLOAT_MODE(mode);
}

static void combine(void *context, int64_t task)
{
    const plan *p = context;
    float *total = p->partials + task * COMBINE_FLOATS;
    int64_t n = gnn_min(COMBINE_FLOATS, p->stride - task * COMBINE_FLOATS);
    for (int64_t g = 1; g < p->n_groups; g++) p->job->cpu->vector->axpy(total, 1, total + g * p->stride, n, true);
}

void gnn_cpu_map(const gnn_cpu_job *job, int64_t n_rows, gnn_tile_fn *tile)
{
    plan p = cut(job, n_rows, tile);
    gnn_parallel_for(job->cpu->n_threads, p.n_groups, run_group, &p);
}

gnn_status gnn_cpu_reduce(const gnn_cpu_job *job, int64_t n_rows, gnn_tile_fn *tile, int64_t n_sums, const float **sums,
                          gnn_error *err)
{
    plan p = cut(job, n_rows, tile);
    p.stride = gnn_ceil_div(n_sums, 16) * 16;
    int64_t max_groups = gnn_max(2, gnn_min(MAX_GROUPS, MAX_PARTIAL_FLOATS / p.stride));
    p.n_groups = gnn_max(1, gnn_min(max_groups, gnn_ceil_div(p.n_tiles, MIN_GROUP_TILES)));
    /* Room for the most groups, so that the workspace stops growing after one step; unused pages cost nothing. */
    gnn_status rc = gnn_buffer_reserve(&job->cpu->workspace, (size_t)(max_groups * p.stride), sizeof(float), err);
    if (rc) return rc;
    *sums = p.partials = job->cpu->workspace.data;
    gnn_parallel_for(job->cpu->n_threads, p.n_groups, run_group, &p);
    if (p.n_groups > 1) gnn_parallel_for(job->cpu->n_threads, gnn_ceil_div(p.stride, COMBINE_FLOATS), combine, &p);
    return GNN_OK;
}

static void sum_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->sum(job->extra, first, end);
}

void gnn_cpu_sum(gnn_device *d, const gnn_sum *sum, int64_t n_rows)
{
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, NULL, sum}, n_rows, sum_tile);
}
