/* Samples a run's first batches as its ranks would, and counts their work. No feature is read. */
#include "bench/parallel.h"

static void add_load(gnn_tally *load, const int64_t *of_rank, int n_ranks)
{
    int64_t most = 0;
    for (int r = 0; r < n_ranks; r++) load->all += of_rank[r], most = gnn_max(most, of_rank[r]);
    load->busiest += most;
}

/* Features only come; the rows of every later level also send their gradient back. */
static int64_t floats_of_row(const gnn_data *d, const gnn_model_config *m, int level)
{
    return level == 0 ? d->features->width : 2 * (int64_t)(level < m->n_layers ? m->hidden : d->n_classes);
}

static void add_batch(gnn_work *w, const gnn_data *d, const gnn_model_config *m, const gnn_sample *samples, int n_ranks)
{
    int64_t rows[GNN_MAX_RANKS], edges[GNN_MAX_RANKS] = {0};
    for (int r = 0; r < n_ranks; r++) {
        const gnn_batch *b = &samples[r].batch;
        rows[r] = b->levels->routes ? b->levels->n_held : b->blocks->n_src;
        for (int l = 0; l < b->n_layers; l++) edges[r] += b->blocks[l].n_edges;
        for (int level = 0; b->levels->routes && level <= b->n_layers; level++) {
            const gnn_route *route = b->levels[level].routes;
            int64_t n_sent = route->gather.n_dst - route->n_sent[r];
            w->n_exchanged_rows += n_sent;
            w->exchanged_bytes += n_sent * floats_of_row(d, m, level) * (int64_t)sizeof(float);
        }
    }
    add_load(&w->rows, rows, n_ranks);
    add_load(&w->edges, edges, n_ranks);
}

gnn_status gnn_study_count(const gnn_study *s, const gnn_case *c, int n_devices, const gnn_owners *owners,
                           gnn_work *out, gnn_error *err)
{
    const gnn_data *d = &s->data;
    const gnn_settings *settings = &s->settings[c->at[GNN_BY_DEPTH]];
    gnn_sampling how = settings->sampling;
    how.owners = owners;
    gnn_sample *samples = gnn_calloc((size_t)n_devices, sizeof *samples);
    if (!samples) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_pass pass =
        gnn_pass_over(d, GNN_PART_TRAIN, settings->seed, 0, (int32_t)gnn_case_value(s, c, GNN_BY_BATCH_SIZE));
    gnn_work work = {0};
    gnn_sampler *sampler = NULL;
    gnn_status rc = gnn_sampler_create(&d->graph, &how, d->reader, &sampler, err);
    for (int64_t i = 0; i < s->n_batches && !rc; i++) {
        gnn_request requests[GNN_MAX_RANKS];
        pass.epoch = i / pass.n_batches;
        rc = gnn_progress(s->observer, "counting", i, s->n_batches, err);
        for (int r = 0; r < n_devices && !rc; r++)
            rc = gnn_pass_request(&pass, i % pass.n_batches, r, n_devices, d->reader, &samples[r], &requests[r], err);
        if (!rc) rc = gnn_sampler_sample_window(sampler, requests, n_devices, true, err);
        if (!rc) add_batch(&work, d, &settings->model, samples, n_devices);
    }
    gnn_sampler_destroy(sampler);
    for (int r = 0; r < n_devices; r++) gnn_sample_free(&samples[r]);
    gnn_free(samples);
    if (!rc) *out = work;
    return rc;
}
