/* Passes over pairs. A sample's seeds are the distinct ends of its pairs, and its labels a float for each pair: 1 for
 * an edge, which its negatives follow unless they are shared, and 0 for a negative.
 *
 * Training shuffles the positions of the CSR. Where a pair is stored both ways, a batch takes twice as many, and a coin
 * for the pair and the epoch says which way counts. So an epoch has each pair exactly once, and batches vary a little
 * in size. Loops are skipped. */
#ifndef GNN_TRAIN_LINK_PASS_H
#define GNN_TRAIN_LINK_PASS_H

#include "train/link_edges.h"
#include "train/pass.h"

/* In a sample's extras, blocks 0 and 1 take the rows of each pair's src and dst from its type's seeds, as a mean over
 * one edge. Array 0 has `width` ones. */
typedef struct gnn_link_source {
    gnn_links links;
    gnn_held_out held_out[GNN_N_PARTS]; /* none for training */
    int32_t width;
    int32_t n_negatives; /* of a training edge */
    bool is_binary;      /* those keep neither end */
    bool checks_negatives, keeps_targets;
} gnn_link_source;

/* Borrows the source. An evaluation's batches have about as many pairs as those of training. */
gnn_pass gnn_link_pass_over(const gnn_link_source *s, gnn_part part, uint64_t seed, int64_t epoch, int32_t batch_size);
/* About the most edges of a training batch. */
int32_t gnn_link_batch_edges(const gnn_link_source *s, int32_t batch_size);
/* About the most pairs in one of n_shares of a batch, and the most that its sample holds for them. */
int32_t gnn_link_share_pairs(const gnn_pass *pass, int n_shares);
size_t gnn_link_share_bytes(const gnn_pass *pass, int n_shares);

#endif
