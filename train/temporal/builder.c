#include "train/temporal/builder.h"

#include "sampler/temporal.h"
#include "train/temporal/blocks.h"
#include "train/temporal/numbering.h"

enum { QUERIES, SELVES, INPUTS, NODES, EVENTS, RECEIVERS, N_NUMBERINGS };

struct gnn_builder {
    const gnn_temporal_config *config;
    const gnn_event_limits *most;
    const gnn_timeline *timeline;
    gnn_reader *reader;
    gnn_temporal_sampler *sampler;
    gnn_numbering numberings[N_NUMBERINGS]; /* An event's id, or a src's index, stands in the time. */
    gnn_buffer hop_memory;
    gnn_hop hop;

    /* Of the batch and the share in hand. */
    const gnn_pass *pass;
    const gnn_subject *subject;
    gnn_key key;
    gnn_event_batch *batch;
    gnn_event_share *share;
};

static int64_t max_queries(const gnn_temporal_config *c, const gnn_event_limits *m)
{
    return m->n_queries[gnn_max(0, c->n_layers - 1)];
}

static int64_t capacity_of(const gnn_temporal_config *c, const gnn_event_limits *m, int numbering)
{
    return (int64_t[]){
        max_queries(c, m), max_queries(c, m), m->n_inputs, m->n_nodes, m->n_events, m->n_receivers}[numbering];
}

static size_t hop_bytes(const gnn_temporal_config *c, const gnn_event_limits *m)
{
    return (size_t)m->n_sampled * (2 * sizeof(int64_t) + sizeof(gnn_node)) +
           (size_t)(max_queries(c, m) + 1) * sizeof(int32_t);
}

size_t gnn_builder_bytes(const gnn_temporal_config *c, const gnn_event_limits *most)
{
    size_t bytes = hop_bytes(c, most) + gnn_temporal_sampler_bytes(max_queries(c, most), most->n_sampled);
    for (int k = 0; k < N_NUMBERINGS; k++) bytes += gnn_numbering_bytes(capacity_of(c, most, k));
    return bytes;
}

gnn_status gnn_builder_create(const gnn_temporal_config *c, const gnn_event_limits *most, const gnn_timeline *l,
                              gnn_reader *r, gnn_builder **out, gnn_error *err)
{
    gnn_builder *b = *out = gnn_calloc(1, sizeof *b);
    if (!b) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *b = (gnn_builder){.config = c, .most = most, .timeline = l, .reader = r};
    gnn_status rc = gnn_buffer_alloc(&b->hop_memory, hop_bytes(c, most), 1, err);
    if (!rc) rc = gnn_temporal_sampler_create(l, r, max_queries(c, most), most->n_sampled, &b->sampler, err);
    for (int k = 0; k < N_NUMBERINGS && !rc; k++)
        rc = gnn_numbering_open(&b->numberings[k], capacity_of(c, most, k), err);
    if (rc) return gnn_builder_destroy(b), *out = NULL, rc;
    b->hop.times = b->hop_memory.data;
    b->hop.events = b->hop.times + most->n_sampled;
    b->hop.neighbors = (gnn_node *)(b->hop.events + most->n_sampled);
    b->hop.offsets = (int32_t *)(b->hop.neighbors + most->n_sampled);
    return GNN_OK;
}

void gnn_builder_destroy(gnn_builder *b)
{
    if (!b) return;
    gnn_temporal_sampler_destroy(b->sampler);
    for (int k = 0; k < N_NUMBERINGS; k++) gnn_buffer_free(&b->numberings[k].memory);
    gnn_buffer_free(&b->hop_memory);
    gnn_free(b);
}

static int32_t *take_indexes(gnn_builder *b, int64_t n)
{
    return gnn_arena_take(&b->share->arena, n, sizeof(int32_t));
}

static int32_t number_input(gnn_builder *b, gnn_node node, int64_t time)
{
    return gnn_number(&b->numberings[INPUTS], node, b->config->state_per_query ? time : 0);
}

/* Dropout is keyed by the query, so that its place in a batch or on a device changes nothing. */
static const gnn_node *dropout_keys(gnn_builder *b, const gnn_numbering *queries, int32_t n)
{
    gnn_node *keys = gnn_arena_take(&b->share->arena, n, sizeof *keys);
    for (int32_t i = 0; i < n; i++) keys[i] = (gnn_node)gnn_query_hash(queries->nodes[i], queries->times[i]);
    return keys;
}

static gnn_status sample(gnn_builder *b, int snapshot, int hop, const gnn_node *nodes, const int64_t *times, int32_t n,
                         gnn_error *err)
{
    const gnn_temporal_config *c = b->config;
    gnn_hop_rule rule = {c->hops.fanout[hop], c->options.temporal.strategy == GNN_UNIFORM, c->duration, snapshot,
                         gnn_key_fold(gnn_key_fold(b->key, (uint64_t)snapshot), (uint64_t)hop)};
    return gnn_temporal_sample(b->sampler, &rule, nodes, times, n, &b->hop, err);
}

/* Numbers the roots of the scored items [first, first + n) of the batch. An event's pairs are its own and then its
 * negatives'. */
static void list_pairs(gnn_builder *b, const int64_t *times, int32_t first, int32_t n)
{
    const gnn_subject *subject = b->subject;
    const gnn_event_batch *batch = b->batch;
    gnn_event_input *in = &b->share->input;
    gnn_arena *arena = &b->share->arena;
    gnn_numbering *roots = &b->numberings[QUERIES];
    gnn_key key = gnn_negatives_key(b->pass->seed, b->pass->training ? b->pass->epoch : -1);
    int32_t n_each = subject->n_negatives + 1, n_pairs = n * n_each;
    int32_t *src = take_indexes(b, n_pairs), *dst = take_indexes(b, n_pairs);
    float *targets;
    in->targets = gnn_arena_tensor(arena, n_pairs, 1, &targets).data;
    for (int32_t pair = 0; pair < n_pairs; pair++) {
        int32_t i = first + pair / n_each, k = pair % n_each;
        gnn_node other =
            k ? gnn_negative(subject->negatives, b->pass->training, key, batch->leg.first_scored + i, k - 1)
              : batch->dst[i];
        src[pair] = gnn_number(roots, batch->src[i], times[i]);
        dst[pair] = subject->wants_embeddings ? src[pair] : gnn_number(roots, other, times[i]);
        targets[pair] = k ? 0 : 1;
    }
    b->share->n_scored = n;
    b->share->n_roots = roots->n;
    in->src_picks = gnn_arena_picks(arena, src, n_pairs);
    in->dst_picks = gnn_arena_picks(arena, dst, n_pairs);
    gnn_arena_seal(arena, &in->src_picks, roots->n, b->pass->training);
    gnn_arena_seal(arena, &in->dst_picks, roots->n, b->pass->training);
}

/* The queries so far are the first of a later layer's src. Among the inputs, several may be one. */
static void list_selves(gnn_builder *b, int index, bool among_inputs)
{
    const gnn_numbering *queries = &b->numberings[QUERIES];
    gnn_numbering *selves = &b->numberings[SELVES];
    gnn_event_input *in = &b->share->input;
    gnn_arena *arena = &b->share->arena;
    bool has_inputs = gnn_temporal_input_width(b->config);
    int32_t *picks = take_indexes(b, queries->n);
    gnn_numbering_clear(selves);
    for (int32_t v = 0; v < queries->n; v++)
        picks[v] = !among_inputs ? v
                   : has_inputs  ? gnn_number(selves, 0, number_input(b, queries->nodes[v], queries->times[v]))
                                 : 0;
    *(among_inputs ? &in->dst_selves[index] : &in->self_picks[index]) = gnn_arena_picks(arena, picks, queries->n);
    if (!among_inputs) return;
    gnn_arena_seal(arena, &in->dst_selves[index], has_inputs ? selves->n : 1, b->pass->training);
    int32_t *inputs = take_indexes(b, selves->n);
    for (int32_t i = 0; i < selves->n; i++) inputs[i] = (int32_t)selves->times[i];
    in->self_picks[index] = gnn_arena_picks(arena, inputs, selves->n);
}

/* Makes the block of the queries so far. Their neighbours join them or, in the last hop, the inputs. */
static gnn_status expand(gnn_builder *b, int snapshot, int hop, gnn_error *err)
{
    const gnn_temporal_config *c = b->config;
    gnn_numbering *queries = &b->numberings[QUERIES];
    gnn_arena *arena = &b->share->arena;
    int32_t n = queries->n;
    gnn_status rc = sample(b, snapshot, hop, queries->nodes, queries->times, n, err);
    if (rc) return rc;
    const gnn_hop *h = &b->hop;
    int32_t n_edges = h->offsets[n];
    bool is_last = hop + 1 == c->n_layers, has_src = !is_last || gnn_temporal_input_width(c);
    int32_t *src = has_src ? take_indexes(b, n_edges) : NULL;
    int32_t *rows = c->n_event_features ? take_indexes(b, n_edges) : NULL;
    float *ages;
    int index = snapshot * c->n_layers + c->n_layers - 1 - hop;
    gnn_event_edges *edges = &b->share->input.edges[index];
    *edges = (gnn_event_edges){.block = {.n_dst = n, .n_edges = n_edges, .src = src}};
    list_selves(b, index, is_last);
    edges->block.dst_nodes = dropout_keys(b, queries, n);
    edges->block.offsets = gnn_arena_copy(arena, h->offsets, n + 1, sizeof(int32_t));
    edges->ages = gnn_arena_tensor(arena, n_edges, 1, &ages).data;
    edges->rows = rows ? gnn_arena_on_device(arena, rows) : NULL;
    for (int32_t v = 0; v < n; v++) {
        for (int32_t e = h->offsets[v]; e < h->offsets[v + 1]; e++) {
            int64_t time = c->options.temporal.prop_time == GNN_ON ? queries->times[v] : h->times[e];
            ages[e] = (float)gnn_timeline_age(b->timeline, queries->times[v], h->times[e]);
            if (src)
                src[e] = is_last ? number_input(b, h->neighbors[e], time) : gnn_number(queries, h->neighbors[e], time);
            if (rows) rows[e] = gnn_number(&b->numberings[EVENTS], 0, h->events[e]);
        }
    }
    if (is_last) return GNN_OK; /* Its src are not all known yet. */
    gnn_arena_seal(arena, &edges->block, queries->n, b->pass->training);
    gnn_arena_seal(arena, &b->share->input.self_picks[index], queries->n, b->pass->training);
    return GNN_OK;
}

static gnn_status list_layers(gnn_builder *b, gnn_error *err)
{
    const gnn_temporal_config *c = b->config;
    gnn_event_share *s = b->share;
    gnn_numbering *queries = &b->numberings[QUERIES];
    gnn_status rc = GNN_OK;
    for (int snapshot = 0; snapshot < c->n_snapshots && c->n_layers; snapshot++) {
        if (queries->n > s->n_roots) { /* Each snapshot starts from the roots, which keep their places. */
            gnn_numbering_clear(queries);
            for (int32_t i = 0; i < s->n_roots; i++) gnn_number(queries, queries->nodes[i], queries->times[i]);
        }
        for (int hop = 0; hop < c->n_layers && !rc; hop++) rc = expand(b, snapshot, hop, err);
    }
    if (c->n_layers) return rc;
    int32_t *inputs = take_indexes(b, s->n_roots);
    for (int32_t i = 0; i < s->n_roots; i++) inputs[i] = number_input(b, queries->nodes[i], queries->times[i]);
    s->input.root_picks = gnn_arena_picks(&s->arena, s->root_inputs = inputs, s->n_roots);
    s->root_times = gnn_arena_copy(&b->batch->notes, queries->times, s->n_roots, sizeof(int64_t));
    s->input.idleness = gnn_arena_tensor(&s->arena, s->n_roots, 1, &s->idleness);
    return GNN_OK;
}

static void post(gnn_builder *b, gnn_node receiver, int32_t end, bool is_own)
{
    b->batch->posts[b->batch->n_posts++] = (gnn_post){gnn_number(&b->numberings[RECEIVERS], receiver, 0), end, is_own};
}

/* For the written events [first, first + n) of the batch. A node's own mail comes last, so that `last` keeps it. */
static gnn_status list_posts(gnn_builder *b, const gnn_node *src, const gnn_node *dst, int32_t first, int32_t n,
                             gnn_error *err)
{
    const gnn_temporal_config *c = b->config;
    gnn_event_share *s = b->share;
    gnn_arena *notes = &b->batch->notes;
    int32_t n_ends = 2 * n, *inputs = take_indexes(b, n_ends), *rows = gnn_arena_take(notes, n, sizeof *rows);
    gnn_node *ends = gnn_arena_take(notes, n_ends, sizeof *ends);
    int64_t *times = gnn_arena_take(notes, n_ends, sizeof *times);
    for (int32_t k = 0; k < n_ends; k++) {
        int32_t i = first + k / 2;
        ends[k] = k % 2 ? dst[i] : src[i], times[k] = b->batch->times[i];
        inputs[k] = number_input(b, ends[k], times[k]);
        rows[k / 2] = c->n_event_features ? gnn_number(&b->numberings[EVENTS], 0, b->batch->leg.first + i) : 0;
    }
    s->n_written = n, s->written_rows = rows;
    s->input.end_picks = gnn_arena_picks(&s->arena, inputs, n_ends);
    gnn_status rc = c->forwards_mail ? sample(b, 0, 0, ends, times, n_ends, err) : GNN_OK;
    for (int32_t k = 0; k < n_ends && !rc; k += 2) {
        for (int32_t end = k; end < k + 2 && c->forwards_mail; end++)
            for (int32_t e = b->hop.offsets[end]; e < b->hop.offsets[end + 1]; e++)
                post(b, b->hop.neighbors[e], 2 * first + end, false);
        for (int32_t end = k; end < k + 2; end++) post(b, ends[end], 2 * first + end, true);
    }
    return rc;
}

static void list_mailbox(gnn_builder *b)
{
    gnn_event_share *s = b->share;
    int32_t n_mails = b->config->n_mails, n_edges = s->n_inputs * n_mails;
    int32_t *offsets = take_indexes(b, s->n_inputs + 1), *rows = take_indexes(b, n_edges);
    for (int32_t i = 0; i <= s->n_inputs; i++) offsets[i] = i * n_mails;
    for (int32_t e = 0; e < n_edges; e++) rows[e] = s->input_nodes[e / n_mails] * n_mails + e % n_mails;
    gnn_block block = {.n_dst = s->n_inputs, .n_edges = n_edges, .offsets = offsets};
    block.dst_nodes = dropout_keys(b, &b->numberings[INPUTS], s->n_inputs);
    gnn_arena_seal(&s->arena, &block, 0, false);
    s->input.mailbox = (gnn_event_edges){block, s->input.ages.data, gnn_arena_on_device(&s->arena, rows)};
}

/* Once all inputs are known: their nodes, the blocks that read them, and room for the rows that come later. */
static void list_inputs(gnn_builder *b)
{
    const gnn_temporal_config *c = b->config;
    const gnn_numbering *inputs = &b->numberings[INPUTS], *events = &b->numberings[EVENTS];
    gnn_numbering *nodes = &b->numberings[NODES];
    gnn_event_share *s = b->share;
    gnn_event_input *in = &s->input;
    gnn_arena *arena = &s->arena, *notes = &b->batch->notes;
    bool training = b->pass->training;
    int32_t *input_nodes = take_indexes(b, s->n_inputs = inputs->n);
    for (int32_t i = 0; i < inputs->n; i++) input_nodes[i] = gnn_number(nodes, inputs->nodes[i], 0);
    s->input_nodes = input_nodes;
    s->input_times = gnn_arena_copy(notes, inputs->times, inputs->n, sizeof(int64_t));
    s->nodes = gnn_arena_copy(notes, nodes->nodes, s->n_nodes = nodes->n, sizeof(gnn_node));
    s->events = gnn_arena_copy(notes, events->times, s->n_events = events->n, sizeof(int64_t));

    if (c->state_per_query) in->node_picks = gnn_arena_picks(arena, input_nodes, inputs->n);
    gnn_arena_seal(arena, &in->node_picks, nodes->n, training);
    gnn_arena_seal(arena, &in->root_picks, inputs->n, training);
    gnn_arena_seal(arena, &in->end_picks, inputs->n, false);
    for (int i = 0; i < c->n_snapshots * c->n_layers; i += c->n_layers) {
        gnn_arena_seal(arena, &in->edges[i].block, inputs->n, training && (c->state_width || c->learned_width));
        gnn_arena_seal(arena, &in->self_picks[i], inputs->n, training);
    }
    float *zero, *ones;
    in->zero = gnn_arena_tensor(arena, 1, 1, &zero);
    in->ones = gnn_arena_tensor(arena, 1, c->width, &ones);
    *zero = 0;
    for (int32_t j = 0; j < c->width; j++) ones[j] = 1;
    in->node_features = gnn_arena_tensor(arena, nodes->n, c->n_node_features, &s->node_features);
    in->event_features = gnn_arena_tensor(arena, events->n, c->n_event_features, &s->event_features);
    in->state = gnn_arena_tensor(arena, nodes->n, c->state_width, &s->state);
    in->mails = gnn_arena_tensor(arena, (int64_t)nodes->n * c->n_mails, c->mail_width, &s->mails);
    in->ages = gnn_arena_tensor(arena, (int64_t)inputs->n * c->n_mails, 1, &s->ages);
    if (c->options.temporal.updater == GNN_UPDATER_TRANSFORMER) list_mailbox(b);
}

static gnn_status time_of(gnn_builder *b, int64_t event, int64_t *time, gnn_error *err)
{
    *time = INT64_MAX;
    return event < b->timeline->n_events ? gnn_timeline_events(b->timeline, b->reader, event, 1, NULL, NULL, time, err)
                                         : GNN_OK;
}

static gnn_status read_scored(gnn_builder *b, int64_t *times, gnn_error *err)
{
    gnn_event_batch *batch = b->batch;
    int32_t n = batch->leg.n_scored;
    batch->src = gnn_arena_take(&batch->notes, n, sizeof(gnn_node));
    batch->dst = gnn_arena_take(&batch->notes, n, sizeof(gnn_node));
    if (n && !b->subject->questions)
        return gnn_timeline_events(b->timeline, b->reader, batch->leg.first_scored, n, batch->src, batch->dst, times,
                                   err);
    for (int32_t i = 0; i < n; i++) {
        const gnn_question *q = &b->subject->questions[batch->leg.first_scored + i];
        batch->src[i] = q->src, batch->dst[i] = q->dst, times[i] = q->time;
    }
    return GNN_OK;
}

static void list_pins(gnn_builder *b)
{
    gnn_event_batch *batch = b->batch;
    const gnn_numbering *receivers = &b->numberings[RECEIVERS];
    batch->pinned_nodes = gnn_arena_take(&batch->notes, b->most->n_pins, sizeof(int64_t));
    batch->pins = gnn_arena_take(&batch->notes, b->most->n_pins, sizeof(void *));
    for (gnn_event_share *s = batch->shares; s < batch->shares + b->most->n_shares; s++) {
        s->pins = batch->pins + batch->n_pins;
        for (int32_t i = 0; i < s->n_nodes; i++) batch->pinned_nodes[batch->n_pins++] = s->nodes[i];
    }
    for (int32_t i = 0; i < receivers->n; i++) batch->pinned_nodes[batch->n_pins++] = receivers->nodes[i];
    batch->n_receivers = receivers->n;
}

gnn_status gnn_builder_build(gnn_builder *b, const gnn_pass *pass, int64_t index, const gnn_subject *subject,
                             gnn_event_batch *batch, gnn_error *err)
{
    b->pass = pass, b->subject = subject, b->batch = batch;
    b->key = gnn_pass_key(pass, GNN_FOR_SAMPLING, index);
    gnn_leg leg = batch->leg;
    gnn_arena *notes = &batch->notes;
    notes->used = 0;
    batch->n_posts = batch->n_receivers = 0, batch->n_pins = 0;
    batch->posts = gnn_arena_take(notes, b->most->n_posts, sizeof(gnn_post));
    batch->times = gnn_arena_take(notes, leg.n_written, sizeof(int64_t));
    int64_t *times = gnn_arena_take(notes, leg.n_scored, sizeof *times);
    gnn_node *src = gnn_arena_take(notes, leg.n_written, sizeof *src),
             *dst = gnn_arena_take(notes, leg.n_written, sizeof *dst);
    gnn_status rc = read_scored(b, times, err);
    if (!rc && leg.n_written)
        rc = gnn_timeline_events(b->timeline, b->reader, leg.first, leg.n_written, src, dst, batch->times, err);
    if (!rc) rc = time_of(b, leg.first, &batch->now, err);
    if (!rc) rc = time_of(b, leg.first + leg.n_written, &batch->next, err);

    gnn_numbering_clear(&b->numberings[RECEIVERS]);
    for (int64_t r = 0, n = b->most->n_shares; r < n && !rc; r++) {
        b->share = &batch->shares[r];
        *b->share = (gnn_event_share){.arena.stage = b->share->arena.stage};
        for (int k = 0; k < RECEIVERS; k++) gnn_numbering_clear(&b->numberings[k]);
        int32_t first_scored = (int32_t)(leg.n_scored * r / n), first_written = (int32_t)(leg.n_written * r / n);
        list_pairs(b, times, first_scored, (int32_t)(leg.n_scored * (r + 1) / n) - first_scored);
        rc = list_layers(b, err);
        if (!rc)
            rc = list_posts(b, src, dst, first_written, (int32_t)(leg.n_written * (r + 1) / n) - first_written, err);
        if (!rc) list_inputs(b);
    }
    if (!rc && b->config->state_width) list_pins(b);
    return rc;
}
