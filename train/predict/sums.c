#include "train/predict/sums.h"

#include "base/parallel.h"
#include "train/predict/edges.h"
#include "train/predict/terms.h"

#define MIN_CHUNK_BYTES (2 * GNN_MIB)
#define MAX_CHUNK_BYTES (128 * GNN_MIB)
enum { CHUNK_SHARE = 16, MIN_EDGES = 1 << 19, MAX_EDGES = INT32_MAX - 1 };

struct gnn_sums {
    const gnn_trainer *trainer;
    const gnn_node_rows *messages;
    gnn_terms terms;
    size_t arena_bytes;
    gnn_buffer arena; /* a range's tallies, sums and softmax, then its edges */
    gnn_node *edges;  /* their sources, until a sweep numbers them */
    int64_t n_edges, max_edges;
    gnn_node_set sources;
    gnn_buffer listed, degrees; /* of those */
    gnn_buffer chunks[2];       /* One is summed while the other is read. */
    int64_t chunk_rows;

    gnn_range *range;
    const char *stage;
    int64_t n_done, n_all;
};

static size_t node_bytes(const gnn_cut *cut)
{
    return sizeof(gnn_tally) + ((size_t)cut->width + GNN_SOFTMAX_PARTS * (size_t)cut->heads) * sizeof(float);
}

static size_t least_chunk_bytes(const gnn_cut *cut)
{
    return gnn_round_up((size_t)gnn_cut_message_width(cut) * sizeof(float), MIN_CHUNK_BYTES);
}

static size_t least_arena_bytes(const gnn_cut *cut)
{
    return (size_t)cut->batch_rows * node_bytes(cut) + MIN_EDGES * sizeof(gnn_node);
}

size_t gnn_sums_least_bytes(const gnn_cut *cut, int64_t n_nodes)
{
    size_t source_bytes = sizeof(gnn_node) + (cut->op == GNN_OP_neighbor_sum ? sizeof(float) : 0);
    return least_arena_bytes(cut) + 2 * least_chunk_bytes(cut) + GNN_EDGE_SCAN_BYTES + gnn_node_set_bytes(n_nodes) +
           (size_t)n_nodes * source_bytes;
}

gnn_status gnn_sums_open(const gnn_trainer *t, const gnn_cut *cut, const gnn_node_rows *messages, size_t memory_bytes,
                         gnn_sums **out, gnn_error *err)
{
    gnn_sums *s = *out = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    const gnn_graph *g = &t->data.graph;
    size_t n_nodes = (size_t)g->n_nodes, spare_bytes = memory_bytes - gnn_sums_least_bytes(cut, g->n_nodes);
    size_t more_chunk_bytes = spare_bytes / CHUNK_SHARE < MAX_CHUNK_BYTES ? spare_bytes / CHUNK_SHARE : MAX_CHUNK_BYTES;
    *s = (gnn_sums){.trainer = t,
                    .messages = messages,
                    .terms = {.cut = cut,
                              .self_loops = t->settings.sampling.self_loops,
                              .message_bytes = gnn_node_row_bytes(messages),
                              .dtype = messages->dtype},
                    .arena_bytes = least_arena_bytes(cut) + spare_bytes - 2 * more_chunk_bytes};
    s->chunk_rows =
        gnn_min(g->n_nodes, (int64_t)((least_chunk_bytes(cut) + more_chunk_bytes) / s->terms.message_bytes));
    gnn_status rc = gnn_device_open("cpu", t->settings.n_threads, &s->terms.cpu, err);
    if (!rc) rc = gnn_node_set_create(&s->sources, g->n_nodes, err);
    if (!rc) rc = gnn_buffer_alloc(&s->listed, n_nodes, sizeof(gnn_node), err);
    if (!rc && cut->op == GNN_OP_neighbor_sum) rc = gnn_buffer_alloc(&s->degrees, n_nodes, sizeof(float), err);
    for (int k = 0; k < 2 && !rc; k++)
        rc = gnn_buffer_alloc(&s->chunks[k], (size_t)s->chunk_rows, s->terms.message_bytes, err);
    return rc;
}

void gnn_sums_close(gnn_sums *s)
{
    if (!s) return;
    gnn_buffer *buffers[] = {&s->arena, &s->listed, &s->degrees, &s->chunks[0], &s->chunks[1]};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_node_set_destroy(&s->sources);
    gnn_device_close(s->terms.cpu);
    gnn_free(s);
}

static gnn_status report(const gnn_sums *s, gnn_error *err)
{
    return gnn_progress(s->trainer->observer, s->stage, s->n_done, s->n_all, err);
}

/* Reads the chunk after the one that the terms have, and adds those meanwhile. */
typedef struct turn {
    const gnn_sums *sums;
    int32_t n_rows;
    void *chunk;
    gnn_status status;
    gnn_error *error;
} turn;

static void read_or_add(void *context, int64_t task)
{
    turn *u = context;
    const gnn_sums *s = u->sums;
    const gnn_node *nodes = (const gnn_node *)s->listed.data + s->terms.end;
    if (!task) u->status = gnn_node_rows_read(s->messages, nodes, u->n_rows, u->chunk, u->error);
    else if (s->terms.first < s->terms.end) gnn_terms_add(&s->terms);
}

/* Lists the sources of the edges in memory, and gives each edge its source's number in that list. */
static int32_t number_sources(gnn_sums *s)
{
    gnn_terms *t = &s->terms;
    gnn_node_set_add(&s->sources, s->edges, s->n_edges);
    int32_t n_sources = gnn_node_set_list(&s->sources, s->listed.data);
    gnn_node_set_rank(&s->sources, s->edges, s->n_edges, (int32_t *)s->edges);
    gnn_node_set_clear(&s->sources);
    t->edges = (const int32_t *)s->edges;
    for (gnn_tally *tally = t->tallies; tally < t->tallies + t->n_nodes; tally++)
        tally->upcoming = tally->next < tally->end ? t->edges[tally->next] : GNN_NO_TERM;
    return n_sources;
}

static gnn_status sweep(gnn_sums *s, gnn_error *err)
{
    gnn_terms *t = &s->terms;
    int32_t n_sources = number_sources(s);
    gnn_status rc = GNN_OK;
    t->degrees = s->degrees.data;
    if (t->degrees)
        rc = gnn_edges_degrees(&s->trainer->data, t->self_loops, s->listed.data, n_sources, s->degrees.data, err);
    t->first = t->end = 0;
    for (int k = 0; t->first < n_sources && !rc; k = !k) {
        turn u = {s, (int32_t)gnn_min(s->chunk_rows, n_sources - t->end), s->chunks[k].data, GNN_OK, err};
        gnn_parallel_for(2, 2, read_or_add, &u);
        t->messages = u.chunk;
        t->first = t->end;
        t->end += u.n_rows;
        rc = u.status ? u.status : report(s, err);
    }
    s->range->n_sweeps++;
    s->n_edges = 0;
    return rc;
}

static gnn_status take_edges(void *context, int64_t dst, const gnn_node *sources, int64_t n, gnn_error *err)
{
    gnn_sums *s = context;
    gnn_tally *tally = &s->terms.tallies[dst];
    tally->n_terms += n;
    s->range->n_edges += n;
    gnn_status rc = GNN_OK;
    for (int64_t n_taken; n && !rc; n -= n_taken, sources += n_taken) {
        if (s->n_edges == s->max_edges) rc = sweep(s, err);
        if (tally->next == tally->end) tally->next = (int32_t)s->n_edges;
        n_taken = gnn_min(n, s->max_edges - s->n_edges);
        memcpy(s->edges + s->n_edges, sources, (size_t)n_taken * sizeof *sources);
        tally->end = (int32_t)(s->n_edges += n_taken);
    }
    return rc;
}

/* Takes as many batches as fit with their edges, and at least one. */
static gnn_status measure_range(gnn_sums *s, const gnn_node *nodes, int64_t n, gnn_error *err)
{
    gnn_terms *t = &s->terms;
    gnn_status rc = GNN_OK;
    for (t->n_nodes = s->max_edges = 0; t->n_nodes < n && !rc;) {
        int64_t n_more = gnn_min(t->cut->batch_rows, n - t->n_nodes), n_edges;
        rc = gnn_edges_count(&s->trainer->data, nodes + t->n_nodes, n_more, &n_edges, err);
        n_edges += s->max_edges + (t->self_loops ? n_more : 0);
        int64_t left_bytes = (int64_t)s->arena_bytes - (t->n_nodes + n_more) * (int64_t)node_bytes(t->cut);
        int64_t n_fitting = gnn_min(MAX_EDGES, left_bytes / (int64_t)sizeof(gnn_node));
        if (t->n_nodes && (left_bytes < 0 || n_edges > n_fitting)) break;
        t->n_nodes += n_more;
        s->max_edges = gnn_min(n_edges, n_fitting);
    }
    return rc;
}

static gnn_status lay_out_range(gnn_sums *s, gnn_error *err)
{
    gnn_terms *t = &s->terms;
    size_t bytes = (size_t)t->n_nodes * node_bytes(t->cut) + (size_t)s->max_edges * sizeof(gnn_node);
    gnn_status rc = gnn_buffer_alloc(&s->arena, bytes, 1, err);
    if (rc) return rc;
    t->tallies = s->arena.data;
    t->sums = (float *)(t->tallies + t->n_nodes);
    t->softmax = t->sums + t->n_nodes * t->cut->width;
    s->edges = (gnn_node *)(t->softmax + t->n_nodes * GNN_SOFTMAX_PARTS * t->cut->heads);
    return GNN_OK;
}

/* Gives each node what its edges' weights need to know of it. */
static gnn_status describe_nodes(gnn_sums *s, const gnn_node *nodes, gnn_error *err)
{
    const gnn_terms *t = &s->terms;
    int64_t heads = t->cut->heads, width = gnn_cut_message_width(t->cut);
    float *degrees = s->degrees.data;
    gnn_status rc =
        degrees ? gnn_edges_degrees(&s->trainer->data, t->self_loops, nodes, t->n_nodes, degrees, err) : GNN_OK;
    for (int64_t v = 0; degrees && v < t->n_nodes; v++) t->tallies[v].degree = degrees[v];
    for (int64_t first = 0; heads && first < t->n_nodes && !rc; first += s->chunk_rows) {
        int64_t n = gnn_min(s->chunk_rows, t->n_nodes - first);
        float *messages = s->chunks[0].data;
        rc = gnn_node_rows_read(s->messages, nodes + first, n, messages, err);
        for (int64_t i = 0; i < n; i++)
            memcpy(t->softmax + ((first + i) * GNN_SOFTMAX_PARTS + GNN_DST_SCORES) * heads,
                   messages + (i + 1) * width - heads, (size_t)heads * sizeof(float));
    }
    return rc;
}

gnn_status gnn_sums_next(gnn_sums *s, const gnn_node *nodes, int64_t first, int64_t n, const char *stage,
                         gnn_range *range, gnn_error *err)
{
    gnn_terms *t = &s->terms;
    *range = (gnn_range){0};
    s->range = range, s->stage = stage, s->n_done = first, s->n_all = n;
    nodes += first;
    gnn_status rc = measure_range(s, nodes, n - first, err);
    if (!rc) rc = lay_out_range(s, err);
    if (!rc) rc = describe_nodes(s, nodes, err);
    if (!rc) rc = gnn_edges_scan(&s->trainer->data, t->self_loops, nodes, t->n_nodes, take_edges, s, err);
    if (!rc && s->n_edges) rc = sweep(s, err);
    if (!rc) gnn_terms_finish(t);
    range->n_nodes = t->n_nodes;
    range->sums = t->sums;
    return rc;
}
