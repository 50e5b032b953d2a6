/* A step's events, sampled and laid out for each device. All its memory is taken at the start, for the most that a step
 * can reach. */
#ifndef GNN_TRAIN_TEMPORAL_BATCH_H
#define GNN_TRAIN_TEMPORAL_BATCH_H

#include "train/arena.h"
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

    gnn_lookup lookup; /* of each share's nodes, if the step embeds any and they have learned rows */
    bool looks_up;
} gnn_event_batch;

#endif
