#include "train/demand.h"

#include "train/trainer.h"

enum { N_PROBES = 4 };

/* The largest batch of a run exceeds the largest probe by a margin, which grows with the probes' own spread. */
#define MIN_MARGIN 0.04
#define MARGIN_PER_SPREAD 2.0

typedef struct probing {
    gnn_trainer *trainer;
    gnn_demand *demand;
    gnn_sampling how;
    gnn_sampler *sampler;
    int n;
    gnn_pass passes[N_PROBES + GNN_N_PARTS]; /* N_PROBES usual ones, then each other split that will be used */
    double least, most;                      /* input nodes, of the usual ones */
} probing;

/* Completes the counts of a batch that was too large to sample with the most that they can be. */
static void bound_counts(const gnn_trainer *t, const gnn_sampling *how, int32_t n_seeds, gnn_block *blocks)
{
    for (int hop = 0; hop < how->n_layers; hop++) {
        gnn_block *g = &blocks[how->n_layers - 1 - hop];
        if (g->n_src) continue;
        g->n_dst = hop ? g[1].n_src : n_seeds;
        int64_t n_edges = t->data.graph.n_edges;
        if (how->fanout[hop] != GNN_ALL_NEIGHBORS) n_edges = gnn_min(n_edges, (int64_t)g->n_dst * how->fanout[hop]);
        if (g->n_edges) n_edges = g->n_edges;
        g->n_edges = (int32_t)gnn_min(INT32_MAX, n_edges + (how->self_loops ? g->n_dst : 0));
        g->n_src = (int32_t)gnn_min(gnn_min(INT32_MAX, t->data.graph.n_nodes), n_edges + g->n_dst);
    }
}

static void include(probing *p, const gnn_sample *sample, bool is_usual)
{
    gnn_demand *d = p->demand;
    gnn_block blocks[GNN_MAX_LAYERS];
    bound_counts(p->trainer, &p->how, sample->n_seeds, memcpy(blocks, sample->batch.blocks, sizeof blocks));
    for (int l = 0; l < GNN_MAX_LAYERS; l++) {
        gnn_block *most = &d->shape.blocks[l];
        most->n_src = (int32_t)gnn_max(most->n_src, blocks[l].n_src);
        most->n_dst = (int32_t)gnn_max(most->n_dst, blocks[l].n_dst);
        most->n_edges = (int32_t)gnn_max(most->n_edges, blocks[l].n_edges);
    }
    const gnn_block *g = blocks;
    if (is_usual) p->least = fmin(p->least, g->n_src), p->most = fmax(p->most, g->n_src);
    for (int64_t bin = 0, i = 0; bin < GNN_DEMAND_BINS; bin++) {
        int64_t first = bin * d->n_nodes / GNN_DEMAND_BINS;
        while (g->src_nodes && i < g->n_src && g->src_nodes[i] < first) i++;
        d->rows_from[bin] = fmax(d->rows_from[bin], (double)gnn_min(g->n_src - i, d->n_nodes - first));
    }
}

/* Samples probes [first, first + n) in one pass over the edges. One that is too large even alone gives its bounds. */
static gnn_status probe(probing *p, int first, int n, size_t room_bytes, gnn_error *err)
{
    gnn_sample samples[N_PROBES + GNN_N_PARTS] = {0};
    gnn_request requests[N_PROBES + GNN_N_PARTS] = {0};
    int n_shares = p->trainer->devices.n;
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++)
        rc = gnn_pass_request(&p->passes[first + k], 0, n_shares - 1, n_shares, p->trainer->data.reader, &samples[k],
                              &requests[k], err);
    gnn_sampler_limit(p->sampler, room_bytes / (size_t)n);
    if (!rc) rc = gnn_sampler_sample_window(p->sampler, requests, n, false, err);
    if (rc == GNN_ENOMEM && n == 1 && requests[0].batch) rc = GNN_OK;
    for (int k = 0; k < n; k++) {
        if (!rc) include(p, &samples[k], first + k < N_PROBES);
        gnn_sample_free(&samples[k]);
    }
    return rc;
}

static gnn_status probe_range(probing *p, int first, int end, size_t room_bytes, gnn_error *err)
{
    gnn_data *d = &p->trainer->data;
    gnn_status rc = gnn_sampler_create(&d->graph, &p->how, d->reader, &p->sampler, err);
    if (rc) return rc;
    rc = probe(p, first, end - first, room_bytes, err);
    if (rc == GNN_ENOMEM)
        for (int k = first; k < end && (k == first || !rc); k++) rc = probe(p, k, 1, room_bytes, err);
    gnn_sampler_destroy(p->sampler);
    return rc;
}

static gnn_status probe_all(probing *p, size_t room_bytes, gnn_error *err)
{
    gnn_trainer *t = p->trainer;
    const gnn_settings *s = &t->settings;
    for (gnn_pass *pass = p->passes; p->n < N_PROBES; pass++, p->n++) {
        *pass = t->objective->pass_over(t, t->inference ? GNN_PART_TEST : GNN_PART_TRAIN, p->n);
        if (t->inference)
            pass->n_skipped = p->n % gnn_max(1, pass->n_examples / pass->batch_size); /* It has no epochs. */
    }
    for (gnn_part part = GNN_PART_VALID; part < GNN_N_PARTS && !t->options->no_eval; part++) {
        p->passes[p->n] = t->objective->pass_over(t, part, 0);
        p->n += p->passes[p->n].n_examples > 0;
    }
    p->how = s->sampling;
    p->how.normalize = p->how.has_eval_fanout = false; /* Coefficients change no count. */
    int n_alike = s->sampling.has_eval_fanout ? N_PROBES : p->n;
    gnn_status rc = probe_range(p, 0, n_alike, room_bytes, err);
    memcpy(p->how.fanout, p->how.eval_fanout, sizeof p->how.fanout);
    return rc || n_alike == p->n ? rc : probe_range(p, n_alike, p->n, room_bytes, err);
}

static int32_t widened(int32_t count, double margin, int64_t limit)
{
    return (int32_t)gnn_min((int64_t)ceil(margin * count), gnn_min(limit, INT32_MAX));
}

static void widen(gnn_demand *d, double margin)
{
    for (gnn_block *g = d->shape.blocks; g < d->shape.blocks + GNN_MAX_LAYERS; g++) {
        g->n_src = widened(g->n_src, margin, d->n_nodes);
        g->n_dst = widened(g->n_dst, margin, d->n_nodes);
        g->n_edges = widened(g->n_edges, margin, INT32_MAX);
    }
    for (int bin = 0; bin < GNN_DEMAND_BINS; bin++) d->rows_from[bin] *= margin;
}

static size_t rehearse_step(const gnn_trainer *t, int rank, gnn_input shape, bool reserve)
{
    gnn_tape *tape = t->ranks[rank].tape;
    static const void *const unread[1]; /* Shape rules ask that arrays exist, and nothing reads them. */
    for (gnn_block *g = shape.blocks; g < shape.blocks + GNN_MAX_LAYERS; g++) g->coefficients = (const float *)unread;
    for (int l = 0; l < GNN_MAX_LAYERS; l++) shape.typed[l] = (gnn_typed_layer){&shape.blocks[l], &shape.blocks[l]};
    shape.features[0] = (gnn_tensor){shape.blocks[0].n_src, t->data.n_features, NULL, unread, t->data.dtype};
    shape.labels = unread;
    gnn_tape_begin_rehearsal(tape, reserve);
    gnn_var output = gnn_model_forward(&t->model, tape, shape.blocks, shape.features[0], NULL);
    if (t->objective->head) output = t->objective->head(t, tape, output, &shape);
    if (!t->inference) gnn_tape_backward(tape, t->objective->loss(t, rank, tape, output, &shape, 1));
    return gnn_tape_end_rehearsal(tape);
}

gnn_status gnn_demand_reserve(gnn_trainer *t, int rank, const gnn_demand *d, gnn_error *err)
{
    rehearse_step(t, rank, d->shape, true);
    return gnn_tape_status(t->ranks[rank].tape, err);
}

gnn_status gnn_demand_measure(gnn_trainer *t, size_t room_bytes, gnn_demand *d, gnn_error *err)
{
    *d = (gnn_demand){.n_nodes = t->data.graph.n_nodes};
    probing p = {.trainer = t, .demand = d, .least = INFINITY};
    gnn_status rc = probe_all(&p, room_bytes, err);
    if (rc) return rc;
    widen(d, 1 + MIN_MARGIN + MARGIN_PER_SPREAD * (p.most - p.least) / p.most);
    d->shape.n_seeds = d->shape.blocks[t->model.config.n_layers - 1].n_dst;
    t->objective->size(t, d);
    d->step_bytes = rehearse_step(t, 0, d->shape, false);
    d->batch_bytes = gnn_batch_bytes(&t->data.graph, &t->settings.sampling, d->shape.blocks, NULL);
    d->sampler_bytes = gnn_sampler_bytes(&t->data.graph, &t->settings.sampling, d->shape.blocks, NULL);
    return gnn_tape_status(t->ranks[0].tape, err);
}

double gnn_demand_misses(const gnn_demand *d, int64_t n_cached)
{
    if (n_cached >= d->n_nodes) return 0;
    double place = (double)n_cached / (double)d->n_nodes * GNN_DEMAND_BINS, within = place - floor(place);
    return (1 - within) * d->rows_from[(int)place] + within * d->rows_from[(int)place + 1];
}
