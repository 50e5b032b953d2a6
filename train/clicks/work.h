/* train/clicks/ learns click-through rates from a store of examples, each with numbers and a category in every field.
 * The categories' rows are in train/tables/.
 *
 * This header has what such a run holds beside its trainer, and is private to the folder. */
#ifndef GNN_TRAIN_CLICKS_WORK_H
#define GNN_TRAIN_CLICKS_WORK_H

#include "train/arena.h"
#include "train/clicks/model.h"
#include "train/trainer.h"

/* An epoch takes blocks of consecutive examples in a random order, and shuffles each pool of them. So a window of one
 * pool's batches reads few bytes that it does not use. */
enum { GNN_BLOCK_EXAMPLES = 128, GNN_POOL_EXAMPLES = 1 << 17 };

/* An example's arrays. The second may be absent. */
enum { GNN_CLICK_CATEGORIES, GNN_CLICK_NUMBERS, GNN_CLICK_ARRAYS };

typedef struct gnn_click_plan {
    size_t budget_bytes, working_bytes, window_bytes;
    size_t example_bytes;
    bool holds_examples; /* in memory */
    int window;          /* batches whose examples are read together */
    int n_ahead;         /* batches whose rows are pinned, with the step's own */
} gnn_click_plan;

typedef struct gnn_click_work {
    gnn_wide_deep model;
    const gnn_array *arrays[GNN_CLICK_ARRAYS];
    gnn_table *tables[GNN_CLICK_ARRAYS];
    size_t row_bytes[GNN_CLICK_ARRAYS];
    int32_t batch_size; /* the most in any pass */
    gnn_click_plan plan;
    gnn_arena arenas[GNN_MAX_DEVICES];
} gnn_click_work;

typedef struct gnn_click_batch {
    int32_t n;
    gnn_node *examples; /* ascending */
    float *targets;
    char *rows[GNN_CLICK_ARRAYS];
    gnn_lookup *lookup;
} gnn_click_batch;

/* Where a rank's share of n examples starts. */
static inline int32_t gnn_click_share_start(const gnn_trainer *t, int32_t n, int rank)
{
    return (int32_t)((int64_t)n * rank / gnn_devices_ranks(&t->devices));
}

static inline int32_t gnn_click_largest_share(const gnn_trainer *t)
{
    return (int32_t)gnn_ceil_div(((const gnn_click_work *)t->work)->batch_size, gnn_devices_ranks(&t->devices));
}

/* Puts a share of n examples through the model, on the rank's tape. `in` lacks only the tables' rows. */
gnn_var gnn_click_logits(const gnn_trainer *t, int rank, int32_t n, gnn_click_input in, const gnn_key *dropout_key);

/* Fills w->plan and sizes the tables' cache before the labels are read, or fails with GNN_ENOMEM, naming a budget that
 * would do. */
gnn_status gnn_click_plan_make(gnn_trainer *t, gnn_error *err);
json_t *gnn_click_plan_json(const gnn_trainer *t);
/* Allocates what a rank's largest step needs. */
gnn_status gnn_click_reserve(gnn_trainer *t, int rank, gnn_error *err);

size_t gnn_click_pipeline_bytes(const gnn_click_work *w, int window, int n_ahead);
gnn_status gnn_click_make_pipeline(gnn_trainer *t, gnn_error *err);

/* Opens the store, and finds its arrays. */
gnn_status gnn_click_open_examples(gnn_trainer *t, const char *store_path, gnn_error *err);
/* Of a split, before it is read. */
int64_t gnn_click_count(const gnn_trainer *t, gnn_part part);
/* Reads the splits, with each label as one target, and the examples that the plan holds. */
gnn_status gnn_click_load_examples(gnn_trainer *t, gnn_error *err);

#endif
