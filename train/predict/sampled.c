/* Sampled inference is the trainer's own evaluation, with the selection as its test split. */
#include "train/predict/job.h"

static gnn_status keep(void *context, const gnn_sample *sample, const float *outputs, gnn_error *err)
{
    gnn_prediction *p = context;
    for (int32_t i = 0, rank; i < sample->n_seeds; i++) {
        gnn_node_set_rank(&p->selection.set, (const gnn_node *)sample->seeds.data + i, 1, &rank);
        ((int32_t *)p->places.data)[rank] = p->n_placed++;
    }
    return gnn_sheet_append(p->results, outputs, (int64_t)sample->n_seeds * p->columns.width, err);
}

gnn_status gnn_predict_sampled(gnn_prediction *p, gnn_error *err)
{
    gnn_trainer *t = p->trainer;
    p->inference.sink = keep;
    p->inference.context = p;
    /* With no neighbours in the last layer, the one before it computes the seeds alone, and from the same draws. */
    if (gnn_model_skips_last_layer(&t->model)) t->settings.sampling.fanout[0] = 0;
    gnn_split *seeds = &t->data.splits[GNN_PART_TEST];
    gnn_status rc = gnn_list_members(&p->selection.set, &seeds->nodes, &seeds->n, err);
    if (!rc) rc = gnn_buffer_alloc(&p->places, (size_t)seeds->n, sizeof(int32_t), err);
    if (!rc) memset(p->places.data, 0, p->places.capacity); /* The plan goes by the memory that is resident. */
    if (!rc) rc = gnn_prediction_sheet(p, seeds->n, p->columns.width, 0, &p->results, err);
    if (!rc) rc = gnn_trainer_prepare(t, err);
    if (!rc) rc = gnn_saved_load(&p->saved, t, err);
    if (rc) return rc;
    gnn_prediction_announce(p, "sampled");
    gnn_pass pass = gnn_pass_over(&t->data, GNN_PART_TEST, t->settings.seed, 0, t->settings.batch_size);
    return gnn_trainer_run(t, &pass, "predicting", &(gnn_pass_result){0}, err);
}
