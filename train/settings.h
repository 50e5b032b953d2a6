/* The options, checked and with every default filled in that does not depend on the store. */
#ifndef GNN_TRAIN_SETTINGS_H
#define GNN_TRAIN_SETTINGS_H

#include "sampler/sampler.h"
#include "train/models/model.h"
#include "train/train.h"

typedef struct gnn_settings {
    gnn_model_config model; /* without n_inputs and n_outputs */
    gnn_sampling sampling;
    int32_t batch_size;
    double learning_rate;
    double weight_decay; /* set once the store is open */
    uint64_t seed;
    int n_threads;
    const char *device;
    gnn_engine engine;
} gnn_settings;

/* Both fail with GNN_EUSAGE. */
gnn_status gnn_parse_fanout(const char *flag, const char *text, gnn_sampling *how, gnn_error *err);
gnn_status gnn_settings_resolve(const gnn_train_options *options, gnn_settings *out, gnn_error *err);
/* Spells out the defaults that were taken, so that the options mean the same to any later version. */
void gnn_settings_record(const gnn_settings *s, gnn_train_options *options);

#endif
