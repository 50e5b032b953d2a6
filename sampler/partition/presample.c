#include "sampler/partition/presample.h"

#include <stdlib.h>

enum { MAX_FANOUT = 32, MAX_SEEDS = 1 << 14, WINDOW = 8 };

/* An array of nodes that seeds are drawn from: training nodes, or the sources of edges, which go by degree. */
typedef struct pool {
    gnn_table *table;
    int64_t n;
    int type;
} pool;

typedef struct presampler {
    const gnn_partitioner *p;
    gnn_presampling job;
    pool pools[2 * GNN_MAX_RELATIONS];
    int n_pools, window;
    int64_t n_pooled, batch_size;
    gnn_buffer rows, seeds;
    gnn_sampler *sampler;
    gnn_batch batches[WINDOW];
} presampler;

static gnn_status add_pool(presampler *s, const gnn_array *a, int type, gnn_error *err)
{
    if (!a || !gnn_array_describe(a)->n_rows) return GNN_OK;
    pool *to = &s->pools[s->n_pools++];
    *to = (pool){.n = gnn_array_describe(a)->n_rows, .type = type};
    s->n_pooled += to->n;
    return gnn_table_open(s->p->reader, a, 0, 0, NULL, &to->table, err);
}

static gnn_status open_pools(presampler *s, gnn_error *err)
{
    const gnn_graph *g = s->p->graph;
    gnn_status rc = GNN_OK;
    for (int type = 0; type < g->topology.n_types && !rc; type++)
        rc = add_pool(s, gnn_training_nodes(g, type), type, err);
    if (s->n_pools) return rc;
    for (int r = 0; r < g->topology.n_relations && !rc; r++)
        rc = add_pool(s, g->relations[r].source_array, g->topology.relations[r].src_type, err);
    return rc;
}

static int by_number(const void *a, const void *b)
{
    return (*(const gnn_node *)a > *(const gnn_node *)b) - (*(const gnn_node *)a < *(const gnn_node *)b);
}

/* One from each of batch_size equal stretches of the pools, so the reads ascend. */
static gnn_status draw_seeds(presampler *s, gnn_key key, gnn_node *seeds, int32_t *n_seeds, gnn_error *err)
{
    int64_t n_items = gnn_ceil_div(s->n_pooled - s->job.share, s->job.n_shares), n = gnn_min(n_items, s->batch_size);
    int64_t *rows = s->rows.data, at = 0, first = 0;
    for (int64_t i = 0; i < n; i++) {
        int64_t low = i * n_items / n, width = (i + 1) * n_items / n - low;
        int64_t item = low + (int64_t)gnn_below(gnn_key_fold(key, (uint64_t)i), (uint64_t)width);
        rows[i] = item * s->job.n_shares + s->job.share;
    }
    for (const pool *from = s->pools; from < s->pools + s->n_pools; first += from++->n) {
        const int64_t *range = &s->p->graph->topology.first_of_type[from->type];
        int64_t end = at;
        while (end < n && rows[end] < first + from->n) rows[end++] -= first;
        gnn_status rc = gnn_reader_gather(s->p->reader, from->table, rows + at, end - at, seeds + at, err);
        if (rc) return rc;
        for (; at < end; seeds[at++] += (gnn_node)range[0])
            if (seeds[at] >= range[1] - range[0])
                return gnn_fail(err, GNN_ECORRUPT, "%s: the store names a node that it lacks", s->p->graph->path);
    }
    qsort(seeds, (size_t)n, sizeof *seeds, by_number);
    *n_seeds = 0;
    for (int64_t i = 0; i < n; i++)
        if (!i || seeds[i] != seeds[i - 1]) seeds[(*n_seeds)++] = seeds[i];
    return GNN_OK;
}

static gnn_status sample_window(presampler *s, int64_t first, int n, gnn_error *err)
{
    gnn_request requests[WINDOW];
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++) {
        gnn_key key = gnn_key_fold(s->p->key, (uint64_t)((first + k) * s->job.n_shares + s->job.share));
        gnn_node *seeds = (gnn_node *)s->seeds.data + k * s->batch_size;
        requests[k] = (gnn_request){.seeds = seeds, .key = key, .batch = &s->batches[k], .series_key = key};
        rc = draw_seeds(s, gnn_mix(key), seeds, &requests[k].n_seeds, err);
    }
    /* The sampler's own arrays and the visitor's grow as large as three batches. */
    gnn_sampler_limit(s->sampler, s->job.memory_bytes / (size_t)(s->window + 3));
    return rc ? rc : gnn_sampler_sample_window(s->sampler, requests, n, false, err);
}

static void free_batches(presampler *s)
{
    for (int k = 0; k < WINDOW; k++) gnn_batch_free(&s->batches[k]), s->batches[k] = (gnn_batch){0};
}

static gnn_status sample_all(presampler *s, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t done = 0; done < s->job.n_batches && !rc;) {
        int n = (int)gnn_min(s->window, s->job.n_batches - done);
        rc = sample_window(s, done, n, err);
        if (rc == GNN_ENOMEM && (s->window > 1 || s->batch_size > 1)) {
            free_batches(s);
            if (s->window > 1) s->window /= 2;
            else s->batch_size /= 2;
            rc = GNN_OK;
            continue;
        }
        for (int k = 0; k < n && !rc; k++) rc = s->job.visit(s->job.context, &s->batches[k], err);
        if (!rc) rc = gnn_progress(s->p->observer, "pre-sampling", done += n, s->job.n_batches, err);
    }
    return rc;
}

static void limit_fanouts(int32_t *fanout)
{
    for (int hop = 0; hop < GNN_MAX_LAYERS; hop++)
        if (fanout[hop] == GNN_ALL_NEIGHBORS) fanout[hop] = MAX_FANOUT;
}

/* Training's draws, without what only a model needs. Whole neighbourhoods would not fit, so a sample stands in. */
static gnn_status open_sampler(presampler *s, gnn_error *err)
{
    gnn_sampling how = *s->p->how->sampling;
    how.owners = NULL;
    how.self_loops = how.normalize = how.has_eval_fanout = false;
    limit_fanouts(how.fanout);
    for (int r = 0; r < s->p->graph->topology.n_relations; r++) limit_fanouts(how.of_relation[r].fanout);
    return gnn_sampler_create(s->p->graph, &how, s->p->reader, &s->sampler, err);
}

gnn_status gnn_presample(const gnn_partitioner *p, const gnn_presampling *job, gnn_error *err)
{
    presampler s = {.p = p, .job = *job, .window = WINDOW};
    s.job.n_shares = (int)gnn_max(1, job->n_shares);
    s.batch_size = gnn_max(1, gnn_min(p->how->batch_size, MAX_SEEDS) / s.job.n_shares);
    gnn_status rc = open_pools(&s, err);
    if (!rc) rc = gnn_buffer_alloc(&s.rows, (size_t)s.batch_size, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&s.seeds, (size_t)s.batch_size * WINDOW, sizeof(gnn_node), err);
    if (!rc) rc = open_sampler(&s, err);
    if (!rc && s.n_pooled > job->share) rc = sample_all(&s, err);
    free_batches(&s);
    gnn_sampler_destroy(s.sampler);
    gnn_buffer_free(&s.rows), gnn_buffer_free(&s.seeds);
    for (int i = 0; i < s.n_pools; i++) gnn_table_close(s.pools[i].table);
    return rc;
}
