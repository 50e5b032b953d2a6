/* Private to the pipeline: what its stages do to batches. pipeline.c decides when. */
#ifndef GNN_TRAIN_STAGES_H
#define GNN_TRAIN_STAGES_H

#include "sampler/node_set.h"
#include "store/spool.h"
#include "train/pipeline.h"

typedef struct gnn_ring_slot {
    gnn_share *shares;
    const gnn_node *missed; /* the rows of its pack: those that any share needs from the disk */
    int32_t n_missed;
    gnn_buffer merged; /* holds that list, if there are several shares */
    bool sampled;      /* the pipeline's own */
} gnn_ring_slot;

typedef struct gnn_pack {
    gnn_buffer rows, where[GNN_MAX_DEVICES];
} gnn_pack;

/* Batch i of the pass is in slot i % n_slots, in the spool's file of that number, and in pack i % n_packs. */
typedef struct gnn_ring {
    const gnn_data *data;
    gnn_pipeline_shape shape;
    gnn_pass pass;
    gnn_ring_slot *slots;
    gnn_share *shares; /* of all slots */
    gnn_pack *packs;
    gnn_node_set missed; /* the fetch stage's */
    gnn_spool *spool;
} gnn_ring;

/* Close it after a failure too. */
gnn_status gnn_ring_open(gnn_ring *ring, const gnn_data *d, gnn_pipeline_shape shape, gnn_error *err);
void gnn_ring_close(gnn_ring *ring);

static inline gnn_ring_slot *gnn_ring_at(const gnn_ring *ring, int64_t batch)
{
    return &ring->slots[batch % ring->shape.n_slots];
}

/* Each works on batches [first, first + n), or on one. The sampler is NULL if GPUs sample. */
gnn_status gnn_stage_sample(gnn_ring *ring, gnn_sampler *sampler, int64_t first, int n, gnn_error *err);
gnn_status gnn_stage_fetch(gnn_ring *ring, gnn_reader *reader, int64_t first, int n, gnn_error *err);
gnn_status gnn_stage_load(gnn_ring *ring, int64_t batch, gnn_error *err);

#endif
