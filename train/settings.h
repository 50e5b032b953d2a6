/* The options, checked and with every default filled in that does not depend on the store. */
#ifndef GNN_TRAIN_SETTINGS_H
#define GNN_TRAIN_SETTINGS_H

#include "sampler/fanout.h"
#include "sampler/sampler.h"
#include "train/models/model.h"
#include "train/tables/tables.h"
#include "train/train.h"

#define GNN_MODEL_NAMES "sage|gcn|gat|rsage|rgat|hgt|tgn|jodie|apan|tgat|dysat|wide-deep"

#define GNN_SAMPLING_OPTIONS " full-graph relation-fanout sampling labor-batches "
#define GNN_TABLE_OPTIONS " embedding-dim embedding-optimizer embedding-lr embedding-l2 "
#define GNN_NODE_EMBEDDING_OPTIONS " embedding-types no-features "
#define GNN_TEMPORAL_OPTIONS                                                                                           \
    " strategy prop-time snapshots duration encoder time-dim updater state-dim state-time-dim state-time state-heads " \
    "mailbox deliver mail add-features frequency-steps chunks "
#define GNN_RELATIONAL_OPTIONS " input-layer norm head share-weights "

typedef struct gnn_settings {
    gnn_model_config model; /* without n_inputs and n_outputs */
    gnn_sampling sampling;
    int32_t batch_size;
    bool is_adagrad;
    double learning_rate;
    double weight_decay; /* set once the store is open */
    uint64_t seed;
    int n_threads;
    const char *device;
    gnn_engine engine;
} gnn_settings;

/* These fail with GNN_EUSAGE. The common settings are those of the machine, and the seed; the last adds a node task's.
 */
gnn_status gnn_settings_resolve_common(const gnn_train_options *options, gnn_settings *out, gnn_error *err);
gnn_status gnn_settings_resolve(const gnn_train_options *options, gnn_settings *out, gnn_error *err);
/* Adds GNN_SAMPLING_OPTIONS to fan-outs that have been read, and readies the graph for them. */
gnn_status gnn_settings_fit_sampling(const gnn_train_options *options, gnn_graph *graph, gnn_reader *reader,
                                     gnn_sampling *how, const gnn_observer *observer, gnn_error *err);
/* Takes what the options say of the optimizer over `spec`, which has the workload's defaults. */
gnn_status gnn_settings_declare_tables(const gnn_train_options *options, gnn_tables_spec spec, gnn_tables *out,
                                       gnn_error *err);
int32_t gnn_settings_batch_size(const gnn_train_options *options, int n_devices, int32_t fallback);

#define GNN_STATIC_LINK_OPTIONS " relation scorer train-negatives check-negatives keep-targets ignore-times "
#define GNN_LINK_OPTIONS GNN_STATIC_LINK_OPTIONS "negatives eval-negatives "

/* A list has a space before and after each name. The second fails with GNN_EUSAGE if one on it was given; its
 * `model` is NULL for the classifier of --from. */
bool gnn_option_is_among(const char *name, const char *list);
gnn_status gnn_refuse_among(const gnn_option *table, const void *options, const char *list, const char *model,
                            gnn_error *err);
static inline gnn_status gnn_refuse_options(const gnn_train_options *options, const char *list, const char *model,
                                            gnn_error *err)
{
    return gnn_refuse_among(gnn_train_option_table, options, list, model, err);
}

/* These spell out the defaults that were taken: a node task's, and those of the batch, the optimizer and the seed. */
void gnn_settings_record(const gnn_settings *s, gnn_train_options *options);
void gnn_settings_record_common(const gnn_settings *s, gnn_train_options *options);
void gnn_settings_record_tables(const gnn_tables *t, gnn_train_options *options);

#endif
