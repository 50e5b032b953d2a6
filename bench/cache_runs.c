/* The sweep's real runs. Each point has a trainer of its own, which starts from the same weights. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/budget.h"
#include "bench/cache.h"

gnn_pass gnn_sweep_pass(const gnn_sweep *s, const gnn_data *d, int64_t epoch, int64_t n_steps_done)
{
    gnn_pass pass = gnn_pass_over(d, GNN_PART_TRAIN, s->settings.seed, epoch, s->settings.batch_size);
    pass.n_batches = gnn_min(pass.n_batches, s->options.max_steps - n_steps_done);
    return pass;
}

static void add_pass(gnn_point *p, const gnn_pass_result *r, int n_samplers)
{
    p->hits.n_rows += r->counts.n_rows;
    p->hits.n_device_rows += r->counts.n_device_rows;
    p->hits.n_host_rows += r->counts.n_host_rows;
    p->stage_seconds[GNN_STAGE_SAMPLE] += r->counts.sample_seconds / n_samplers;
    p->stage_seconds[GNN_STAGE_READ] += r->counts.read_seconds;
    p->stage_seconds[GNN_STAGE_COMPUTE] += r->seconds - r->counts.wait_seconds;
    p->answer.mean_loss += r->loss_sum;
    p->answer.last_loss = r->last_loss;
}

static gnn_status run_steps(const gnn_sweep *s, gnn_trainer *t, const char *stage, gnn_point *p, gnn_error *err)
{
    int64_t read_before = gnn_disk_read_bytes(), n_seeds = 0;
    double seconds = 0;
    for (int64_t epoch = 0, n_steps = 0; n_steps < s->options.max_steps; epoch++) {
        gnn_pass pass = gnn_sweep_pass(s, &t->data, epoch, n_steps);
        gnn_pass_result result;
        gnn_status rc = gnn_trainer_run(t, &pass, stage, &result, err);
        if (rc) return rc;
        add_pass(p, &result, t->plan.pipeline.n_samplers);
        n_steps += pass.n_batches;
        n_seeds += result.n_seeds;
        seconds += result.seconds;
    }
    p->disk_read_bytes = gnn_disk_read_bytes() - read_before;
    p->answer.mean_loss /= (double)n_seeds;
    p->seeds_per_s = (double)n_seeds / seconds;
    if (t->devices.is_simulated) {
        p->seeds_per_s = NAN;
        for (int i = 0; i < GNN_N_STAGES; i++) p->stage_seconds[i] = NAN;
    }
    return GNN_OK;
}

static gnn_status hash_weights(const gnn_trainer *t, uint64_t *hash, gnn_error *err)
{
    gnn_buffer weights = {0};
    gnn_status rc = gnn_buffer_alloc(&weights, (size_t)t->ranks[0].params.n_floats, sizeof(float), err);
    if (!rc) rc = gnn_trainer_get_weights(t, weights.data, err);
    if (!rc) *hash = XXH3_64bits(weights.data, weights.capacity);
    gnn_buffer_free(&weights);
    return rc;
}

static gnn_status run_point(const gnn_sweep *s, int index, const char *stage, gnn_point *p, gnn_error *err)
{
    gnn_train_options options = s->options;
    options.gpu_cache = s->gpu.sizes[index / s->host.n];
    options.host_cache = s->host.sizes[index % s->host.n];
    /* Every trainer would repeat the first one's notes. */
    gnn_observer observer = {.context = s->observer->context,
                             .progress = s->observer->progress,
                             .note = p == s->points ? s->observer->note : NULL};
    p->n_device_rows = gnn_sweep_rows(s, options.gpu_cache);
    p->n_host_rows = gnn_min(gnn_sweep_rows(s, options.host_cache), s->n_nodes - p->n_device_rows);
    gnn_trainer *t;
    gnn_status rc = gnn_trainer_open(s->store_path, &options, &observer, &t, err);
    if (rc) return rc;
    p->n_device_rows = t->plan.placement.n_device_rows[0];
    p->n_host_rows = t->plan.placement.n_host_rows[0];
    rc = run_steps(s, t, stage, p, err);
    if (!rc) rc = hash_weights(t, &p->answer.weights_hash, err);
    if (rc) gnn_trainer_abandon(t, err);
    gnn_trainer_close(t);
    p->fits = !rc;
    return rc;
}

gnn_status gnn_sweep_check_answer(const gnn_sweep *s, const gnn_point *p, gnn_error *err)
{
    const gnn_answer *a = &p->answer, *b = &s->first->answer;
    if (a->mean_loss == b->mean_loss && a->last_loss == b->last_loss && a->weights_hash == b->weights_hash)
        return GNN_OK;
    return gnn_fail(err, GNN_ENUMERIC,
                    "the cache changed the answer, which is a bug: run %d has mean loss %.9g, last loss %.9g and "
                    "weights %016" PRIx64 ", but run %d has %.9g, %.9g and %016" PRIx64,
                    (int)(p - s->points) + 1, a->mean_loss, a->last_loss, a->weights_hash,
                    (int)(s->first - s->points) + 1, b->mean_loss, b->last_loss, b->weights_hash);
}

/* A process's first step loads libraries and kernels, which would count against the smallest cache. */
static gnn_status warm_up(const gnn_sweep *s, gnn_error *err)
{
    gnn_sweep one_step = *s;
    one_step.options.max_steps = 1;
    gnn_status rc = run_point(&one_step, 0, "warming up", &(gnn_point){0}, err);
    return rc == GNN_ENOMEM ? GNN_OK : rc;
}

gnn_status gnn_sweep_train(gnn_sweep *s, gnn_error *err)
{
    gnn_error smallest = {0};
    gnn_status rc = warm_up(s, err);
    for (int i = 0; i < s->n_points && !rc; i++) {
        char stage[32];
        snprintf(stage, sizeof stage, "run %d of %d", i + 1, s->n_points);
        gnn_point *p = &s->points[i];
        rc = run_point(s, i, stage, p, err);
        if (rc && rc != GNN_ENOMEM) return rc;
        if (rc && i == 0) smallest = *err;
        if (!rc && !s->first) s->first = p;
        gnn_sweep_report_run(s, p, rc ? err->message : NULL);
        rc = p->fits ? gnn_sweep_check_answer(s, p, err) : GNN_OK;
    }
    return rc || s->first ? rc : gnn_fail(err, GNN_ENOMEM, "no cache size fits; the smallest: %s", smallest.message);
}
