/* EdgeBank (Poursafaei et al., 2022) with unlimited memory, the baseline that learns nothing: the ordered pair
 * (src, dst) scores 1 if it was an event strictly before the query's time, and otherwise 0. */
#ifndef GNN_TRAIN_TEMPORAL_EDGEBANK_H
#define GNN_TRAIN_TEMPORAL_EDGEBANK_H

#include "train/link_scores.h"
#include "train/temporal/evaluation.h"

/* What scoring a part holds, its scans included, if it keeps at most max_pairs pairs at a time. That must exceed the
 * part's number of negatives. It changes how often the events are scanned, and never a score. */
size_t gnn_edgebank_bytes(const gnn_protocol *p, int part, int64_t max_pairs);
/* Adds the part's events to `scores`, with the protocol's negatives and batches. May fail with GNN_ESTOPPED. */
gnn_status gnn_edgebank_score(const gnn_protocol *p, int part, int64_t max_pairs, gnn_reader *r,
                              const gnn_observer *observer, gnn_link_scores *scores, gnn_error *err);

#endif
