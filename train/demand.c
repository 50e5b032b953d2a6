#include "train/demand.h"

#include "train/trainer.h"

enum { N_PROBES = 4 };

/* The largest batch of a run exceeds the largest probe by a margin, which grows with the probes' own spread. */
#define MIN_MARGIN 0.04
#define MARGIN_PER_SPREAD 2.0

/* N_PROBES training batches, then one from each other split that will be used. */
static gnn_status sample_probes(gnn_trainer *t, gnn_sample *samples, int *n, gnn_error *err)
{
    const gnn_settings *s = &t->settings;
    gnn_request requests[N_PROBES + GNN_N_PARTS] = {0};
    int n_shares = t->devices.n;
    gnn_status rc = GNN_OK;
    for (*n = 0; *n < N_PROBES && !rc; ++*n) {
        gnn_pass pass = gnn_pass_over(&t->data, GNN_PART_TRAIN, s->seed, *n, s->batch_size);
        rc = gnn_pass_request(&pass, 0, n_shares - 1, n_shares, &samples[*n], &requests[*n], err);
    }
    for (gnn_part part = GNN_PART_VALID; part < GNN_N_PARTS && !t->options->no_eval && !rc; part++) {
        gnn_pass pass = gnn_pass_over(&t->data, part, s->seed, 0, s->batch_size);
        if (pass.n_batches) rc = gnn_pass_request(&pass, 0, n_shares - 1, n_shares, &samples[*n], &requests[*n], err);
        *n += pass.n_batches > 0;
    }
    gnn_sampling how = s->sampling;
    how.normalize = false; /* Coefficients change no count. */
    gnn_sampler *sampler = NULL;
    if (!rc) rc = gnn_sampler_create(&t->data.graph, &how, t->data.reader, &sampler, err);
    if (!rc) rc = gnn_sampler_sample_window(sampler, requests, *n, false, err);
    gnn_sampler_destroy(sampler);
    return rc;
}

static double choose_margin(const gnn_sample *samples)
{
    double least = INFINITY, most = 0;
    for (int k = 0; k < N_PROBES; k++) {
        least = fmin(least, samples[k].batch.blocks[0].n_src);
        most = fmax(most, samples[k].batch.blocks[0].n_src);
    }
    return 1 + MIN_MARGIN + MARGIN_PER_SPREAD * (most - least) / most;
}

static void raise_count(int32_t *count, double wanted, int64_t limit)
{
    *count = (int32_t)gnn_max(*count, gnn_min((int64_t)ceil(wanted), gnn_min(limit, INT32_MAX)));
}

static void include(gnn_demand *d, const gnn_batch *batch, double margin)
{
    for (int l = 0; l < batch->n_layers; l++) {
        raise_count(&d->shape.blocks[l].n_src, margin * batch->blocks[l].n_src, d->n_nodes);
        raise_count(&d->shape.blocks[l].n_dst, margin * batch->blocks[l].n_dst, d->n_nodes);
        raise_count(&d->shape.blocks[l].n_edges, margin * batch->blocks[l].n_edges, INT32_MAX);
    }
    const gnn_block *g = &batch->blocks[0];
    for (int64_t bin = 0, i = 0; bin < GNN_DEMAND_BINS; bin++) {
        while (i < g->n_src && g->src_nodes[i] < bin * d->n_nodes / GNN_DEMAND_BINS) i++;
        d->rows_from[bin] = fmax(d->rows_from[bin], margin * (double)(g->n_src - i));
    }
}

static size_t rehearse_step(const gnn_trainer *t, gnn_tape *tape, gnn_input shape, bool reserve)
{
    static const void *const unread[1]; /* Shape rules ask that arrays exist, and nothing reads them. */
    for (gnn_block *g = shape.blocks; g < shape.blocks + GNN_MAX_LAYERS; g++) g->coefficients = (const float *)unread;
    shape.features = (gnn_tensor){shape.blocks[0].n_src, t->data.n_features, NULL, unread, t->data.dtype};
    shape.labels = (const int32_t *)unread;
    shape.n_batch_seeds = shape.n_seeds;
    gnn_tape_begin_rehearsal(tape, reserve);
    gnn_var output = gnn_model_forward(&t->model, tape, shape.blocks, shape.features, NULL);
    gnn_tape_backward(tape, gnn_task_loss(tape, output, &shape));
    return gnn_tape_end_rehearsal(tape);
}

gnn_status gnn_demand_reserve(gnn_trainer *t, int rank, const gnn_demand *d, gnn_error *err)
{
    rehearse_step(t, t->ranks[rank].tape, d->shape, true);
    return gnn_tape_status(t->ranks[rank].tape, err);
}

gnn_status gnn_demand_measure(gnn_trainer *t, gnn_demand *d, gnn_error *err)
{
    *d = (gnn_demand){.n_nodes = t->data.graph.n_nodes};
    gnn_sample samples[N_PROBES + GNN_N_PARTS] = {0};
    int n;
    gnn_status rc = sample_probes(t, samples, &n, err);
    for (int k = 0; k < n && !rc; k++) include(d, &samples[k].batch, choose_margin(samples));
    for (size_t k = 0; k < GNN_COUNT_OF(samples); k++) gnn_sample_free(&samples[k]);
    if (rc) return rc;
    d->shape.n_seeds = d->shape.blocks[t->model.config.n_layers - 1].n_dst;
    d->step_bytes = rehearse_step(t, t->ranks[0].tape, d->shape, false);
    d->batch_bytes = gnn_batch_bytes(&t->settings.sampling, d->shape.blocks);
    d->sampler_bytes = gnn_sampler_bytes(d->n_nodes, &t->settings.sampling, d->shape.blocks);
    return gnn_tape_status(t->ranks[0].tape, err);
}

double gnn_demand_misses(const gnn_demand *d, int64_t n_cached)
{
    if (n_cached >= d->n_nodes) return 0;
    double place = (double)n_cached / (double)d->n_nodes * GNN_DEMAND_BINS, within = place - floor(place);
    return (1 - within) * d->rows_from[(int)place] + within * d->rows_from[(int)place + 1];
}
