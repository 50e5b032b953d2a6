/* train/temporal/ predicts the events of a timeline from those before them:
 *
 *     itinerary (which events) -> batch (sampled and numbered) -> features -> state is read -> model -> state is
 * written
 *
 * The five models are presets of one set of parts, and this header says which parts a run has. */
#ifndef GNN_TRAIN_TEMPORAL_CONFIG_H
#define GNN_TRAIN_TEMPORAL_CONFIG_H

#include "sampler/timeline.h"
#include "train/data.h"
#include "train/settings.h"
#include "train/workload.h"

#define GNN_MAX_ATTENTIONS 8 /* snapshots times layers */

/* In the order of each option's choices. */
enum { GNN_RECENT = 1, GNN_UNIFORM };
enum { GNN_ENCODER_ATTENTION = 1, GNN_ENCODER_IDENTITY, GNN_ENCODER_JODIE };
enum { GNN_UPDATER_NONE = 1, GNN_UPDATER_GRU, GNN_UPDATER_RNN, GNN_UPDATER_TRANSFORMER };
enum { GNN_AT_MAIL = 1, GNN_AT_QUERY };
enum { GNN_TO_SELF = 1, GNN_TO_NEIGHBORS };
enum { GNN_LAST_MAIL = 1, GNN_MEAN_MAIL };
enum { GNN_RELATIVE_STEPS = 1, GNN_ABSOLUTE_STEPS };
enum { GNN_ALL_NODES = 1, GNN_DESTINATIONS };

typedef struct gnn_temporal_config {
    gnn_train_options options;                 /* with every default of the model spelled out */
    gnn_sampling hops;                         /* only its fan-outs */
    int64_t duration;                          /* in stored units */
    int n_layers, n_snapshots;                 /* of attention */
    int32_t width;                             /* of an embedding */
    int32_t n_node_features, n_event_features; /* that the model reads */
    int32_t learned_width;                     /* of a node's row in the tables, which follows its features */
    int32_t state_width, mail_width, n_mails;  /* 0 without memory */
    bool state_per_query;                      /* the updater runs for each (node, time), not for each node */
    bool forwards_mail;
    int32_t n_negatives[GNN_N_PARTS];
} gnn_temporal_config;

/* `training_end` is the time of the last training event. Also sets the batch size, the learning rate and the decay.
 * Fails with GNN_EUSAGE. */
gnn_status gnn_temporal_configure(const gnn_train_options *options, const gnn_timeline *l, int64_t training_end,
                                  int n_devices, gnn_settings *settings, gnn_temporal_config *out, gnn_error *err);
/* Copies the model's options, and leaves the others. */
void gnn_temporal_record(const gnn_temporal_config *c, gnn_train_options *options);

static inline int32_t gnn_temporal_node_width(const gnn_temporal_config *c)
{
    return c->n_node_features + c->learned_width;
}

/* The width of the rows that the first layer takes; 0 if nodes have no memory, features or learned rows. */
static inline int32_t gnn_temporal_input_width(const gnn_temporal_config *c)
{
    return c->state_width ? c->state_width : gnn_temporal_node_width(c);
}

#endif
