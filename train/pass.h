/* A pass is a run of batches over one split. Any batch follows from (seed, pass, index) alone, so threads can make them
 * in any order. Training samples afresh at each step; evaluation sees the same samples every time, and is shuffled
 * only so that its batches are alike in size. */
#ifndef GNN_TRAIN_PASS_H
#define GNN_TRAIN_PASS_H

#include "train/data.h"

struct gnn_pass;
struct gnn_sample;

/* Fills a sample for examples [first, first + n) of the pass's order, which are a share of batch `index`. It adds to
 * the request what the sampler must leave out. Any thread may call it, with its own reader. */
typedef gnn_status gnn_pick_fn(const struct gnn_pass *pass, int64_t index, int64_t first, int32_t n, gnn_reader *reader,
                               struct gnn_sample *out, gnn_request *request, gnn_error *err);

typedef struct gnn_pass {
    gnn_part part;
    int64_t n_examples; /* nodes or pairs, of the whole split */
    gnn_pick_fn *pick;
    const void *source; /* what that picks from */
    bool training;
    uint64_t seed;
    int64_t epoch;
    int32_t batch_size;
    int64_t n_batches; /* at most all of them */
    int64_t n_skipped; /* batches of the epoch before the first, which has index 0 */
} gnn_pass;

/* A whole pass over the nodes of a split. */
gnn_pass gnn_pass_over(const gnn_data *d, gnn_part part, uint64_t seed, int64_t epoch, int32_t batch_size);
int32_t gnn_pass_seeds(const gnn_pass *pass, int64_t index);
gnn_key gnn_pass_key(const gnn_pass *pass, gnn_purpose purpose, int64_t index);

#define GNN_MAX_EXTRAS 4

/* A task's own small blocks and arrays, which go to the device with the share. Any of their pointers may be NULL. */
typedef struct gnn_extras {
    gnn_block blocks[GNN_MAX_EXTRAS];
    const void *arrays[GNN_MAX_EXTRAS];
    size_t array_bytes[GNN_MAX_EXTRAS];
} gnn_extras;

/* One batch, or one device's share of it, with its seeds. Start from the zero value, and reuse it. */
typedef struct gnn_sample {
    int32_t n_seeds;
    int64_t n_labels;         /* the split's width of labels for each seed */
    gnn_buffer seeds, labels; /* gnn_node, ascending; as gnn_split_get gives them */
    gnn_batch batch;
    gnn_extras extras; /* borrowed from whatever fills them */
    gnn_buffer own;    /* for the pass that picks it: what its extras and its request borrow */
} gnn_sample;

/* Picks the seeds of one of a batch's n_shares, which differ in size by at most 1 and may be empty; the last is among
 * the largest. Returns what to ask of a sampler for the rest. A pass over nodes needs no reader. */
gnn_status gnn_pass_request(const gnn_pass *pass, int64_t index, int share, int n_shares, gnn_reader *reader,
                            gnn_sample *out, gnn_request *request, gnn_error *err);
void gnn_sample_free(gnn_sample *sample);

#endif
