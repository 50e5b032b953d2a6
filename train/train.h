/* train/ joins the store, the sampler and the network:
 *
 *     data -> pipeline (sample, read) -> feed (to the device) -> model and task (on the tape) -> loop -> run folder
 *
 * settings.c settles what to do, plan.c and gpu_plan.c divide the memory, trainer.c opens the parts and steps.c runs
 * them on every device. This header is the way in. */
#ifndef GNN_TRAIN_TRAIN_H
#define GNN_TRAIN_TRAIN_H

#include "base/options.h"
#include "base/progress.h"

enum { GNN_LR_AUTO, GNN_LR_CONSTANT, GNN_LR_STEP, GNN_LR_PLATEAU };
enum { GNN_TASK_AUTO, GNN_TASK_NODE, GNN_TASK_LINK, GNN_TASK_CTR };
enum { GNN_NEGATIVES_BINARY = 3, GNN_NEGATIVES_TRIPLET }; /* after the temporal models' two */
enum { GNN_SCORER_DOT = 1, GNN_SCORER_MLP };
enum { GNN_OPTIMIZER_ADAM = 1, GNN_OPTIMIZER_ADAGRAD };
enum { GNN_PARALLEL_AUTO, GNN_PARALLEL_DATA, GNN_PARALLEL_SPLIT };
enum { GNN_AUTO, GNN_ON, GNN_OFF };

/* The parts of a temporal model. Each choice is 0 for the preset's. */
typedef struct gnn_temporal_options {
    int strategy, prop_time, encoder, updater, state_time, deliver, mail, add_features, frequency_steps;
    int64_t snapshots, state_dim, state_heads, mailbox, chunks;
    gnn_whole time_dim, state_time_dim;
    gnn_real duration;
} gnn_temporal_options;

/* The zero value of a field is its default. gnn_train_option_table describes each. */
typedef struct gnn_train_options {
    const char *out, *init, *scratch, *model, *fanout, *eval_fanout, *metric, *class_weights, *devices;
    /* Positions among the table's choices. */
    int task, activation, self_loops, lr_schedule, io, parallel, collective, sampler, precision;
    int64_t hidden, heads, batch_size, epochs, max_steps, patience, lr_every, eval_every, threads, log_every;
    gnn_whole seed;
    gnn_real dropout, input_dropout, attention_dropout, lr, lr_factor, weight_decay, clip;
    gnn_real target, time_limit, checkpoint_every;
    gnn_size memory, host_cache, gpu_cache;
    bool normalize, layer_norm, residual, no_eval, force, resume;
    int head, input_layer, norm, share_weights;
    const char *relation_fanout;
    int sampling;
    int64_t labor_batches;
    const char *from;
    const char *type;
    int negatives;
    int64_t eval_negatives, device_batch_size;
    const char *relation;
    int scorer;
    int64_t train_negatives;
    bool check_negatives, keep_targets, ignore_times;
    int optimizer, embedding_optimizer;
    gnn_whole embedding_dim;
    const char *embedding_types;
    gnn_real embedding_lr, embedding_l2;
    bool no_features, full_graph;
    const char *partition;
    gnn_temporal_options temporal;
    const struct gnn_weights_file *resumed; /* no option: gnn_train sets it to the checkpoint that it goes on from */
    struct gnn_world *world;                /* no option: the processes that train together, or NULL */
} gnn_train_options;

extern const gnn_option gnn_train_option_table[];

/* Trains on a store, reports "start", "step", "valid" and "epoch" events, writes the run folder and fills `summary`. If
 * the observer stops it, it saves a checkpoint first. */
gnn_status gnn_train(const char *store_path, const gnn_train_options *options, const gnn_observer *observer,
                     json_t *summary, gnn_error *err);

#endif
