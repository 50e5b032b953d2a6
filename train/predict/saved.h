/* A trained model, as one file of its run records it. */
#ifndef GNN_TRAIN_PREDICT_SAVED_H
#define GNN_TRAIN_PREDICT_SAVED_H

#include "train/clicks/model.h"
#include "train/link_scorer.h"
#include "train/predict/predict.h"
#include "train/trainer.h"

typedef struct gnn_saved {
    gnn_weights_file file;
    gnn_label_kind kind;
    bool is_temporal;         /* its rows have times */
    bool scores_pairs;        /* with one logit each, as if of one label */
    bool scores_clicks;       /* likewise */
    bool labels_destinations; /* its classes are of the second of two types */
    int32_t n_features, n_outputs;
    const json_t *schema;        /* as gnn_node_schema_json gives it, or NULL for a plain graph */
    const json_t *names;         /* n_outputs texts, or NULL */
    const json_t *shift, *scale; /* n_outputs numbers each, for regression */

    /* Of a static run that scores pairs. Its n_outputs is an embedding's width. */
    gnn_link_scorer scorer; /* undeclared */
    const char *end_types[2];
} gnn_saved;

static inline bool gnn_saved_is_static_links(const gnn_saved *s)
{
    return s->scores_pairs && !s->is_temporal;
}

/* The version of its learned rows, or NULL. */
static inline json_t *gnn_saved_tables(const gnn_saved *s)
{
    return json_object_get(s->file.about, GNN_TABLES_NAME);
}

/* Opens the run's best weights, or with `last` its latest checkpoint. Close `s` after a failure too. */
gnn_status gnn_saved_open(gnn_saved *s, const char *run_folder, bool last, gnn_error *err);
void gnn_saved_close(gnn_saved *s);

/* Fails with GNN_EUSAGE if an option does not apply to this kind of run. */
gnn_status gnn_saved_check_options(const gnn_saved *s, const gnn_predict_options *o, gnn_error *err);

/* The store that it was trained on, which must be there and unchanged. */
gnn_status gnn_saved_store(const gnn_saved *s, const char **path, gnn_error *err);
/* Fails with GNN_EINPUT unless the store has the types, widths and relations of a typed run, in the same order. */
gnn_status gnn_saved_check_schema(const gnn_saved *s, const char *store_path, gnn_error *err);
/* For a trainer whose parameters are placed. Of a classifier over time, it loads the temporal model. */
gnn_status gnn_saved_load(const gnn_saved *s, gnn_trainer *t, gnn_error *err);
/* The part of that for tables, if they are open. */
gnn_status gnn_saved_load_tables(const gnn_saved *s, gnn_tables *tables, gnn_error *err);

#endif
