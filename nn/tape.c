#include "nn/tape.h"

#include "nn/collective.h"

/* Vars and buffers lie in pages, which are added as a step needs them and never move. */
enum { PAGE_VARS = 512, PAGE_BUFFERS = 3 * PAGE_VARS, MAX_PAGES = 512, BUFFER_OVERHEAD_BYTES = 8192 };

typedef struct var {
    gnn_call call; /* call.out is the value; the rest is set only for an op's result */
    gnn_var inputs[GNN_MAX_INPUTS];
    const gnn_param *param;
    gnn_var whole;            /* of a reshaping: the var that holds its gradient */
    const gnn_route *route;   /* of rows received in an exchange; the first input has those sent */
    gnn_var sides[2], joined; /* of two tensors side by side, and their copy once an op needs one */
    bool is_result, wants_grad, has_grad, is_summed;
    bool adds_into, grad_in_place;
    float *grad;
} var;

typedef struct page {
    var vars[PAGE_VARS];
    gnn_buffer buffers[PAGE_BUFFERS];
} page;

struct gnn_tape {
    const gnn_params *params;
    gnn_device *device;
    gnn_collective *collective;
    int rank;
    gnn_buffer one; /* the gradient of the loss */
    page *pages[MAX_PAGES];
    int n_pages, n_vars, n_buffers;
    int next_backward; /* 0 until the backward pass begins */
    int *param_vars;   /* (n_params): where each was last put, in this step or an earlier one */
    int n_params;
    bool rehearsing, reserving;
    size_t step_bytes;
    gnn_divert_fn *divert;
    void *divert_context;
    gnn_status status;
    gnn_error error;
};

static var *var_at(const gnn_tape *t, int id)
{
    return &t->pages[id / PAGE_VARS]->vars[id % PAGE_VARS];
}

/* Returns whether that page is there, and the tape still sound. */
static bool reach_page(gnn_tape *t, int number)
{
    while (t->n_pages <= number && !t->status) {
        if (t->n_pages == MAX_PAGES)
            t->status = gnn_fail(&t->error, GNN_EUSAGE, "the model has too many layers for so many relations");
        else if ((t->pages[t->n_pages] = gnn_calloc(1, sizeof(page)))) t->n_pages++;
        else t->status = gnn_fail(&t->error, GNN_ENOMEM, "out of memory");
    }
    return !t->status;
}

gnn_status gnn_tape_create(const gnn_params *params, gnn_tape **out, gnn_error *err)
{
    *out = NULL;
    gnn_tape *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    t->params = params;
    t->device = params->device;
    gnn_tape_reset(t);
    reach_page(t, 0);
    gnn_status rc = gnn_tape_status(t, err);
    if (!rc) rc = t->device->backend->alloc(t->device, GNN_DEVICE_MEMORY, sizeof(float), &t->one, err);
    if (!rc) rc = gnn_device_write(t->device, t->one.data, &(float){1}, sizeof(float), err);
    if (rc) gnn_tape_destroy(t);
    else *out = t;
    return rc;
}

void gnn_tape_destroy(gnn_tape *t)
{
    if (!t) return;
    t->device->backend->release(t->device, GNN_DEVICE_MEMORY, &t->one);
    for (int k = 0; k < t->n_pages; k++) {
        for (int i = 0; i < PAGE_BUFFERS; i++)
            t->device->backend->release(t->device, GNN_DEVICE_MEMORY, &t->pages[k]->buffers[i]);
        gnn_free(t->pages[k]);
    }
    gnn_free(t->param_vars);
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

bool gnn_tape_is_rehearsing(const gnn_tape *t)
{
    return t->rehearsing;
}

gnn_status gnn_tape_status(const gnn_tape *t, gnn_error *err)
{
    if (t->status) *err = t->error;
    return t->status;
}

static float *take_buffer(gnn_tape *t, const gnn_tensor *shape)
{
    if (!shape->width || !reach_page(t, t->n_buffers / PAGE_BUFFERS)) return NULL;
    gnn_buffer *b = &t->pages[t->n_buffers / PAGE_BUFFERS]->buffers[t->n_buffers % PAGE_BUFFERS];
    /* A plan's own margin covers the rounding and bookkeeping of a usual model's tensors. */
    if (t->n_buffers++ >= PAGE_VARS) t->step_bytes += BUFFER_OVERHEAD_BYTES;
    size_t bytes = (size_t)shape->n_rows * (size_t)shape->width * sizeof(float);
    t->step_bytes += bytes;
    if (!t->rehearsing || t->reserving)
        t->status = gnn_device_reserve(t->device, GNN_DEVICE_MEMORY, b, bytes, &t->error);
    return b->data;
}

static gnn_var push(gnn_tape *t, const var *v)
{
    if (!reach_page(t, t->n_vars / PAGE_VARS)) return (gnn_var){0};
    *var_at(t, t->n_vars) = *v;
    return (gnn_var){t->n_vars++};
}

gnn_var gnn_tape_input(gnn_tape *t, gnn_tensor tensor)
{
    return push(t, &(var){.call.out = tensor});
}

gnn_var gnn_tape_variable(gnn_tape *t, gnn_tensor tensor, float *grad)
{
    return push(t, &(var){.call.out = tensor, .wants_grad = true, .grad = grad});
}

static bool index_params(gnn_tape *t, int n)
{
    if (n <= t->n_params) return true;
    n = (int)gnn_max(n, t->params->n);
    int *grown = gnn_realloc(t->param_vars, (size_t)n, sizeof *grown);
    if (!grown) return t->status = gnn_fail(&t->error, GNN_ENOMEM, "out of memory"), false;
    t->param_vars = grown;
    while (t->n_params < n) grown[t->n_params++] = 0;
    return true;
}

gnn_var gnn_tape_param(gnn_tape *t, const gnn_param *param)
{
    if (!param || t->status || !index_params(t, param->index + 1)) return (gnn_var){0};
    int *id = &t->param_vars[param->index];
    /* A second use must add to the first one's gradient. */
    if (*id < t->n_vars && var_at(t, *id)->param == param) return (gnn_var){*id};
    var v = {.call.out = {.n_rows = param->n_rows, .width = param->width},
             .param = param,
             .wants_grad = param->offset >= t->params->n_fixed};
    if (!t->rehearsing) v.call.out.data = t->params->weights + param->offset, v.grad = t->params->grads + param->offset;
    return (gnn_var){*id = push(t, &v).id};
}

const gnn_tensor *gnn_tape_value(const gnn_tape *t, gnn_var v)
{
    return &var_at(t, v.id)->call.out;
}

gnn_var gnn_tape_reshape(gnn_tape *t, gnn_var v, int32_t n_rows)
{
    const var *from = var_at(t, v.id);
    var view = {.call.out = from->call.out, .whole = from->whole.id ? from->whole : v, .wants_grad = from->wants_grad};
    view.call.out.width = (int32_t)((int64_t)view.call.out.n_rows * view.call.out.width / n_rows);
    view.call.out.n_rows = n_rows;
    return push(t, &view);
}

void gnn_tape_join(gnn_tape *t, gnn_collective *collective, int rank)
{
    t->collective = collective;
    t->rank = rank;
}

int gnn_tape_rank(const gnn_tape *t)
{
    return t->rank;
}

static void sum_over_ranks(gnn_tape *t, float *array, const gnn_tensor *shape)
{
    if (!t->collective || t->rehearsing || t->status) return;
    t->status = gnn_collective_sum(t->collective, t->rank, array, (int64_t)shape->n_rows * shape->width, &t->error);
    if (!t->status) t->status = gnn_collective_join(t->collective, t->rank, &t->error);
}

gnn_var gnn_tape_sum_over_ranks(gnn_tape *t, gnn_var v)
{
    var *result = var_at(t, v.id);
    result->is_summed = true;
    sum_over_ranks(t, result->call.out.data, &result->call.out);
    return v;
}

void gnn_tape_assign(gnn_tape *t, const gnn_param *param, gnn_var v)
{
    if (t->rehearsing || t->status) return;
    gnn_device *d = t->device;
    size_t bytes = (size_t)param->n_rows * (size_t)param->width * sizeof(float);
    t->status = d->backend->copy(d, GNN_COMPUTE_STREAM, t->params->weights + param->offset, d,
                                 gnn_tape_value(t, v)->data, bytes, &t->error);
}

void gnn_tape_skip(gnn_tape *t, int n)
{
    t->n_buffers += n;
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

static gnn_var apply(gnn_tape *t, gnn_op op, gnn_op_args args, const gnn_var in[GNN_MAX_INPUTS], bool adds_into)
{
    if (t->status) return (gnn_var){0};
    var result = {.call = {.op = op, .args = args}, .is_result = true, .adds_into = adds_into};
    gnn_call *c = &result.call;
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        const var *input = var_at(t, in[i].id);
        result.inputs[i] = input->whole.id ? input->whole : in[i];
        c->in[i] = input->call.out;
        result.wants_grad |= input->wants_grad;
    }
    if (!gnn_op_shape(c) || (result.wants_grad && !t->device->backend->backward[op]))
        t->status = gnn_fail(&t->error, GNN_EUSAGE, "the model gives %s inputs that do not fit it", gnn_op_name(op));
    c->out.data = adds_into ? c->in[0].data : take_buffer(t, &c->out);
    c->saved.data = take_buffer(t, &c->saved);
    if (!t->status) t->status = run_forward(t, c);
    return t->status ? (gnn_var){0} : push(t, &result);
}

gnn_var gnn_tape_beside(gnn_tape *t, gnn_var x, gnn_var y)
{
    const gnn_tensor *left = gnn_tape_value(t, x), *right = gnn_tape_value(t, y);
    return push(t, &(var){.call.out = {.n_rows = left->n_rows, .width = left->width + right->width}, .sides = {x, y}});
}

/* Joins what an op of one input makes of each side. A load leaves a dense side as it is. */
static gnn_var join_sides(gnn_tape *t, gnn_op op, gnn_op_args args, const var *both)
{
    gnn_var in[GNN_MAX_INPUTS] = {both->sides[0], both->sides[1]};
    for (int k = 0; k < 2; k++)
        if (op != GNN_OP_load || gnn_tape_value(t, in[k])->rows)
            in[k] = apply(t, op, args, (gnn_var[GNN_MAX_INPUTS]){in[k]}, false);
    return apply(t, GNN_OP_join, (gnn_op_args){0}, in, false);
}

gnn_var gnn_tape_apply(gnn_tape *t, gnn_op op, gnn_op_args args, const gnn_var in[GNN_MAX_INPUTS])
{
    bool by_column = op == GNN_OP_dst_rows || op == GNN_OP_neighbor_mean || op == GNN_OP_neighbor_sum;
    gnn_var inputs[GNN_MAX_INPUTS];
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        var *v = var_at(t, in[i].id);
        if (v->sides[0].id && by_column && !t->divert) return join_sides(t, op, args, v);
        if (v->sides[0].id && !v->joined.id) v->joined = join_sides(t, GNN_OP_load, (gnn_op_args){0}, v);
        inputs[i] = v->sides[0].id ? v->joined : in[i];
    }
    return apply(t, op, args, inputs, false);
}

gnn_var gnn_tape_add_into(gnn_tape *t, gnn_var x, gnn_var y)
{
    return apply(t, GNN_OP_add, (gnn_op_args){0}, (gnn_var[GNN_MAX_INPUTS]){x, y}, true);
}

gnn_var gnn_tape_grad_in_place(gnn_tape *t, gnn_var v)
{
    var_at(t, v.id)->grad_in_place = true;
    return v;
}

static void transfer(gnn_tape *t, gnn_transfer rows)
{
    if (t->rehearsing || t->status) return;
    t->status = gnn_collective_exchange(t->collective, t->rank, rows, &t->error);
    if (!t->status) t->status = gnn_collective_join(t->collective, t->rank, &t->error);
}

static gnn_var pick_rows(gnn_tape *t, const gnn_block *g, gnn_var x)
{
    return gnn_tape_apply(t, GNN_OP_neighbor_mean, (gnn_op_args){.block = g}, (gnn_var[GNN_MAX_INPUTS]){x});
}

gnn_var gnn_tape_exchange(gnn_tape *t, const gnn_route *route, gnn_var held)
{
    /* Nothing reads the rows in transit again, so their gradients can take their place. */
    gnn_var sent = gnn_tape_grad_in_place(t, pick_rows(t, &route->gather, held));
    const var *from = var_at(t, sent.id);
    var received = {.call.out = {.n_rows = route->place.n_src, .width = from->call.out.width},
                    .inputs = {sent},
                    .route = route,
                    .is_result = true,
                    .wants_grad = from->wants_grad,
                    .grad_in_place = true};
    gnn_tensor *rows = &received.call.out;
    rows->data = take_buffer(t, rows);
    transfer(t, (gnn_transfer){from->call.out.data, rows->data, route->n_sent, route->n_received, rows->width});
    return pick_rows(t, &route->place, push(t, &received));
}

static void run_backward(gnn_tape *t, var *result)
{
    gnn_call *c = &result->call;
    c->grad_out = result->grad;
    if (result->is_summed) sum_over_ranks(t, c->grad_out, &c->out);
    for (int i = 0; i < GNN_MAX_INPUTS; i++) {
        var *input = var_at(t, result->inputs[i].id);
        if (!input->wants_grad) continue;
        if (result->adds_into) input->grad = result->grad;
        else if (input->grad_in_place) input->grad = input->call.out.data;
        else if (input->is_result && !input->has_grad) input->grad = take_buffer(t, &input->call.out);
        c->grad_in[i] = input->grad;
        c->add[i] = input->has_grad;
        input->has_grad = true;
    }
    const gnn_route *route = result->route;
    if (route) transfer(t, (gnn_transfer){c->grad_out, c->grad_in[0], route->n_received, route->n_sent, c->out.width});
    else if (!t->status && !t->rehearsing && !result->adds_into)
        t->status = t->device->backend->backward[c->op](t->device, c, &t->error);
}

void gnn_tape_backward_to(gnn_tape *t, gnn_var loss, int64_t offset)
{
    if (t->status) return;
    if (!t->next_backward) {
        var_at(t, loss.id)->grad = t->one.data;
        var_at(t, loss.id)->has_grad = true;
        t->next_backward = loss.id;
    }
    int first = 1; /* A parameter goes on the tape before any op that uses it. */
    while (offset && first < loss.id && !(var_at(t, first)->param && var_at(t, first)->param->offset >= offset))
        first++;
    for (; t->next_backward > first && !t->status; t->next_backward--) {
        var *v = var_at(t, t->next_backward);
        if (v->is_result && v->has_grad) run_backward(t, v);
    }
}

void gnn_tape_backward(gnn_tape *t, gnn_var loss)
{
    gnn_tape_backward_to(t, loss, 0);
}
