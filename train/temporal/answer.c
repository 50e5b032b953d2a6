#include "train/temporal/work.h"

enum { PASS_LEGS = 2048 };

const gnn_timeline *gnn_temporal_timeline(const gnn_trainer *t)
{
    return &((const gnn_temporal_work *)t->work)->timeline;
}

const gnn_temporal_config *gnn_temporal_config_of(const gnn_trainer *t)
{
    return &((const gnn_temporal_work *)t->work)->config;
}

/* The next step: it scores the questions from `first` on that precede the end of the next batch, or else replays that.
 */
static gnn_status next_leg(gnn_trainer *t, const gnn_answering *a, int64_t first, gnn_leg *leg, gnn_error *err)
{
    gnn_temporal_work *w = t->work;
    int32_t batch_size = t->settings.batch_size;
    int64_t last = w->n_replayed + batch_size - 1, last_time = INT64_MAX;
    gnn_status rc = GNN_OK;
    if (w->config.state_width && last < w->timeline.n_events)
        rc = gnn_timeline_events(&w->timeline, t->data.reader, last, 1, NULL, NULL, &last_time, err);
    *leg = (gnn_leg){.first = w->n_replayed, .first_scored = first};
    while (leg->n_scored < gnn_min(batch_size, a->n - first) && a->questions[first + leg->n_scored].time <= last_time)
        leg->n_scored++;
    if (!leg->n_scored) w->n_replayed += leg->n_written = batch_size;
    return rc;
}

gnn_status gnn_temporal_answer(gnn_trainer *t, const gnn_answering *a, const char *stage, gnn_error *err)
{
    gnn_temporal_work *w = t->work;
    gnn_leg legs[PASS_LEGS];
    w->answering = a, w->legs = legs;
    gnn_status rc = GNN_OK;
    for (int64_t n_asked = 0; n_asked < a->n && !rc;) {
        gnn_pass pass = {.part = GNN_PART_TEST, .seed = t->settings.seed, .batch_size = t->settings.batch_size};
        for (; pass.n_batches < PASS_LEGS && n_asked < a->n && !rc; n_asked += legs[pass.n_batches++].n_scored)
            rc = next_leg(t, a, n_asked, &legs[pass.n_batches], err);
        if (!rc) rc = gnn_trainer_run(t, &pass, stage, &(gnn_pass_result){0}, err);
    }
    if (rc) gnn_pipeline_destroy(t->pipeline), t->pipeline = NULL; /* Its threads may still be reading the legs. */
    w->answering = NULL, w->legs = NULL;
    return rc;
}
