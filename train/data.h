/* A store as training sees it: one graph, its features, and three lists of labelled nodes. */
#ifndef GNN_TRAIN_DATA_H
#define GNN_TRAIN_DATA_H

#include "sampler/sampler.h"
#include "train/split.h"

typedef enum gnn_part { GNN_PART_TRAIN, GNN_PART_VALID, GNN_PART_TEST, GNN_N_PARTS } gnn_part;

/* Which rows are held where. Nodes are numbered hot first, so each tier is one range. */
typedef struct gnn_placement {
    int64_t n_device_rows; /* features [0, this) */
    int64_t n_host_rows;   /* the features after those */
    int64_t n_host_edges;  /* adjacency [0, this) */
    bool offsets_on_disk;  /* with the counts of loops; only under the tightest budgets */
} gnn_placement;

typedef struct gnn_data {
    gnn_store *store;
    gnn_reader *reader; /* for the thread that opened it */
    gnn_graph graph;
    const gnn_array *feature_array;
    gnn_table *features;
    gnn_dtype dtype;
    int32_t n_features;
    gnn_label_kind label_kind;
    int32_t n_classes; /* or targets */
    bool labels_are_named;
    size_t row_bytes;
    gnn_split splits[GNN_N_PARTS];
    gnn_placement placement;
    gnn_read_costs costs;
} gnn_data;

/* Reads the schema and the splits, measures the disk, and caches nothing yet. Close `d` after a failure too. Fails with
 * GNN_EINPUT if the store lacks what the task needs. */
gnn_status gnn_data_open(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer,
                         gnn_error *err);
/* The same without labels or splits, which the store need not have. */
gnn_status gnn_data_open_unlabelled(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer,
                                    gnn_error *err);
/* Fills the host's caches. No sampler may be running. */
gnn_status gnn_data_place(gnn_data *d, gnn_placement placement, const gnn_observer *observer, gnn_error *err);
void gnn_data_close(gnn_data *d);

#endif
