/* What a row of results means, and its bytes in a file. docs/predict.md describes the formats. */
#ifndef GNN_TRAIN_PREDICT_COLUMNS_H
#define GNN_TRAIN_PREDICT_COLUMNS_H

#include "train/predict/outfile.h"
#include "train/predict/predict.h"
#include "train/predict/roster.h"
#include "train/predict/saved.h"

typedef enum gnn_row_format { GNN_FORMAT_CSV, GNN_FORMAT_NPY, GNN_FORMAT_IDS } gnn_row_format;

/* What names a row. Parts that it lacks are NULL. */
typedef struct gnn_row_key {
    const char *ids[GNN_MAX_ENDS], *time;
} gnn_row_key;

typedef struct gnn_columns {
    const gnn_saved *saved;
    const char *key_names;
    bool is_score;    /* The one result is a pair's, or an example's. */
    int32_t width;    /* of the results */
    bool raw;         /* They are written as they are. */
    bool named;       /* by the labels */
    int32_t n_ranked; /* labels that a CSV row lists, best first */
    bool lists_all;   /* It then has a column for each. */
    const char *prefix;
    size_t name_bytes; /* the most, as a field */
} gnn_columns;

/* Fails with GNN_EUSAGE. */
gnn_status gnn_columns_choose(gnn_columns *c, const gnn_saved *saved, const gnn_predict_options *o, int32_t hidden,
                              gnn_row_format format, gnn_error *err);
gnn_status gnn_columns_write_header(const gnn_columns *c, gnn_row_format format, int64_t n_rows, gnn_outfile *f,
                                    gnn_error *err);

/* The most that a row takes whose key has this many bytes in all. */
size_t gnn_columns_row_bytes(const gnn_columns *c, gnn_row_format format, size_t key_bytes);
/* Returns the end of the row. `scratch` has room for 2 * width words. */
char *gnn_columns_put_row(const gnn_columns *c, gnn_row_format format, const gnn_row_key *key, const float *results,
                          void *scratch, char *to);

#endif
