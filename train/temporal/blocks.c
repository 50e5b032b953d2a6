#include "train/temporal/blocks.h"

#include "sampler/sampler.h"

gnn_block gnn_arena_picks(gnn_arena *a, const int32_t *index, int32_t n)
{
    int32_t *offsets = gnn_arena_take(a, n + 1, sizeof *offsets);
    for (int32_t i = 0; i <= n; i++) offsets[i] = i;
    return (gnn_block){.n_dst = n, .n_edges = n, .offsets = offsets, .src = index};
}

static const void *addressed(const gnn_arena *a, const void *array)
{
    return array ? gnn_arena_on_device(a, (void *)array) : NULL;
}

void gnn_arena_seal(gnn_arena *a, gnn_block *g, int32_t n_src, bool transpose)
{
    g->n_src = n_src;
    if (transpose && g->src)
        gnn_block_transpose(g, gnn_arena_take(a, n_src + 2, sizeof(int32_t)),
                            gnn_arena_take(a, g->n_edges, sizeof(int32_t)),
                            gnn_arena_take(a, g->n_edges, sizeof(int32_t)));
    g->dst_nodes = addressed(a, g->dst_nodes);
    g->offsets = addressed(a, g->offsets);
    g->src = addressed(a, g->src);
    g->out_offsets = addressed(a, g->out_offsets);
    g->out_edge = addressed(a, g->out_edge);
    g->out_dst = addressed(a, g->out_dst);
}

gnn_tensor gnn_arena_tensor(gnn_arena *a, int64_t n_rows, int32_t width, float **host)
{
    *host = gnn_arena_take(a, n_rows * width, sizeof(float));
    return (gnn_tensor){.n_rows = (int32_t)n_rows, .width = width, .data = gnn_arena_on_device(a, *host)};
}

void *gnn_arena_copy(gnn_arena *a, const void *array, int64_t count, size_t size)
{
    return memcpy(gnn_arena_take(a, count, size), array, (size_t)count * size);
}
