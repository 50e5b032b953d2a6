/* A temporal model: memory is updated from its mails, turned into embeddings, and those are scored in pairs.
 * docs/temporal.md gives the formulas. */
#ifndef GNN_TRAIN_TEMPORAL_MODEL_H
#define GNN_TRAIN_TEMPORAL_MODEL_H

#include "nn/layers.h"
#include "train/tables/step.h"
#include "train/temporal/config.h"

/* A device's share of a batch, in its memory. A query is a node at a time, and equal ones are merged. Roots are the
 * queries to embed. Inputs are what the first layer reads: nodes, or queries if state is per query.
 *
 * A pick is a block with one edge for each dst, so that a mean over it gathers rows. */
typedef struct gnn_event_input {
    gnn_tensor node_features, state, mails; /* a row for each node; for mails, n_mails rows */
    gnn_tensor event_features;
    gnn_block node_picks;    /* each input's node, if state is per query */
    gnn_tensor ages;         /* (n_inputs * n_mails, 1): what the updater encodes */
    gnn_event_edges mailbox; /* each input's mails, for the transformer */
    gnn_block end_picks;     /* the inputs at the src and dst of each event to be written */

    /* By snapshot, then layer. A layer's src are the dst of the one before, or the inputs. */
    gnn_event_edges edges[GNN_MAX_ATTENTIONS];
    gnn_block self_picks[GNN_MAX_ATTENTIONS]; /* the distinct src that are the dst themselves */
    gnn_block dst_selves[GNN_MAX_ATTENTIONS]; /* in a first layer, each dst among those; row 0 if there are no inputs */
    gnn_block root_picks;                     /* each root's input, without attention */
    gnn_tensor idleness;                      /* (n_roots, 1): JODIE's share of all time since a root's last event */
    gnn_tensor zero, ones;                    /* (1, 1) and (1, width) */

    gnn_block src_picks, dst_picks; /* each pair's roots; only the first if embeddings are wanted */
    const float *targets;           /* of the pairs, in training */
} gnn_event_input;

/* An affine map of two parts side by side. Any member may be NULL. */
typedef struct gnn_affine {
    const gnn_param *weight, *second_weight, *bias;
} gnn_affine;

typedef struct gnn_time_code {
    const gnn_param *frequency, *phase; /* NULL for a width of 0 */
} gnn_time_code;

typedef struct gnn_attention {
    gnn_time_code time;
    gnn_affine query, out, norm;
    const gnn_param *key, *value; /* whose last column is the bias */
    int32_t heads;
} gnn_attention;

typedef struct gnn_temporal_model {
    const gnn_temporal_config *config;
    gnn_time_code time;     /* the updater's */
    gnn_affine mail, state; /* of a GRU or RNN */
    gnn_attention transformer;
    gnn_affine features;
    gnn_attention attentions[GNN_MAX_ATTENTIONS];
    gnn_affine norm, projection;
    gnn_affine combiner_input, combiner_state;
    gnn_affine src, dst, out;
} gnn_temporal_model;

/* Borrows the config. */
void gnn_temporal_declare(gnn_temporal_model *m, const gnn_temporal_config *config, gnn_params *params);

/* One step's forward pass. `dropout_key` is NULL in evaluation. */
typedef struct gnn_temporal_step {
    const gnn_temporal_model *model;
    gnn_tape *tape;
    const gnn_event_input *input;
    const gnn_key *dropout_key;
    const gnn_tables *tables; /* If there are any, the stage has a row for each of the input's nodes. */
    const gnn_table_stage *stage;
} gnn_temporal_step;

/* The inputs' updated memory, for a model that has any. */
gnn_var gnn_temporal_update(const gnn_temporal_step *s);
/* The roots' embeddings, from that memory or from none. */
gnn_var gnn_temporal_embed(const gnn_temporal_step *s, gnn_var state);
/* A logit for each pair. */
gnn_var gnn_temporal_score(const gnn_temporal_step *s, gnn_var embeddings);

static inline gnn_var gnn_pick(gnn_tape *t, const gnn_block *picks, gnn_var x)
{
    return gnn_neighbor_mean(t, picks, x);
}

#endif
