/* An objective is what a static graph is trained for: the labels of its nodes, or its links. The static workload owns
 * the model, the plan, the caches and the pipeline, and asks its objective for the seeds, the loss and the scores. */
#ifndef GNN_TRAIN_OBJECTIVE_H
#define GNN_TRAIN_OBJECTIVE_H

#include "train/demand.h"
#include "train/workload.h"

typedef struct gnn_objective {
    /* Refuses the options that do not apply, and fills in the defaults that are its own. */
    gnn_status (*settle)(gnn_train_options *options, gnn_error *err);
    /* Opens t->data, and sets t->traits, the weight decay, and t->task.n_outputs to the width of the model's output. */
    gnn_status (*open)(struct gnn_trainer *t, const char *store_path, gnn_error *err);
    /* Adds parameters after the model's. May be NULL. */
    void (*declare)(struct gnn_trainer *t, gnn_params *params);
    /* For the plan: completes the counts of the largest share, and sets the bytes of its outputs, its targets and the
     * scores. */
    void (*size)(const struct gnn_trainer *t, gnn_demand *d);
    /* Once the plan fits: allocates what `size` counted. */
    gnn_status (*place)(struct gnn_trainer *t, gnn_error *err);
    void (*close)(struct gnn_trainer *t);

    /* A share's part of what its batch's summed loss is divided by. */
    double (*weigh)(const struct gnn_trainer *t, const gnn_sample *sample);
    /* From the model's rows for a share's seeds of each type to what an evaluation records. May be NULL for the rows
     * of the data's type. */
    gnn_var (*head)(const struct gnn_trainer *t, gnn_tape *tape, const gnn_var *rows, const gnn_input *input);
    /* From that to the share's part of the mean loss. The plan rehearses both, on an input that has only counts. */
    gnn_var (*loss)(const struct gnn_trainer *t, int rank, gnn_tape *tape, gnn_var outputs, const gnn_input *input,
                    double batch_weight);
    /* Scores a share of an evaluation. Returns false if an output is not finite. */
    bool (*score)(struct gnn_trainer *t, const gnn_sample *sample, const float *outputs);

    /* As in gnn_workload. The pass says how its seeds are picked. */
    gnn_pass (*pass_over)(const struct gnn_trainer *t, gnn_part part, int64_t epoch);
    gnn_status (*begin)(struct gnn_trainer *t, gnn_error *err);
    gnn_status (*conclude)(struct gnn_trainer *t, struct gnn_pass_result *result, gnn_error *err);
    json_t *(*score_json)(const struct gnn_trainer *t, const struct gnn_pass_result *result);
    void (*record_options)(const struct gnn_trainer *t, gnn_train_options *options);
    /* These add to what the workload says of the graph, the model and the plan. */
    void (*describe_run)(const struct gnn_trainer *t, json_t *about);
    void (*describe_start)(const struct gnn_trainer *t, json_t *event);
    void (*describe_result)(const struct gnn_trainer *t, const struct gnn_pass_result *test, json_t *summary);
} gnn_objective;

/* The model and the objective's head. `dropout_key` is the step's, or NULL for evaluation. */
gnn_var gnn_static_outputs(const struct gnn_trainer *t, gnn_tape *tape, const gnn_input *input,
                           const gnn_key *dropout_key);

extern const gnn_objective gnn_node_objective, gnn_link_objective;

#endif
