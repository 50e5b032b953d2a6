/* What a run that predicts a static graph's links records, for gnn-predict. */
#ifndef GNN_TRAIN_LINK_OBJECTIVE_H
#define GNN_TRAIN_LINK_OBJECTIVE_H

/* The `kind` of its `task`, which also has `outputs` (the embeddings' width), `relation`, its types `src` and `dst`,
 * `scorer` and `symmetric`. */
#define GNN_LINKS_TASK "links"

#endif
