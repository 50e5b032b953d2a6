/* Counts what a map would cut and exchange, beside a random one. */
#include "sampler/partition/presample.h"

enum { BATCHES = 16 };

typedef struct score {
    const uint8_t *owner;
    int64_t n_edges, n_cut, n_sent[GNN_MAX_LAYERS];
    int64_t n_inputs, most_edges, most_inputs; /* the last two sum each batch's fullest part */
} score;

typedef struct meter {
    const gnn_graph *graph;
    score scores[2];
    int64_t n_batches, n_train[GNN_MAX_RANKS];
    int type;
    gnn_buffer wanted; /* for each src, a bit for each part */
} meter;

static int64_t largest(const int64_t *counts)
{
    int64_t most = 0;
    for (int part = 0; part < GNN_MAX_RANKS; part++) most = gnn_max(most, counts[part]);
    return most;
}

static void score_batch(const meter *m, const gnn_batch *batch, score *s)
{
    int64_t n_edges[GNN_MAX_RANKS] = {0}, n_inputs[GNN_MAX_RANKS] = {0};
    for (int l = 0; l < batch->n_layers; l++) {
        const gnn_block *whole = &batch->blocks[l], *relations = batch->typed[l].relations;
        uint64_t *wanted = memset(m->wanted.data, 0, (size_t)whole->n_src * sizeof *wanted);
        for (const gnn_block *g = relations; g < relations + m->graph->topology.n_relations; g++)
            for (int32_t v = 0; v < g->n_dst; v++) {
                int part = s->owner[g->dst_nodes[v]];
                for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++, n_edges[part]++, s->n_edges++) {
                    if (s->owner[g->src_nodes[g->src[e]]] == part) continue;
                    wanted[g->src_nodes - whole->src_nodes + g->src[e]] |= (uint64_t)1 << part;
                    s->n_cut++;
                }
            }
        for (int32_t u = 0; u < whole->n_src; u++) s->n_sent[l] += __builtin_popcountll(wanted[u]);
    }
    for (int32_t u = 0; u < batch->blocks[0].n_src; u++) n_inputs[s->owner[batch->blocks[0].src_nodes[u]]]++;
    s->n_inputs += batch->blocks[0].n_src;
    s->most_edges += largest(n_edges), s->most_inputs += largest(n_inputs);
}

static gnn_status visit(void *context, const gnn_batch *batch, gnn_error *err)
{
    meter *m = context;
    gnn_status rc = gnn_buffer_reserve(&m->wanted, (size_t)batch->blocks[0].n_src + 1, sizeof(uint64_t), err);
    for (int i = 0; i < 2 && !rc; i++) score_batch(m, batch, &m->scores[i]);
    m->n_batches++;
    return rc;
}

static gnn_status count_training(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    (void)first, (void)err;
    meter *m = context;
    const int64_t *range = &m->graph->topology.first_of_type[m->type];
    for (const gnn_node *v = rows; v < (const gnn_node *)rows + n; v++)
        if (*v < range[1] - range[0]) m->n_train[m->scores->owner[range[0] + *v]]++;
    return GNN_OK;
}

static json_t *ratio(int64_t a, int64_t b)
{
    return json_real(b ? (double)a / (double)b : 0);
}

static json_t *score_json(const meter *m, const score *s, int n_layers, int n_parts)
{
    json_t *layers = json_array();
    int64_t n_sent = 0;
    for (int l = 0; l < n_layers; n_sent += s->n_sent[l++])
        json_array_append_new(layers, ratio(s->n_sent[l], m->n_batches));
    return json_pack("{so so so so so}", "cut", ratio(s->n_cut, s->n_edges), "rows_exchanged",
                     ratio(n_sent, m->n_batches), "rows_exchanged_by_layer", layers, "edge_imbalance",
                     ratio(s->most_edges * n_parts - s->n_edges, s->n_edges), "input_imbalance",
                     ratio(s->most_inputs * n_parts - s->n_inputs, s->n_inputs));
}

static json_t *counts_json(const int64_t *counts, int n)
{
    json_t *list = json_array();
    for (int i = 0; i < n; i++) json_array_append_new(list, GNN_JSON_INTEGER(counts[i]));
    return list;
}

gnn_status gnn_partition_measure(const gnn_graph *graph, gnn_reader *reader, const gnn_partitioning *p,
                                 const gnn_observer *observer, const gnn_owners *owners, json_t *summary,
                                 gnn_error *err)
{
    gnn_owners drawn = {0};
    gnn_status rc = gnn_owners_draw(&drawn, graph->n_nodes, p->n_parts, p->seed, err);
    meter m = {.graph = graph, .scores = {{.owner = owners->of_node.data}, {.owner = drawn.of_node.data}}};
    const gnn_partitioner job = {graph, reader, p, observer, .key = gnn_key_for(p->seed, GNN_FOR_EVALUATION)};
    int64_t spare = gnn_max((int64_t)p->memory_bytes - 3 * graph->n_nodes, (int64_t)(4 * GNN_MIB)),
            n_nodes[GNN_MAX_RANKS] = {0};
    if (!rc) rc = gnn_presample(&job, &(gnn_presampling){BATCHES, 0, 1, (size_t)spare, visit, &m}, err);
    for (; m.type < graph->topology.n_types && !rc; m.type++) {
        const gnn_array *a = gnn_training_nodes(graph, m.type);
        if (a) rc = gnn_array_scan(reader, a, 0, gnn_array_describe(a)->n_rows, count_training, &m, err);
    }
    if (!rc) {
        for (int64_t v = 0; v < graph->n_nodes; v++) n_nodes[gnn_owner(owners, v)]++;
        gnn_json_put(summary, "nodes", counts_json(n_nodes, p->n_parts));
        gnn_json_put(summary, "training_nodes", counts_json(m.n_train, p->n_parts));
        gnn_json_put(summary, "map", score_json(&m, &m.scores[0], p->sampling->n_layers, p->n_parts));
        gnn_json_put(summary, "random", score_json(&m, &m.scores[1], p->sampling->n_layers, p->n_parts));
    }
    gnn_buffer_free(&m.wanted), gnn_buffer_free(&drawn.of_node);
    return rc;
}
