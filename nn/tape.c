#include "nn/tape.h"

#include <assert.h>

enum { MAX_VARS = 512, MAX_BUFFERS = 3 * MAX_VARS };

typedef struct var {
    gnn_call call; /* call.out is the value; the rest is set only for an op's result */
    gnn_var inputs[GNN_MAX_INPUTS];
    const gnn_param *param;
    bool is_result, wants_grad, has_grad;
    float *grad;
} var;

struct gnn_tape {
    const gnn_params *params;
    gnn_device *device;
    gnn_buffer one; /* the gradient of the loss */
    var vars[MAX_VARS];
    int n_vars;
    int next_backward; /* 0 until the backward pass begins */
    gnn_buffer buffers[MAX_BUFFERS];
    int n_buffers;
    bool rehearsing, reserving;
    size_t step_bytes;
    gnn_divert_fn *divert;
    void *divert_context;
    gnn_status status;
    gnn_error error;
};

gnn_status gnn_tape_create(const gnn_params *params, gnn_tape **out, gnn_error *err)
{
    *out = NULL;
    gnn_tape *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    t->params = params;
    t->device = params->device;
    gnn_tape_reset(t);
    gnn_status rc = t->device->backend->alloc(t->device, GNN_DEVICE_MEMORY, sizeof(float), &t->one, err);
    if (!rc) rc = gnn_device_write(t->device, t->one.data, &(float){1}, sizeof(float), err);
    if (rc) gnn_tape_destroy(t);
    else *out = t;
    return rc;
}

void gnn_tape_destroy(gnn_tape *t)
{
    if (!t) return;
    t->device->backend->release(t->device, GNN_DEVICE_MEMORY, &t->one);
    for (int i = 0; i < MAX_BUFFERS; i++) t->device->backend->release(t->device, GNN_DEVICE_MEMORY, &t->buffers[i]);
    gnn_free(t);
}

void gnn_tape_reset(gnn_tape *t)
{
    t->n_vars = 1; /* Number 0 is the absent tensor. */
    t->n_buffers = t->next_backward = 0;
    t->step_bytes = 0;
}

void gnn_tape_begin_rehearsal(gnn_tape *t, bool reserve)
{
    gnn_tape_reset(t);
    t->rehearsing = true;
    t->reserving = reserve;
}

size_t gnn_tape_end_rehearsal(gnn_tape *t)
{
    t->rehearsing = false;
    return t->step_bytes;
}

gnn_status gnn_tape_status(const gnn_tape *t, gnn_error *err)
{
    if (t->status) *err = t->error;
    return t->status;
}

static float *take_buffer(gnn_tape *t, const gnn_tensor *shape)
{
    if (!shape->width || t->status) return NULL;
    gnn_buffer *b = &t->buffers[t->n_buffers++];
    size_t bytes = (size_t)shape->n_rows * (size_t)shape->width * sizeof(float);
    t->step_bytes += bytes;
    if (!t->rehearsing || t->reserving)
        t->status = gnn_device_reserve(t->device, GNN_DEVICE_MEMORY, b, bytes, &t->error);
    return b->data;
}

static gnn_var push(gnn_tape *t, const var *v)
{
    assert(t->n_vars < MAX_VARS);
    t->vars[t->n_vars] = *v;
    return (gnn_var){t->n_vars++};
}

gnn_var gnn_tape_input(gnn_tape *t, gnn_tensor tensor)
{
    return push(t, &(var){.call.out = tensor});
}

gnn_var gnn_tape_param(gnn_tape *t, const gnn_param *param)
{
    if (!param) return (gnn_var){0};
    for (int id = 1; id < t->n_vars; id++)
        if (t->vars[id].param == param) return (gnn_var){id}; /* A second use must add to the first one's gradient. */
    var v = {.call.out = {.n_rows = param->n_rows, .width = param->width}, .param = param, .wants_grad = true};
    if (!t->rehearsing) v.call.out.data = t->params->weights + param->offset, v.grad = t->params->grads + param->offset;
    return push(t, &v);
}

const gnn_tensor *gnn_tape_value(const gnn_tape *t, gnn_var v)
{
    return &t->vars[v.id].call.out;
}

void gnn_tape_divert(gnn_tape *t, gnn_divert_fn *divert, void *context)
{
    t->divert = divert;
    t->divert_context = context;
}

static gnn_status run_forward(gnn_tape *t, const gnn_call *c)
{
    if (t->divert && c->args.block && c->op != GNN_OP_dst_rows) return t->divert(t->divert_context, c, &t->error);
    return t->rehearsing ? GNN_OK : t->device->backend->forward[c->op](t->device, c, &t->error);
}

gnn_var gnn_tape_apply(gnn_tape *t, gnn_op op, gnn_op_args args, const gnn_var in[GNN_MAX_INPUTS])
{
    if (t->status) return (gnn_var){0};
    var result = {.call = {.op = op, .args = args}, .is_result = true};
    gnn_call *c = &result.call;
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        result.inputs[i] = in[i];
        c->in[i] = t->vars[in[i].id].call.out;
        result.wants_grad |= t->vars[in[i].id].wants_grad;
    }
    if (!gnn_op_shape(c) || (result.wants_grad && !t->device->backend->backward[op]))
        t->status = gnn_fail(&t->error, GNN_EUSAGE, "the model gives %s inputs that do not fit it", gnn_op_name(op));
    c->out.data = take_buffer(t, &c->out);
    c->saved.data = take_buffer(t, &c->saved);
    if (!t->status) t->status = run_forward(t, c);
    return t->status ? (gnn_var){0} : push(t, &result);
}

static void run_backward(gnn_tape *t, var *result)
{
    gnn_call *c = &result->call;
    c->grad_out = result->grad;
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        var *input = &t->vars[result->inputs[i].id];
        if (!input->wants_grad) continue;
        if (!input->param && !input->has_grad) input->grad = take_buffer(t, &input->call.out);
        c->grad_in[i] = input->grad;
        c->add[i] = input->has_grad;
        input->has_grad = true;
    }
    if (!t->status && !t->rehearsing) t->status = t->device->backend->backward[c->op](t->device, c, &t->error);
}

void gnn_tape_backward_to(gnn_tape *t, gnn_var loss, int64_t offset)
{
    if (t->status) return;
    if (!t->next_backward) {
        t->vars[loss.id].grad = t->one.data;
        t->vars[loss.id].has_grad = true;
        t->next_backward = loss.id;
    }
    int first = 1; /* A parameter goes on the tape before any op that uses it. */
    while (first < loss.id && !(t->vars[first].param && t->vars[first].param->offset >= offset)) first++;
    for (; t->next_backward > first && !t->status; t->next_backward--) {
        var *v = &t->vars[t->next_backward];
        if (v->is_result && v->has_grad) run_backward(t, v);
    }
}

void gnn_tape_backward(gnn_tape *t, gnn_var loss)
{
    gnn_tape_backward_to(t, loss, 0);
}
