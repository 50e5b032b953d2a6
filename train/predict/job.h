/* Private to train/predict/: what one prediction holds, and its steps. */
#ifndef GNN_TRAIN_PREDICT_JOB_H
#define GNN_TRAIN_PREDICT_JOB_H

#include "train/predict/columns.h"
#include "train/predict/head.h"
#include "train/predict/selection.h"

typedef struct gnn_prediction {
    const gnn_observer *observer;
    gnn_saved saved;
    gnn_train_options options; /* the run's, on this machine */
    gnn_inference inference;
    gnn_trainer *trainer; /* It is closed before the export, and leaves its store and reader. */
    gnn_store *store;
    gnn_reader *reader;
    size_t budget_bytes;
    int n_threads;
    gnn_selection selection;
    gnn_columns columns;
    gnn_head *head; /* if temporal embeddings are to be classified */

    gnn_sheet *results;
    gnn_buffer places; /* int32_t: where the results of each node of the set are, by rank, or without a set those of
                          each row; empty if that is its rank */
    int32_t n_placed;
    bool scratch_checked;
} gnn_prediction;

/* What the budget leaves beside the resident memory, the kernel's page tables and this much slack. May be negative. */
int64_t gnn_prediction_room(const gnn_prediction *p, size_t slack_bytes);
/* A sheet in the scratch folder. Tells the observer, once, if that folder's files take memory. */
gnn_status gnn_prediction_sheet(gnn_prediction *p, int64_t n_rows, int32_t width, size_t memory_bytes, gnn_sheet **out,
                                gnn_error *err);
/* Tells the observer that the plan fits and the work begins. */
void gnn_prediction_announce(const gnn_prediction *p, const char *mode);

/* For the file of --nodes or --pairs, once the model is open: of the first type, and without times. */
gnn_roster_request gnn_prediction_request(const gnn_prediction *p, const gnn_predict_options *o);
/* Of a static run: the nodes of the data's type that --nodes or --split chooses. */
gnn_status gnn_prediction_select(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);

/* For a temporal run: settles the options, and once the model is open checks the store and reads the rows. */
gnn_status gnn_temporal_settle(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);
gnn_status gnn_temporal_select(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);
/* The type of --type, or the run's default. */
gnn_status gnn_temporal_choose_type(const gnn_prediction *p, const gnn_predict_options *o, int *type, gnn_error *err);

/* For a run on clicks: settles the options, and opens the trainer on its store or on --rows. */
gnn_status gnn_clicks_settle(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);
gnn_status gnn_clicks_open_model(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);

/* Opens the trainer as far as its model. The other gives its memory away, and keeps its store and reader. */
gnn_status gnn_prediction_open_model(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);
void gnn_prediction_retire(gnn_prediction *p);

/* Whether sampled prediction of the selection fits the budget. The model must be opened anew after it. */
gnn_status gnn_sampled_check(gnn_prediction *p, gnn_error *err);

/* These fill `results`, given a trainer whose model is open. */
gnn_status gnn_predict_sampled(gnn_prediction *p, gnn_error *err);
gnn_status gnn_predict_exact(gnn_prediction *p, gnn_error *err);
gnn_status gnn_predict_nodes(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err); /* by either of those */
gnn_status gnn_predict_temporal(gnn_prediction *p, gnn_error *err);
/* For --pairs or --top with a static run. It reads the rows too, and retires the trainer. */
gnn_status gnn_predict_links(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);
/* For --table. It selects the rows too. */
gnn_status gnn_predict_table(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err);

/* Appends the first layer's input for these ascending nodes of a plain graph: any features, then the learned row. It
 * opens and closes the tables, and holds the least bytes and up to `spare_bytes` more. */
size_t gnn_learned_least_bytes(const gnn_tables *tables);
gnn_status gnn_learned_inputs(gnn_prediction *p, const gnn_node *nodes, int64_t n, size_t spare_bytes, gnn_sheet *out,
                              gnn_error *err);

/* Writes each selected row to every file, in that file's format. */
gnn_status gnn_export(gnn_prediction *p, gnn_outfile *files, const gnn_row_format *formats, int n_files,
                      gnn_error *err);

#endif
