/* Node memory and mailboxes, as rows of a ledger.
 *
 * What is written at a time shows only after it. So when a batch ends inside a run of equal times, the writes of that
 * time are held in a second row of each receiver, and move to its first when it is next used after the run. */
#ifndef GNN_TRAIN_TEMPORAL_STATE_H
#define GNN_TRAIN_TEMPORAL_STATE_H

#include "store/ledger.h"
#include "train/temporal/batch.h"

/* Set the first members, and leave the rest zero. */
typedef struct gnn_state {
    const gnn_temporal_config *config;
    const gnn_event_limits *most;
    const gnn_timeline *timeline;
    gnn_ledger *ledger; /* two rows a node, with room to pin most->n_pins beside the batches' own */

    gnn_buffer receipts, held_nodes, held_rows, owners, mail;
} gnn_state;

size_t gnn_state_row_bytes(const gnn_temporal_config *c);
size_t gnn_state_bytes(const gnn_temporal_config *c, const gnn_event_limits *most);
/* Close it after a failure too. */
gnn_status gnn_state_open(gnn_state *s, gnn_error *err);
void gnn_state_close(gnn_state *s);

/* A pinned batch goes through these in turn. Its shares may be read side by side. */
gnn_status gnn_state_settle(gnn_state *s, const gnn_event_batch *batch, gnn_error *err);
void gnn_state_read(const gnn_state *s, const gnn_event_share *share);
/* updated[r] has share r's updated memory of each end to be written. */
gnn_status gnn_state_write(gnn_state *s, const gnn_event_batch *batch, const float *const *updated, gnn_error *err);

#endif
