#include "train/temporal/state.h"

/* Times count from the first event's, so that a row of zeros is a node's start. */
typedef struct slot {
    uint64_t time; /* of the latest mail in it */
    double lag;    /* from the mails' mean time to that; or with --state-time mail, all that the updater encodes */
} slot;

/* Behind its slots come the memory and each slot's mail. A second row uses only its memory and first slot. */
typedef struct row {
    uint64_t updated_at, held_at;
    int32_t cursor;
    int32_t n_held_mails;
    bool holds_state;
    slot slots[];
} row;

/* What a batch has done to one receiver; the second of each pair is for its held row. */
typedef struct receipt {
    row *rows[2];
    uint64_t updated_at; /* as the batch read it */
    int32_t n_mails[2];
    bool has_state[2];
} receipt;

size_t gnn_state_row_bytes(const gnn_temporal_config *c)
{
    size_t n_floats = (size_t)c->state_width + (size_t)c->n_mails * (size_t)c->mail_width;
    return gnn_round_up(sizeof(row) + (size_t)c->n_mails * sizeof(slot) + n_floats * sizeof(float), 8);
}

size_t gnn_state_bytes(const gnn_temporal_config *c, const gnn_event_limits *most)
{
    return (size_t)most->n_receivers * sizeof(receipt) + (size_t)most->n_pins * 3 * sizeof(int64_t) +
           (size_t)c->mail_width * sizeof(float);
}

gnn_status gnn_state_open(gnn_state *s, gnn_error *err)
{
    size_t n_pins = (size_t)s->most->n_pins;
    gnn_status rc = gnn_buffer_alloc(&s->receipts, (size_t)s->most->n_receivers, sizeof(receipt), err);
    if (!rc) rc = gnn_buffer_alloc(&s->held_nodes, n_pins, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&s->held_rows, n_pins, sizeof(void *), err);
    if (!rc) rc = gnn_buffer_alloc(&s->owners, n_pins, sizeof(int64_t), err);
    return rc ? rc : gnn_buffer_alloc(&s->mail, (size_t)s->config->mail_width, sizeof(float), err);
}

void gnn_state_close(gnn_state *s)
{
    gnn_buffer *buffers[] = {&s->receipts, &s->held_nodes, &s->held_rows, &s->owners, &s->mail};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
}

static float *state_of(const gnn_state *s, const row *r)
{
    return (float *)(r->slots + s->config->n_mails);
}

static float *mail_of(const gnn_state *s, const row *r, int64_t k)
{
    return state_of(s, r) + s->config->state_width + k * s->config->mail_width;
}

static void copy_floats(float *to, const float *from, int64_t n)
{
    memcpy(to, from, (size_t)n * sizeof(float));
}

/* A question may come before the first event. */
static uint64_t since_start(const gnn_state *s, int64_t time)
{
    return (uint64_t)gnn_max(time, s->timeline->first_time) - (uint64_t)s->timeline->first_time;
}

/* Negative where a neighbour is asked for at the time of an older event than its last. */
static double elapsed(const gnn_state *s, uint64_t now, uint64_t then)
{
    return (now < then ? -(double)(then - now) : (double)(now - then)) * s->timeline->unit;
}

static int32_t take_slot(const gnn_state *s, row *r)
{
    int32_t k = r->cursor;
    r->cursor = (k + 1) % s->config->n_mails;
    return k;
}

static void release_held(const gnn_state *s, row *r, const row *held)
{
    int32_t k = take_slot(s, r);
    r->slots[k] = held->slots[0];
    copy_floats(mail_of(s, r, k), mail_of(s, held, 0), s->config->mail_width);
    if (r->holds_state)
        copy_floats(state_of(s, r), state_of(s, held), s->config->state_width), r->updated_at = r->held_at;
    r->n_held_mails = 0, r->holds_state = false;
    gnn_ledger_mark(s->ledger, r);
}

/* Releases what the batch's pins from `first` on hold from before `now`. */
static gnn_status settle(gnn_state *s, const gnn_event_batch *batch, int64_t first, int64_t now, gnn_error *err)
{
    int64_t n = 0, *nodes = s->held_nodes.data, *owners = s->owners.data;
    for (int64_t i = first; i < batch->n_pins; i++) {
        const row *r = batch->pins[i];
        if (r->n_held_mails && r->held_at < since_start(s, now))
            owners[n] = i, nodes[n++] = s->timeline->n_nodes + batch->pinned_nodes[i];
    }
    void **held = s->held_rows.data;
    gnn_status rc = n ? gnn_ledger_pin(s->ledger, nodes, n, held, err) : GNN_OK;
    if (rc || !n) return rc;
    for (int64_t k = 0; k < n; k++) {
        row *r = batch->pins[owners[k]];
        if (r->n_held_mails) release_held(s, r, held[k]); /* A node may be pinned more than once. */
    }
    gnn_ledger_unpin(s->ledger, held, n);
    return GNN_OK;
}

gnn_status gnn_state_settle(gnn_state *s, const gnn_event_batch *batch, gnn_error *err)
{
    return settle(s, batch, 0, batch->now, err);
}

static double age_of(const gnn_state *s, const row *r, int32_t k, int64_t time)
{
    const gnn_temporal_options *p = &s->config->options.temporal;
    if (p->state_time == GNN_AT_MAIL) return r->slots[k].lag;
    if (p->updater != GNN_UPDATER_TRANSFORMER) return elapsed(s, since_start(s, time), r->updated_at);
    return elapsed(s, since_start(s, time), r->slots[k].time) + r->slots[k].lag;
}

void gnn_state_read(const gnn_state *s, const gnn_event_share *share)
{
    const gnn_temporal_config *c = s->config;
    int64_t n_mail_floats = (int64_t)c->n_mails * c->mail_width;
    for (int64_t i = 0; i < share->n_nodes; i++) {
        copy_floats(share->state + i * c->state_width, state_of(s, share->pins[i]), c->state_width);
        copy_floats(share->mails + i * n_mail_floats, mail_of(s, share->pins[i], 0), n_mail_floats);
    }
    for (int64_t i = 0; i < share->n_inputs; i++)
        for (int32_t k = 0; k < c->n_mails; k++)
            share->ages[i * c->n_mails + k] =
                (float)age_of(s, share->pins[share->input_nodes[i]], k, share->input_times[i]);
    for (int32_t i = 0; i < share->n_roots && c->options.temporal.encoder == GNN_ENCODER_JODIE; i++) {
        const row *r = share->pins[share->input_nodes[share->root_inputs[i]]];
        uint64_t now = since_start(s, share->root_times[i]);
        share->idleness[i] = (float)(elapsed(s, now, r->updated_at) / (elapsed(s, now, 0) + 1));
    }
}

/* One end of an event, as its share computed it. */
typedef struct sender {
    const float *own, *other, *features;
    uint64_t time;
    bool is_held;
} sender;

static void compose(const gnn_state *s, const sender *from, float *mail)
{
    int64_t width = s->config->state_width;
    copy_floats(mail, from->own, width);
    copy_floats(mail + width, from->other, width);
    copy_floats(mail + 2 * width, from->features, s->config->n_event_features);
}

/* Posts arrive from the latest back, so the first is the one that `last` keeps. */
static void deliver(const gnn_state *s, receipt *to, const sender *from)
{
    const gnn_temporal_config *c = s->config;
    bool averages = c->options.temporal.mail == GNN_MEAN_MAIL, is_first = !to->n_mails[from->is_held];
    if (!is_first && !averages) return;
    row *owner = to->rows[0], *r = to->rows[from->is_held];
    int32_t n = ++to->n_mails[from->is_held], k = 0;
    if (from->is_held) n = owner->n_held_mails = averages ? owner->n_held_mails + 1 : 1, owner->held_at = from->time;
    else k = is_first ? take_slot(s, r) : (r->cursor + c->n_mails - 1) % c->n_mails;

    slot *at = &r->slots[k];
    float *mail = mail_of(s, r, k), *another = s->mail.data;
    if (n == 1) *at = (slot){.time = from->time};
    double lag = c->options.temporal.state_time == GNN_AT_MAIL ? elapsed(s, from->time, to->updated_at)
                                                               : elapsed(s, at->time, from->time);
    at->lag += (lag - at->lag) / n;
    compose(s, from, n == 1 ? mail : another);
    for (int32_t j = 0; n > 1 && j < c->mail_width; j++) mail[j] += (another[j] - mail[j]) / (float)n;
}

static void remember(const gnn_state *s, receipt *to, const sender *from)
{
    if (to->has_state[from->is_held]) return;
    to->has_state[from->is_held] = true;
    copy_floats(state_of(s, to->rows[from->is_held]), from->own, s->config->state_width);
    if (from->is_held) to->rows[0]->holds_state = true;
    else to->rows[0]->updated_at = from->time;
}

static void deliver_all(const gnn_state *s, const gnn_event_batch *batch, const float *const *updated)
{
    const gnn_temporal_config *c = s->config;
    int r = s->most->n_shares;
    int64_t first = batch->leg.n_written; /* of share r's events */
    for (int32_t i = batch->n_posts - 1; i >= 0; i--) {
        const gnn_post *p = &batch->posts[i];
        while (p->end / 2 < first) first -= batch->shares[--r].n_written;
        const gnn_event_share *share = &batch->shares[r];
        int64_t end = p->end - 2 * first, time = batch->times[p->end / 2];
        sender from = {updated[r] + end * c->state_width, updated[r] + (end ^ 1) * c->state_width,
                       share->event_features + (int64_t)share->written_rows[end / 2] * c->n_event_features,
                       since_start(s, time), time == batch->next};
        receipt *to = (receipt *)s->receipts.data + p->receiver;
        deliver(s, to, &from);
        if (p->is_own) remember(s, to, &from);
    }
}

gnn_status gnn_state_write(gnn_state *s, const gnn_event_batch *batch, const float *const *updated, gnn_error *err)
{
    int64_t first_pin = batch->n_pins - batch->n_receivers, n_held = 0;
    receipt *receipts = s->receipts.data;
    for (int32_t i = 0; i < batch->n_receivers; i++) {
        row *r = batch->pins[first_pin + i];
        receipts[i] = (receipt){.rows = {r}, .updated_at = r->updated_at};
    }
    gnn_status rc = settle(s, batch, first_pin, batch->next, err);
    if (rc) return rc;

    int64_t *nodes = s->held_nodes.data, *owners = s->owners.data;
    for (int32_t i = batch->n_posts - 1; i >= 0 && batch->times[batch->posts[i].end / 2] == batch->next; i--) {
        const gnn_post *p = &batch->posts[i];
        receipt *to = &receipts[p->receiver];
        if (to->rows[1]) continue;
        to->rows[1] = to->rows[0]; /* It stands in until that is pinned. */
        owners[n_held] = p->receiver;
        nodes[n_held++] = s->timeline->n_nodes + batch->pinned_nodes[first_pin + p->receiver];
    }
    void **held = s->held_rows.data;
    rc = n_held ? gnn_ledger_pin(s->ledger, nodes, n_held, held, err) : GNN_OK;
    if (rc) return rc;
    for (int64_t k = 0; k < n_held; k++) receipts[owners[k]].rows[1] = held[k];
    deliver_all(s, batch, updated);
    for (int32_t i = 0; i < batch->n_receivers; i++) gnn_ledger_mark(s->ledger, receipts[i].rows[0]);
    for (int64_t k = 0; k < n_held; k++) gnn_ledger_mark(s->ledger, held[k]);
    gnn_ledger_unpin(s->ledger, held, n_held);
    return GNN_OK;
}
