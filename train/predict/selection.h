/* The nodes to predict, numbered within the data's type, and the order of their rows. */
#ifndef GNN_TRAIN_PREDICT_SELECTION_H
#define GNN_TRAIN_PREDICT_SELECTION_H

#include "sampler/node_set.h"
#include "train/data.h"
#include "train/predict/roster.h"

/* Start from the zero value, and free it after a failure too. */
typedef struct gnn_selection {
    gnn_node_set set; /* with n_nodes, unused where results belong to rows, not to nodes */
    int64_t n_nodes, n_rows;
    gnn_roster roster; /* the rows, or none for the set by ascending id */
} gnn_selection;

/* `name` is a split's, or NULL for all nodes. */
gnn_status gnn_select_split(gnn_selection *s, const gnn_data *d, const char *name, gnn_error *err);

/* For a request of nodes. */
gnn_status gnn_select_listed(gnn_selection *s, const gnn_data *d, const gnn_roster_request *request, gnn_error *err);
void gnn_selection_free(gnn_selection *s);

int64_t gnn_count_members(const gnn_node_set *set);
/* Lists a set in ascending order, after which it gives ranks. Fails with GNN_ERANGE if those would pass 31 bits. */
gnn_status gnn_list_members(gnn_node_set *set, gnn_buffer *nodes, int64_t *n, gnn_error *err);

#endif
