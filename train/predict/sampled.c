/* Sampled inference is the trainer's own evaluation, with the selection as its test split. */
#include "base/budget.h"
#include "train/predict/job.h"

static gnn_node first_node(const gnn_prediction *p)
{
    const gnn_data *d = &p->trainer->data;
    return (gnn_node)d->features[d->type].first;
}

/* With no neighbours in the last layer, the one before it computes the seeds alone, and from the same draws. */
static void empty_first_hop(gnn_sampling *how)
{
    how->fanout[0] = 0;
    for (size_t r = 0; r < GNN_COUNT_OF(how->of_relation); r++) how->of_relation[r].fanout[0] = 0;
}

static gnn_status keep(void *context, const gnn_sample *sample, const float *outputs, gnn_error *err)
{
    gnn_prediction *p = context;
    for (int32_t i = 0, rank; i < sample->n_seeds; i++) {
        gnn_node node = ((const gnn_node *)sample->seeds.data)[i] - first_node(p);
        gnn_node_set_rank(&p->selection.set, &node, 1, &rank);
        ((int32_t *)p->places.data)[rank] = p->n_placed++;
    }
    return gnn_sheet_append(p->results, outputs, (int64_t)sample->n_seeds * p->columns.width, err);
}

static gnn_status list_seeds(gnn_prediction *p, gnn_error *err)
{
    gnn_split *seeds = &p->trainer->data.splits[GNN_PART_TEST];
    gnn_status rc = gnn_list_members(&p->selection.set, &seeds->nodes, &seeds->n, err);
    for (int64_t i = 0; i < seeds->n && !rc; i++) ((gnn_node *)seeds->nodes.data)[i] += first_node(p);
    return rc;
}

gnn_status gnn_sampled_check(gnn_prediction *p, gnn_error *err)
{
    gnn_status rc = list_seeds(p, err);
    p->inference.resident_bytes = gnn_rss_bytes();
    return rc ? rc : gnn_plan_make(p->trainer, &p->trainer->plan, err);
}

gnn_status gnn_predict_sampled(gnn_prediction *p, gnn_error *err)
{
    gnn_trainer *t = p->trainer;
    p->inference.sink = keep;
    p->inference.context = p;
    if (gnn_model_skips_last_layer(&t->model)) empty_first_hop(&t->settings.sampling);
    const gnn_split *seeds = &t->data.splits[GNN_PART_TEST];
    gnn_status rc = list_seeds(p, err);
    if (!rc) rc = gnn_buffer_alloc(&p->places, (size_t)seeds->n, sizeof(int32_t), err);
    if (!rc) memset(p->places.data, 0, p->places.capacity); /* The plan goes by the memory that is resident. */
    if (!rc) rc = gnn_prediction_sheet(p, seeds->n, p->columns.width, 0, &p->results, err);
    if (!rc) rc = gnn_trainer_prepare(t, err);
    if (!rc) rc = gnn_saved_load(&p->saved, t, err);
    if (rc) return rc;
    gnn_prediction_announce(p, p->saved.scores_clicks ? GNN_CLICKS_TASK : "sampled");
    gnn_pass pass = gnn_pass_over(&t->data, GNN_PART_TEST, t->settings.seed, 0, t->settings.batch_size);
    return gnn_trainer_run(t, &pass, "predicting", &(gnn_pass_result){0}, err);
}
