#include "train/predict/halves.h"

#define BATCH_BYTES (6 * GNN_MIB) /* of its widest tensor */
enum { MAX_BATCH_ROWS = 16384 };

/* Each node is its own only src. The op that would read the edges never runs. */
static gnn_var run_layer(const gnn_model *m, gnn_tape *tape, int layer, gnn_block *block, float *input)
{
    gnn_tensor rows = {.n_rows = block->n_src = block->n_dst, .width = m->layers[layer].n_inputs, .data = input};
    return gnn_model_layer(m, tape, layer, block, gnn_tape_input(tape, rows), NULL);
}

typedef struct probe {
    gnn_cut *cut;
    float input; /* Only its address is used. */
    int n_ops;
} probe;

static gnn_status describe(void *context, const gnn_call *c, gnn_error *err)
{
    (void)err;
    probe *p = context;
    p->n_ops++;
    p->cut->op = c->op;
    p->cut->width = c->out.width;
    p->cut->heads = c->in[1].width;
    p->cut->sends_input = c->in[0].data == &p->input && !c->in[1].width;
    return GNN_OK;
}

static size_t batch_bytes(const gnn_cut *cut, int32_t width)
{
    return (size_t)cut->batch_rows * (size_t)width * sizeof(float);
}

static int32_t result_width(const gnn_cut *cut)
{
    return (int32_t)gnn_max(cut->n_outputs, cut->sends_input ? 0 : gnn_cut_message_width(cut));
}

gnn_status gnn_cut_find(gnn_trainer *t, int layer, gnn_cut *cut, gnn_error *err)
{
    const gnn_layer *l = &t->model.layers[layer];
    int64_t n_rows = (int64_t)(BATCH_BYTES / sizeof(float)) / gnn_max(l->n_inputs, l->n_outputs);
    *cut = (gnn_cut){.layer = layer, .n_inputs = l->n_inputs, .n_outputs = l->n_outputs};
    cut->batch_rows = (int32_t)gnn_max(1, gnn_min(gnn_min(n_rows, MAX_BATCH_ROWS), t->data.graph.n_nodes));
    probe p = {.cut = cut};
    gnn_tape *tape = t->ranks[0].tape;
    gnn_tape_divert(tape, describe, &p);
    gnn_tape_begin_rehearsal(tape, false);
    run_layer(&t->model, tape, layer, &(gnn_block){.n_dst = cut->batch_rows}, &p.input);
    size_t on_device = gnn_tape_end_rehearsal(tape) + batch_bytes(cut, cut->n_inputs + 1);
    gnn_tape_divert(tape, NULL, NULL);
    size_t pinned = batch_bytes(cut, cut->n_inputs + cut->width + result_width(cut));
    cut->host_bytes = (size_t)t->devices.n * (pinned + (t->devices.backend->is_host ? on_device : 0));
    gnn_status rc = gnn_tape_status(tape, err);
    if (rc || p.n_ops == 1) return rc;
    return gnn_fail(err, GNN_EUSAGE, "exact mode needs layers that follow the edges once; use --mode sampled");
}

typedef struct lane {
    gnn_device *device;
    gnn_tape *tape;
    gnn_buffer input, sums, result; /* pinned */
    gnn_buffer input_on_device, identity;
    int32_t n_rows;
    bool finishes;
} lane;

struct gnn_halves {
    gnn_trainer *trainer;
    const gnn_cut *cut;
    const gnn_node_rows *input;
    lane lanes[GNN_MAX_DEVICES];
};

static size_t tensor_bytes(const gnn_tensor *t)
{
    return (size_t)t->n_rows * (size_t)t->width * sizeof(float);
}

/* In the first half, the rest of the layer runs on sums that mean nothing, and its output is dropped. */
static gnn_status exchange(void *context, const gnn_call *c, gnn_error *err)
{
    const lane *l = context;
    gnn_device *d = l->device;
    gnn_status rc = d->backend->upload(d, GNN_COMPUTE_STREAM, c->out.data, l->sums.data, tensor_bytes(&c->out), err);
    char *to = l->result.data;
    for (const gnn_tensor *in = c->in; !rc && !l->finishes && in->width; to += tensor_bytes(in++))
        rc = d->backend->download(d, GNN_COMPUTE_STREAM, to, in->data, tensor_bytes(in), err);
    return rc;
}

static gnn_status open_lane(lane *l, const gnn_cut *cut, const gnn_params *params, gnn_error *err)
{
    gnn_device *d = l->device = params->device;
    const gnn_backend *be = d->backend;
    gnn_status rc = gnn_tape_create(params, &l->tape, err);
    if (!rc) rc = be->alloc(d, GNN_PINNED_MEMORY, batch_bytes(cut, cut->n_inputs), &l->input, err);
    if (!rc) rc = be->alloc(d, GNN_PINNED_MEMORY, batch_bytes(cut, cut->width), &l->sums, err);
    if (!rc) rc = be->alloc(d, GNN_PINNED_MEMORY, batch_bytes(cut, result_width(cut)), &l->result, err);
    if (!rc) rc = be->alloc(d, GNN_DEVICE_MEMORY, batch_bytes(cut, cut->n_inputs), &l->input_on_device, err);
    if (!rc) rc = be->alloc(d, GNN_DEVICE_MEMORY, batch_bytes(cut, 1), &l->identity, err);
    if (rc) return rc;
    gnn_tape_divert(l->tape, exchange, l);
    memset(l->sums.data, 0, batch_bytes(cut, cut->width));
    for (int32_t i = 0; i < cut->batch_rows; i++) ((int32_t *)l->input.data)[i] = i;
    return gnn_device_write(d, l->identity.data, l->input.data, batch_bytes(cut, 1), err);
}

gnn_status gnn_halves_open(gnn_trainer *t, const gnn_cut *cut, const gnn_node_rows *input, gnn_halves **out,
                           gnn_error *err)
{
    gnn_halves *h = *out = gnn_calloc(1, sizeof *h);
    if (!h) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *h = (gnn_halves){.trainer = t, .cut = cut, .input = input};
    gnn_status rc = GNN_OK;
    for (int r = 0; r < t->devices.n && !rc; r++) rc = open_lane(&h->lanes[r], cut, &t->ranks[r].params, err);
    return rc;
}

void gnn_halves_close(gnn_halves *h)
{
    if (!h) return;
    for (lane *l = h->lanes; l < h->lanes + GNN_MAX_DEVICES && l->device; l++) {
        gnn_buffer *pinned[] = {&l->input, &l->sums, &l->result};
        for (size_t i = 0; i < GNN_COUNT_OF(pinned); i++)
            l->device->backend->release(l->device, GNN_PINNED_MEMORY, pinned[i]);
        l->device->backend->release(l->device, GNN_DEVICE_MEMORY, &l->input_on_device);
        l->device->backend->release(l->device, GNN_DEVICE_MEMORY, &l->identity);
        gnn_tape_destroy(l->tape);
    }
    gnn_free(h);
}

static gnn_status compute(void *context, int rank, gnn_error *err)
{
    const gnn_halves *h = context;
    const lane *l = &h->lanes[rank];
    gnn_device *d = l->device;
    const gnn_backend *be = d->backend;
    if (!l->n_rows) return GNN_OK;
    gnn_status rc = be->upload(d, GNN_COMPUTE_STREAM, l->input_on_device.data, l->input.data,
                               (size_t)l->n_rows * (size_t)h->cut->n_inputs * sizeof(float), err);
    if (rc) return rc;
    gnn_block block = {.n_dst = l->n_rows, .dst_in_src = l->identity.data};
    gnn_tape_reset(l->tape);
    const gnn_tensor *output =
        gnn_tape_value(l->tape, run_layer(&h->trainer->model, l->tape, h->cut->layer, &block, l->input_on_device.data));
    rc = gnn_tape_status(l->tape, err);
    if (!rc && l->finishes)
        rc = be->download(d, GNN_COMPUTE_STREAM, l->result.data, output->data, tensor_bytes(output), err);
    if (!rc) rc = be->mark(d, GNN_COMPUTE_STREAM, GNN_FENCE_RESULT, err);
    return rc ? rc : be->wait(d, GNN_FENCE_RESULT, err);
}

static void raise_alarm(void *context, const gnn_error *cause)
{
    gnn_trainer_abandon(((gnn_halves *)context)->trainer, cause);
}

static gnn_status append(const gnn_cut *cut, const lane *l, gnn_sheet *out, gnn_error *err)
{
    const float *result = l->result.data;
    int64_t n = l->n_rows;
    if (l->finishes) return gnn_sheet_append(out, result, n * cut->n_outputs, err);
    const float *src_scores = result + n * cut->width, *dst_scores = src_scores + n * cut->heads;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i++) {
        rc = gnn_sheet_append(out, result + i * cut->width, cut->width, err);
        if (!rc) rc = gnn_sheet_append(out, src_scores + i * cut->heads, cut->heads, err);
        if (!rc) rc = gnn_sheet_append(out, dst_scores + i * cut->heads, cut->heads, err);
    }
    return rc;
}

int64_t gnn_halves_round(const gnn_halves *h)
{
    return (int64_t)h->trainer->devices.n * h->cut->batch_rows;
}

gnn_status gnn_halves_run(gnn_halves *h, const gnn_node *nodes, int64_t n, const float *sums, gnn_sheet *out,
                          gnn_error *err)
{
    const gnn_cut *cut = h->cut;
    lane *end = h->lanes + h->trainer->devices.n;
    gnn_status rc = GNN_OK;
    for (int64_t first = 0; first < n && !rc;) {
        for (lane *l = h->lanes; l < end && !rc; first += l++->n_rows) {
            l->n_rows = (int32_t)gnn_min(cut->batch_rows, n - first);
            l->finishes = sums != NULL;
            if (sums) memcpy(l->sums.data, sums + first * cut->width, (size_t)l->n_rows * cut->width * sizeof(float));
            rc = gnn_node_rows_read_floats(h->input, nodes + first, l->n_rows, l->input.data, err);
        }
        if (!rc) rc = gnn_team_run(h->trainer->team, compute, raise_alarm, h, err);
        for (const lane *l = h->lanes; l < end && !rc; l++) rc = append(cut, l, out, err);
    }
    return rc;
}
