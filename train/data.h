/* A store as training sees it: one graph, the features of each type, and three lists of labelled nodes. */
#ifndef GNN_TRAIN_DATA_H
#define GNN_TRAIN_DATA_H

#include "sampler/sampler.h"
#include "train/split.h"

typedef enum gnn_part { GNN_PART_TRAIN, GNN_PART_VALID, GNN_PART_TEST, GNN_N_PARTS } gnn_part;

/* Which rows are held where. Each type's nodes are numbered hot first, so each tier is one range of them. */
typedef struct gnn_placement {
    int64_t n_device_rows[GNN_MAX_TYPES]; /* features [0, this) */
    int64_t n_host_rows[GNN_MAX_TYPES];   /* the features after those */
    int64_t n_host_edges;                 /* over all relations */
    bool offsets_on_disk;                 /* with the counts of loops; only under the tightest budgets */
    const double *relation_uses;          /* as for gnn_graph_place */
} gnn_placement;

/* One type's. Without any, the array and the table are NULL and the width is 0. */
typedef struct gnn_features {
    const gnn_array *array;
    gnn_table *table;
    gnn_dtype dtype;
    int32_t width;
    size_t row_bytes;
    int64_t first, n_rows; /* its nodes, in the shared numbering */
    bool is_fetched;       /* it has rows, and the reader does not map them */
    bool is_embedded;      /* it has learned rows too, from first_embedding on in their table */
    int64_t first_embedding;
} gnn_features;

typedef struct gnn_data {
    gnn_store *store;
    gnn_reader *reader; /* for the thread that opened it */
    gnn_graph graph;
    int n_types;
    gnn_features features[GNN_MAX_TYPES];
    int type; /* whose labels these are */
    gnn_label_kind label_kind;
    int32_t n_classes; /* or targets */
    bool labels_are_named;
    gnn_split splits[GNN_N_PARTS]; /* in the shared numbering */
    gnn_owners owners;             /* in split mode */
    gnn_placement placement;
    gnn_read_costs costs;
} gnn_data;

/* Reads the schema, measures the disk, and caches nothing yet. Close `d` after a failure too. */
gnn_status gnn_data_open_unlabelled(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer,
                                    gnn_error *err);
/* Reads the splits and labels of the type of this name, or for NULL of the only one that has them. Fails with
 * GNN_EUSAGE if that names no single type, and with GNN_EINPUT if the store lacks what training needs. */
gnn_status gnn_data_read_labels(gnn_data *d, const char *type_name, gnn_error *err);
/* Both of those, for the only labelled type. Fails with GNN_EINPUT if no type has features. */
gnn_status gnn_data_open(gnn_data *d, const char *path, gnn_engine engine, const gnn_observer *observer,
                         gnn_error *err);
/* For the value of --type. Fails with GNN_EUSAGE, listing the store's types. */
gnn_status gnn_data_find_type(const gnn_data *d, const char *name, int *type, gnn_error *err);
/* Likewise for another option's. */
gnn_status gnn_data_find_type_for(const gnn_data *d, const char *option, const char *name, int *type, gnn_error *err);
/* Goes on as if no type had features. */
void gnn_data_forget_features(gnn_data *d);
/* Fills the host's caches. No sampler may be running. */
gnn_status gnn_data_place(gnn_data *d, gnn_placement placement, const gnn_observer *observer, gnn_error *err);
void gnn_data_close(gnn_data *d);

/* What this many rows of each type take; NULL stands for all rows. */
size_t gnn_data_feature_bytes(const gnn_data *d, const int64_t *n_rows);
size_t gnn_data_widest_row(const gnn_data *d);
/* Whether the reader serves any type's rows from the map. */
bool gnn_data_maps_features(const gnn_data *d);

/* How many blocks a typed layer has beside the whole one: none for a plain graph. */
static inline int gnn_data_typed_blocks(const gnn_data *d)
{
    return gnn_graph_is_plain(&d->graph) ? 0 : d->n_types + d->graph.topology.n_relations;
}

#endif
