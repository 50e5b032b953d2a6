/* The nodes to predict, and the order of their rows. */
#ifndef GNN_TRAIN_PREDICT_SELECTION_H
#define GNN_TRAIN_PREDICT_SELECTION_H

#include "sampler/node_set.h"
#include "train/data.h"

/* Start from the zero value, and free it after a failure too. */
typedef struct gnn_selection {
    gnn_node_set set;
    int64_t n_nodes, n_rows;
    gnn_node *order; /* each row's node, or NULL for the set by ascending id */
} gnn_selection;

/* `name` is a split's, or NULL for all nodes. */
gnn_status gnn_select_split(gnn_selection *s, const gnn_data *d, const char *name, gnn_error *err);

/* In the order of --header. */
typedef enum gnn_id_header { GNN_ID_HEADER_AUTO, GNN_ID_HEADER_YES, GNN_ID_HEADER_NO } gnn_id_header;

typedef struct gnn_id_file {
    const char *path, *scratch;
    gnn_id_header header;
} gnn_id_file;

/* Fails with GNN_EINPUT at the first id that the store lacks. */
gnn_status gnn_select_listed(gnn_selection *s, const gnn_data *d, const gnn_id_file *file, const gnn_observer *observer,
                             gnn_error *err);
void gnn_selection_free(gnn_selection *s);

int64_t gnn_count_members(const gnn_node_set *set);
/* Lists a set in ascending order, after which it gives ranks. Fails with GNN_ERANGE if those would pass 31 bits. */
gnn_status gnn_list_members(gnn_node_set *set, gnn_buffer *nodes, int64_t *n, gnn_error *err);

#endif
