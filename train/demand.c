#include "train/demand.h"

#include "train/trainer.h"

enum { N_PROBES = 4 };

/* The largest batch of a run exceeds the largest probe by a margin, which grows with the probes' own spread. */
#define MIN_MARGIN 0.04
#define MARGIN_PER_SPREAD 2.0

static const void *const unread[1]; /* Shape rules ask that arrays exist, and nothing reads them. */

/* Of the input nodes of the usual probes. */
typedef struct spread {
    int n;
    double least, most;
} spread;

typedef struct probing {
    gnn_trainer *trainer;
    gnn_demand *demand;
    gnn_sampling how;
    gnn_sampler *sampler;
    int n;
    gnn_pass passes[N_PROBES + GNN_N_PARTS]; /* N_PROBES usual ones, then each other split that will be used */
    gnn_row_use *use;                        /* of each type */
    spread all, types[GNN_MAX_TYPES];
} probing;

static void note_count(spread *s, int32_t n)
{
    s->least = s->n++ ? fmin(s->least, n) : n;
    s->most = fmax(s->most, n);
}

static double margin_of(spread s)
{
    return 1 + MIN_MARGIN + (s.most > 0 ? MARGIN_PER_SPREAD * (s.most - s.least) / s.most : 0);
}

static void raise_counts(gnn_block *most, const gnn_block *blocks, int n)
{
    for (int k = 0; k < n; k++) {
        most[k].n_src = (int32_t)gnn_max(most[k].n_src, blocks[k].n_src);
        most[k].n_dst = (int32_t)gnn_max(most[k].n_dst, blocks[k].n_dst);
        most[k].n_edges = (int32_t)gnn_max(most[k].n_edges, blocks[k].n_edges);
    }
}

/* The nodes of a block that was only bounded may be anywhere. */
static void note_use(gnn_row_use *use, const gnn_features *f, const gnn_block *g)
{
    for (int bin = 0; bin < GNN_USE_BINS; bin++) {
        int64_t first = gnn_use_bin_start(f, bin);
        int32_t n_below = g->src_nodes ? gnn_count_below(g->src_nodes, g->n_src, f->first + first) : 0;
        use->rows_from[bin] = fmax(use->rows_from[bin], (double)gnn_min(g->n_src - n_below, f->n_rows - first));
    }
}

/* A batch that was only bounded has no routes, and is taken to hold and send what it wants. */
static gnn_route route_of(const gnn_batch *batch, int level, int type)
{
    if (batch->levels[level].routes) return batch->levels[level].routes[type];
    gnn_block g = batch->typed[gnn_min(level, batch->n_layers - 1)].types[type];
    if (level == batch->n_layers) g.n_src = g.n_dst;
    g.n_dst = g.n_edges = g.n_src;
    return (gnn_route){.gather = g, .place = g};
}

/* One probe: a share, or all those of a split batch. */
static void include(probing *p, gnn_sample *samples, int n, bool is_usual)
{
    const gnn_data *data = &p->trainer->data;
    gnn_batch *most = &p->demand->counts;
    int32_t n_inputs = 0, n_of_type[GNN_MAX_TYPES] = {0};
    for (int k = 0; k < n; k++) {
        gnn_batch *batch = &samples[k].batch;
        if (!batch->levels->routes) gnn_batch_bound(batch, &data->graph, &p->how, false);
        raise_counts(most->blocks, batch->blocks, most->n_layers);
        for (int l = 0; l < most->n_layers; l++) {
            raise_counts(gnn_batch_types(most, l), batch->typed[l].types, data->n_types);
            raise_counts(gnn_batch_relations(most, l), batch->typed[l].relations, data->graph.topology.n_relations);
        }
        n_inputs = (int32_t)gnn_max(n_inputs, batch->blocks[0].n_src);
        for (int type = 0; type < data->n_types; type++) {
            gnn_block inputs = route_of(batch, 0, type).gather;
            n_of_type[type] = (int32_t)gnn_max(n_of_type[type], inputs.n_src);
            note_use(&p->use[type], &data->features[type], &inputs);
            for (int l = 0; l <= most->n_layers && p->demand->routes; l++) {
                gnn_route route = route_of(batch, l, type), *largest = &p->demand->routes[l * data->n_types + type];
                raise_counts(&largest->gather, &route.gather, 1);
                raise_counts(&largest->place, &route.place, 1);
            }
        }
    }
    if (is_usual) note_count(&p->all, n_inputs);
    for (int type = 0; type < data->n_types && is_usual; type++) note_count(&p->types[type], n_of_type[type]);
}

/* Samples probes [first, first + n) in one pass over the edges. One that is too large even alone gives its bounds. */
static gnn_status probe(probing *p, int first, int n, size_t room_bytes, gnn_error *err)
{
    int n_shares = gnn_devices_ranks(&p->trainer->devices), n_each = p->how.owners ? n_shares : 1, n_all = n * n_each;
    if (n_all > GNN_MAX_WINDOW) return GNN_ENOMEM;
    gnn_sample *samples = gnn_calloc((size_t)n_all, sizeof *samples);
    if (!samples) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_request requests[GNN_MAX_WINDOW] = {0};
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n_all && !rc; k++)
        rc = gnn_pass_request(&p->passes[first + k / n_each], 0, n_shares - n_each + k % n_each, n_shares,
                              p->trainer->data.reader, &samples[k], &requests[k], err);
    gnn_sampler_limit(p->sampler, room_bytes / (size_t)n_all);
    if (!rc) rc = gnn_sampler_sample_window(p->sampler, requests, n_all, false, err);
    if (rc == GNN_ENOMEM && n == 1 && samples[n_all - 1].batch.n_layers) rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++) include(p, samples + (size_t)k * (size_t)n_each, n_each, first + k < N_PROBES);
    for (int k = 0; k < n_all; k++) gnn_sample_free(&samples[k]);
    gnn_free(samples);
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

/* A type whose count varies more than the whole's gets a margin of its own. */
static double type_margin(const probing *p, int type)
{
    return fmax(margin_of(p->all), margin_of(p->types[type]));
}

static void widen_typed(const probing *p, int layer)
{
    const gnn_data *data = &p->trainer->data;
    gnn_batch *counts = &p->demand->counts;
    gnn_block *types = gnn_batch_types(counts, layer), *relations = gnn_batch_relations(counts, layer);
    for (int type = 0; type < data->n_types; type++) {
        types[type].n_src = widened(types[type].n_src, type_margin(p, type), data->features[type].n_rows);
        types[type].n_dst = widened(types[type].n_dst, type_margin(p, type), data->features[type].n_rows);
    }
    for (int r = 0; r < data->graph.topology.n_relations; r++) {
        const gnn_relation_ends *ends = &data->graph.topology.relations[r];
        double margin = fmax(type_margin(p, ends->src_type), type_margin(p, ends->dst_type));
        relations[r].n_src = types[ends->src_type].n_src;
        relations[r].n_dst = types[ends->dst_type].n_dst;
        relations[r].n_edges = widened(relations[r].n_edges, margin, INT32_MAX);
    }
}

static void widen(const probing *p)
{
    const gnn_data *data = &p->trainer->data;
    gnn_demand *d = p->demand;
    double margin = margin_of(p->all);
    for (int l = 0; l < d->counts.n_layers; l++) {
        gnn_block *g = &d->counts.blocks[l];
        g->n_src = widened(g->n_src, margin, data->graph.n_nodes);
        g->n_dst = widened(g->n_dst, margin, data->graph.n_nodes);
        g->n_edges = widened(g->n_edges, margin, INT32_MAX);
        if (gnn_data_typed_blocks(data)) widen_typed(p, l);
        for (int r = 0; r < data->graph.topology.n_relations; r++)
            if (d->counts.typed[l].relations[r].n_edges) d->relation_uses[r] += d->counts.typed[l].relations[r].n_dst;
    }
    for (int type = 0; type < data->n_types; type++)
        for (int bin = 0; bin < GNN_USE_BINS; bin++) p->use[type].rows_from[bin] *= type_margin(p, type);
}

/* Widens them to join the layers on either side. The objective takes the last layer's dst for the seeds. */
static void fit_routes(const probing *p, int type)
{
    const gnn_data *data = &p->trainer->data;
    gnn_batch *counts = &p->demand->counts;
    double margin = type_margin(p, type);
    for (int l = 0; l <= counts->n_layers; l++) {
        gnn_route *r = &p->demand->routes[l * data->n_types + type];
        int32_t n_held =
            l ? counts->typed[l - 1].types[type].n_dst : widened(r->gather.n_src, margin, data->features[type].n_rows);
        int32_t n_sent = widened(r->gather.n_dst, margin, INT32_MAX),
                n_wanted = l < counts->n_layers ? counts->typed[l].types[type].n_src : n_held;
        r->gather = (gnn_block){.n_src = n_held, .n_dst = n_sent, .n_edges = n_sent};
        r->place = (gnn_block){.n_src = n_wanted, .n_dst = n_wanted, .n_edges = n_wanted};
    }
}

static void make_shape(const gnn_data *data, gnn_demand *d)
{
    gnn_input *shape = &d->shape;
    memcpy(shape->blocks, d->counts.blocks, sizeof shape->blocks);
    for (int l = 0; l < d->counts.n_layers; l++) {
        gnn_block *g = &shape->blocks[l];
        g->coefficients = (const float *)unread;
        shape->typed[l] = gnn_data_typed_blocks(data) ? d->counts.typed[l] : (gnn_typed_layer){g, g};
    }
    for (int type = 0; type < data->n_types; type++) {
        const gnn_features *f = &data->features[type];
        shape->features[type] =
            (gnn_tensor){d->routes ? d->routes[type].gather.n_src : shape->typed[0].types[type].n_src, f->width, NULL,
                         unread, f->dtype};
    }
    for (int l = 0; l <= d->counts.n_layers && d->routes; l++)
        shape->routes[l] = d->routes + (size_t)l * (size_t)data->n_types;
    shape->labels = unread;
    shape->n_seeds = shape->blocks[d->counts.n_layers - 1].n_dst;
}

static size_t rehearse_step(const gnn_trainer *t, int rank, gnn_input shape, bool reserve)
{
    gnn_tape *tape = t->ranks[rank].tape;
    gnn_tape_begin_rehearsal(tape, reserve);
    gnn_var output = gnn_static_outputs(t, tape, &shape, NULL);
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
    const gnn_graph *graph = &t->data.graph;
    const gnn_sampling *how = &t->settings.sampling;
    gnn_demand_free(d);
    probing p = {.trainer = t, .demand = d, .use = gnn_calloc((size_t)t->data.n_types, sizeof *p.use)};
    size_t n_routes = how->owners ? (size_t)(how->n_layers + 1) * (size_t)t->data.n_types : 0;
    if (n_routes) d->routes = gnn_calloc(n_routes, sizeof *d->routes);
    if (!p.use || (n_routes && !d->routes)) return gnn_free(p.use), gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = gnn_batch_reset(&d->counts, graph, how->n_layers, err);
    if (!rc) rc = probe_all(&p, room_bytes, err);
    if (!rc) widen(&p);
    for (int type = 0; type < t->data.n_types && n_routes && !rc; type++) fit_routes(&p, type);
    if (!rc) rc = gnn_cache_order_make(&d->order, &t->data, p.use, err);
    gnn_free(p.use);
    if (rc) return rc;
    make_shape(&t->data, d);
    t->objective->size(t, d);
    d->n_lookups = gnn_embeddings_count(&t->data, &d->shape);
    d->step_bytes = rehearse_step(t, 0, d->shape, false);
    d->batch_bytes = gnn_batch_bytes(graph, how, d->shape.blocks, d->shape.typed);
    for (size_t k = 0; k < n_routes; k++) d->batch_bytes += gnn_route_bytes(&d->routes[k], how->owners->n_ranks);
    d->sampler_bytes = gnn_sampler_bytes(graph, how, d->shape.blocks, d->shape.typed);
    return gnn_tape_status(t->ranks[0].tape, err);
}

void gnn_demand_free(gnn_demand *d)
{
    gnn_batch_free(&d->counts);
    gnn_free(d->routes);
    gnn_cache_order_free(&d->order);
    *d = (gnn_demand){0};
}
