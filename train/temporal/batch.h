/* A step's events, sampled and laid out for each device. All its memory is taken at the start, for the most that a step
 * can reach. */
#ifndef GNN_TRAIN_TEMPORAL_BATCH_H
#define GNN_TRAIN_TEMPORAL_BATCH_H

#include <assert.h>

#include "train/feed.h"
#include "train/temporal/itinerary.h"
#include "train/temporal/model.h"

/* The most of each thing in one share. */
typedef struct gnn_event_limits {
    int n_shares;
    int64_t batch_size;
    int64_t n_pairs, n_written;
    int64_t n_queries[GNN_MAX_LAYERS + 1]; /* the roots, and then with each hop's neighbours */
    int64_t n_sampled;                     /* in one hop */
    int64_t n_inputs, n_nodes, n_events;
    int64_t n_posts, n_receivers; /* of the whole batch, like the rest */
    int64_t n_pins;
} gnn_event_limits;

gnn_event_limits gnn_event_limits_of(const gnn_temporal_config *c, const gnn_timeline *l, int64_t batch_size,
                                     int n_shares);
/* An input of the largest counts, for a rehearsal. */
gnn_event_input gnn_event_input_bound(const gnn_temporal_config *c, const gnn_event_limits *most);
/* What a share sends to its device, and what a batch keeps on the host. */
size_t gnn_event_stage_bytes(const gnn_temporal_config *c, const gnn_event_limits *most);
size_t gnn_event_notes_bytes(const gnn_event_limits *most);

/* Arrays laid one after another in host memory, which a device may have a copy of. */
typedef struct gnn_arena {
    gnn_feed_stage stage; /* `on_device` is empty for the CPU */
    size_t used;
} gnn_arena;

enum { GNN_ARENA_ALIGNMENT = 256 };

/* Close it after a failure too. */
static inline gnn_status gnn_arena_open(gnn_arena *a, gnn_device *d, size_t bytes, gnn_error *err)
{
    gnn_status rc = d->backend->alloc(d, GNN_PINNED_MEMORY, bytes, &a->stage.pinned, err);
    return rc || d->backend->is_host ? rc : d->backend->alloc(d, GNN_DEVICE_MEMORY, bytes, &a->stage.on_device, err);
}

static inline void gnn_arena_close(gnn_arena *a, gnn_device *d)
{
    d->backend->release(d, GNN_PINNED_MEMORY, &a->stage.pinned);
    d->backend->release(d, GNN_DEVICE_MEMORY, &a->stage.on_device);
}

static inline gnn_status gnn_arena_send(const gnn_arena *a, gnn_device *d, gnn_error *err)
{
    return d->backend->is_host ? GNN_OK : gnn_feed_upload(d, &a->stage, a->used, err);
}

static inline void *gnn_arena_take(gnn_arena *a, int64_t count, size_t size)
{
    void *array = (char *)a->stage.pinned.data + a->used;
    a->used += gnn_round_up((size_t)count * size, GNN_ARENA_ALIGNMENT);
    assert(a->used <= a->stage.pinned.capacity);
    return array;
}

static inline void *gnn_arena_on_device(const gnn_arena *a, void *array)
{
    char *copy = a->stage.on_device.data;
    return copy ? copy + ((char *)array - (char *)a->stage.pinned.data) : array;
}

typedef struct gnn_event_share {
    gnn_arena arena;
    gnn_event_input input;
    int32_t n_scored, n_written;

    /* On the host: the input's tensors that are filled later, and what their rows stand for. */
    float *node_features, *event_features, *state, *mails, *ages, *idleness;
    int32_t n_nodes, n_events, n_inputs, n_roots;
    const gnn_node *nodes;
    const int64_t *events;
    const int32_t *input_nodes, *root_inputs;
    const int64_t *input_times, *root_times;
    const int32_t *written_rows; /* of the features of each event to be written */
    void **pins;                 /* of its nodes' memory */
} gnn_event_share;

/* A mail on its way. Its sender is end number `end` of the batch: 2 i for event i's src, and 2 i + 1 for its dst. */
typedef struct gnn_post {
    int32_t receiver, end;
    bool is_own;
} gnn_post;

typedef struct gnn_event_batch {
    gnn_leg leg;
    gnn_arena notes; /* holds the arrays on the host */
    gnn_event_share shares[GNN_MAX_DEVICES];
    gnn_node *src, *dst; /* of the scored events */

    int64_t now, next; /* the times of the batch's first event and of the one after its last, or INT64_MAX */
    int64_t *times;    /* of the written events */
    gnn_post *posts;   /* in order of delivery */
    int32_t n_posts, n_receivers;

    int64_t *pinned_nodes; /* each share's, and then the receivers */
    void **pins;
    int64_t n_pins;
    bool is_pinned;
} gnn_event_batch;

#endif
