/* Wide & Deep. An example's logit is the sum of its categories' wide weights, plus a perceptron of two hidden layers
 * over their deep rows and its numbers. docs/clicks.md has the maths. */
#ifndef GNN_TRAIN_CLICKS_MODEL_H
#define GNN_TRAIN_CLICKS_MODEL_H

#include <inttypes.h>

#include "nn/layers.h"
#include "store/clicks.h"

#define GNN_CLICKS_TASK "clicks" /* the kind of task that its runs record */

/* A run records under this key what ties its tables' rows to a store's categories. */
#define GNN_CATEGORIES_KEY "categories_fingerprint"
static inline json_t *gnn_categories_json(const gnn_store *store)
{
    return json_sprintf("%016" PRIx64, gnn_clicks_fingerprint(store));
}

enum { GNN_DEEP_TABLE, GNN_WIDE_TABLE };
enum { GNN_DEEP_LAYERS = 3 };

/* Set the first members, and declare the rest. */
typedef struct gnn_wide_deep {
    int32_t n_fields, n_numbers, embedding_width, hidden;
    gnn_activation activation;
    double dropout;

    const gnn_param *weights[GNN_DEEP_LAYERS], *biases[GNN_DEEP_LAYERS];
    const gnn_param *number_weights; /* the first layer's other columns; NULL without numbers */
} gnn_wide_deep;

typedef struct gnn_click_input {
    gnn_var deep, wide;       /* (n, n_fields * embedding_width) and (n, n_fields) */
    gnn_tensor numbers, ones; /* (n, n_numbers) and (1, n_fields) */
    const gnn_node *examples; /* which key the dropout */
} gnn_click_input;

void gnn_wide_deep_declare(gnn_wide_deep *m, gnn_params *params);
/* Returns (n, 1) logits. The key is NULL in evaluation. */
gnn_var gnn_wide_deep_forward(const gnn_wide_deep *m, gnn_tape *t, const gnn_click_input *in,
                              const gnn_key *dropout_key);

#endif
