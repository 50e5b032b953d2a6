/* The pipeline of static graphs, whose three stages are:
 *
 *     sample   makes the blocks: a batch a thread, or a window at a time when edges must be read from the disk;
 *              or has the GPUs make them
 *     fetch    reads a window's uncached feature rows in one pass, into packs in memory or into the spool
 *     load     brings one batch's pack back from the spool, if need be, and lists the address of each of its rows;
 *              pins its embeddings
 *
 * A batch has a share for each device, and one pack for all of them. In a pack, the rows of each type follow
 * those of the type before. */
#ifndef GNN_TRAIN_SHARES_H
#define GNN_TRAIN_SHARES_H

#include "train/gpu_graph.h"
#include "train/pipeline.h"
#include "train/tables/lookup.h"

#define GNN_N_LOOKUPS 2 /* the step's and the next one's */

typedef struct gnn_pipeline_shape {
    int n_samplers;
    int window;          /* in batches, up to GNN_MAX_WINDOW; 0 means 1 */
    int n_slots;         /* more than the window */
    int n_packs;         /* at least the window, unless there is a spool; 0 means n_slots */
    const char *scratch; /* the spool's folder, or NULL for none */
    size_t file_bytes;   /* claimed at the start for each of its files */
    bool repeats;        /* Each pass is one batch, the same for a split every time, and has a slot of its own. */
    bool sample_only;    /* read no features */
    int n_shares;        /* 0 means 1 */
    int n_far_shares, first_rank;   /* Other processes' shares get the seats after those, with seeds but no rows, */
    bool samples_all;               /* and with blocks only if this is set. */
    const gnn_gpu_graph *gpu_graph; /* samples, for one sampler thread; or NULL */
    gnn_tables *tables;             /* with the embedded types' rows; or NULL */
} gnn_pipeline_shape;

/* Where the rows of one type's run of a share's input nodes are. */
typedef struct gnn_tiers {
    int32_t first, n;         /* the run */
    int32_t n_on_device;      /* its first nodes, whose rows GPUs hold */
    int32_t n_in_memory;      /* those, and the next ones whose rows the host holds */
    const void *const *where; /* the address of each row that GPUs lack; NULL for a type without features */
} gnn_tiers;

/* A device's share of a batch that is ready. */
typedef struct gnn_share {
    gnn_sample sample;
    gnn_device_batch on_gpu;     /* in place of sample.batch, if the GPU sampled it */
    const gnn_block *blocks;     /* of either */
    const gnn_node *input_nodes; /* the first block's src nodes, or in a split batch those held; on the host */
    int32_t n_input_nodes;
    gnn_tiers tiers[GNN_MAX_TYPES];
    gnn_lookup *lookup; /* in the first share, for the whole batch; NULL without embeddings */
} gnn_share;

/* Borrows the data, whose placement must stay as it is. */
gnn_status gnn_pipeline_create(const gnn_data *d, const gnn_sampling *how, gnn_pipeline_shape shape, gnn_pipeline **out,
                               gnn_error *err);

static inline gnn_status gnn_pipeline_take(gnn_pipeline *p, const gnn_share **out, gnn_error *err)
{
    void *batch;
    gnn_status rc = gnn_pipeline_next(p, &batch, err);
    *out = batch;
    return rc;
}

#endif
