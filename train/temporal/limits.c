/* The largest batch that a run can meet. Counting on it, not on probes, keeps the budget whatever the events are. */
#include "train/temporal/batch.h"

/* At least as many as one of each: a layer's arrays, the rest of a share's, and a share's notes. */
enum { LAYER_ARRAYS = 20, OTHER_ARRAYS = 48, NOTED_ARRAYS = 16 };

gnn_event_limits gnn_event_limits_of(const gnn_temporal_config *c, const gnn_timeline *l, int64_t batch_size,
                                     int n_shares)
{
    gnn_event_limits m = {.n_shares = n_shares, .batch_size = batch_size};
    for (int part = 0; part < GNN_N_PARTS; part++) {
        int64_t k = c->n_negatives[part], n = gnn_ceil_div(gnn_leg_capacity(batch_size, (int32_t)k), n_shares);
        m.n_pairs = gnn_max(m.n_pairs, n * (k + 1));
        m.n_queries[0] = gnn_max(m.n_queries[0], n * (k + 2));
    }
    m.n_written = c->state_width ? gnn_ceil_div(batch_size, n_shares) : 0;
    m.n_sampled = c->forwards_mail ? 2 * m.n_written * c->hops.fanout[0] : 0;
    m.n_posts = n_shares * (2 * m.n_written + m.n_sampled);
    m.n_receivers = gnn_min(m.n_posts, l->n_nodes);
    for (int hop = 0; hop < c->n_layers; hop++) {
        m.n_sampled = gnn_max(m.n_sampled, m.n_queries[hop] * c->hops.fanout[hop]);
        m.n_queries[hop + 1] = m.n_queries[hop] * (c->hops.fanout[hop] + 1);
    }
    int64_t n_reached = c->n_snapshots * (m.n_queries[c->n_layers] - m.n_queries[0]);
    m.n_events = c->n_event_features ? gnn_min(l->n_events, n_reached + m.n_written) : 0;
    m.n_inputs = gnn_temporal_input_width(c) ? m.n_queries[0] + n_reached + 2 * m.n_written : 0;
    m.n_nodes = gnn_min(m.n_inputs, l->n_nodes);
    if (!c->state_per_query) m.n_inputs = m.n_nodes;
    m.n_pins = c->state_width ? n_shares * m.n_nodes + m.n_receivers : 0;
    return m;
}

static const int32_t unread[1]; /* Shape rules ask that arrays exist, and nothing reads them. */

static gnn_tensor tensor(int64_t n_rows, int32_t width)
{
    return (gnn_tensor){.n_rows = (int32_t)n_rows, .width = width};
}

static gnn_block block(int64_t n_src, int64_t n_dst, int64_t n_edges)
{
    return (gnn_block){.n_src = (int32_t)n_src,
                       .n_dst = (int32_t)n_dst,
                       .n_edges = (int32_t)n_edges,
                       .dst_nodes = (const gnn_node *)unread,
                       .offsets = unread,
                       .src = unread,
                       .out_offsets = unread};
}

static gnn_block picks(int64_t n_src, int64_t n)
{
    return block(n_src, n, n);
}

gnn_event_input gnn_event_input_bound(const gnn_temporal_config *c, const gnn_event_limits *most)
{
    const gnn_event_limits *m = most;
    const float *ages = (const float *)unread;
    int64_t n_roots = m->n_queries[0], n_ages = m->n_inputs * c->n_mails;
    gnn_event_input in = {.node_features = tensor(m->n_nodes, c->n_node_features),
                          .state = tensor(m->n_nodes, c->state_width),
                          .mails = tensor(m->n_nodes * c->n_mails, c->mail_width),
                          .event_features = tensor(m->n_events, c->n_event_features),
                          .node_picks = picks(m->n_nodes, m->n_inputs),
                          .ages = tensor(n_ages, 1),
                          .mailbox = {block(0, m->n_inputs, n_ages), ages, unread},
                          .end_picks = picks(m->n_inputs, 2 * m->n_written),
                          .root_picks = picks(m->n_inputs, n_roots),
                          .idleness = tensor(n_roots, 1),
                          .zero = tensor(1, 1),
                          .ones = tensor(1, c->width),
                          .src_picks = picks(n_roots, m->n_pairs),
                          .dst_picks = picks(n_roots, m->n_pairs),
                          .targets = ages};
    for (int i = 0; i < c->n_snapshots * c->n_layers; i++) {
        int hop = c->n_layers - 1 - i % c->n_layers;
        int64_t n_dst = m->n_queries[hop], n_src = i % c->n_layers ? m->n_queries[hop + 1] : m->n_inputs;
        in.edges[i] = (gnn_event_edges){block(n_src, n_dst, n_dst * c->hops.fanout[hop]), ages, unread};
        in.self_picks[i] = picks(n_src, n_src ? gnn_min(n_src, n_dst) : 0);
        in.dst_selves[i] = picks(gnn_max(1, in.self_picks[i].n_dst), i % c->n_layers ? 0 : n_dst);
    }
    return in;
}

static int64_t tensor_words(gnn_tensor t)
{
    return (int64_t)t.n_rows * t.width;
}

/* With its transpose, its keys, and its edges' ages and rows. */
static int64_t block_words(const gnn_block *g)
{
    return g->n_src + 2 * (int64_t)g->n_dst + 5 * (int64_t)g->n_edges + 2;
}

size_t gnn_event_stage_bytes(const gnn_temporal_config *c, const gnn_event_limits *most)
{
    gnn_event_input in = gnn_event_input_bound(c, most);
    const gnn_tensor tensors[] = {in.node_features, in.state,    in.mails, in.event_features,
                                  in.ages,          in.idleness, in.zero,  in.ones};
    const gnn_block blocks[] = {in.node_picks, in.mailbox.block, in.end_picks,
                                in.root_picks, in.src_picks,     in.dst_picks};
    int64_t n_words = most->n_pairs, n_layers = (int64_t)c->n_snapshots * c->n_layers;
    for (size_t i = 0; i < GNN_COUNT_OF(tensors); i++) n_words += tensor_words(tensors[i]);
    for (size_t i = 0; i < GNN_COUNT_OF(blocks); i++) n_words += block_words(&blocks[i]);
    for (int i = 0; i < n_layers; i++)
        n_words += block_words(&in.edges[i].block) + block_words(&in.self_picks[i]) + block_words(&in.dst_selves[i]);
    return (size_t)n_words * 4 + (size_t)(n_layers * LAYER_ARRAYS + OTHER_ARRAYS) * GNN_ARENA_ALIGNMENT;
}

size_t gnn_event_notes_bytes(const gnn_event_limits *most)
{
    const gnn_event_limits *m = most;
    int64_t share_bytes = 4 * m->n_nodes + 8 * m->n_events + 12 * m->n_inputs + 12 * m->n_queries[0] +
                          28 * m->n_written + (int64_t)NOTED_ARRAYS * GNN_ARENA_ALIGNMENT;
    return (size_t)((m->n_shares + 1) * share_bytes + 32 * m->batch_size + 16 * m->n_pins) +
           (size_t)m->n_posts * sizeof(gnn_post);
}
