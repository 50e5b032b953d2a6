/* The inputs of the ops' benchmarks, shaped like the first layer of a sampled batch. */
#include "bench/kernels.h"
#include "ingest/narrow.h"

enum { FANOUT = 5, SRC_PER_DST = FANOUT - 1, HUB_DEGREE = 100000, HEADS = 4 };

static int32_t draw(int purpose, int64_t i, int64_t n)
{
    return (int32_t)gnn_below(gnn_key_fold(gnn_mix((uint64_t)purpose + 1), (uint64_t)i), (uint64_t)n);
}

/* Every src feeds one dst, at random, so that all rows are read. Each dst has one more edge, or a hub many more. */
static void add_edges(gnn_workspace *w, gnn_hubs hubs, gnn_block *g)
{
    int32_t n_hub_edges = hubs == GNN_HUB_DST ? (int32_t)gnn_min(HUB_DEGREE, g->n_src) : 0, e = 0;
    g->n_edges = g->n_dst * FANOUT + n_hub_edges;
    int32_t *offsets = gnn_workspace_host(w, g->n_dst + 1, 4), *src = gnn_workspace_host(w, g->n_edges, 4);
    int32_t *order = gnn_workspace_host(w, g->n_src, 4);
    if (w->status) return;
    for (int32_t u = 0; u < g->n_src; u++) {
        int32_t other = draw(0, u, u + 1);
        order[u] = order[other];
        order[other] = u;
    }
    for (; e < n_hub_edges; e++) src[e] = draw(1, e, g->n_src);
    for (int32_t v = 0; v < g->n_dst; offsets[++v] = e) {
        /* Hot sources are neighbours, as in a store: src 0 feeds half of the dst, src 1 a quarter, and so on. */
        src[e++] = hubs == GNN_HOT_SRC ? __builtin_ctz((unsigned)v + 1) : draw(2, v, g->n_src);
        for (int32_t k = 0; k < SRC_PER_DST; k++) src[e++] = order[v * SRC_PER_DST + k];
    }
    g->offsets = offsets, g->src = src;
}

static void add_transpose(gnn_workspace *w, gnn_block *g)
{
    int32_t *offsets = gnn_workspace_host(w, g->n_src + 1, 4);
    int32_t *edge = gnn_workspace_host(w, g->n_edges, 4), *dst = gnn_workspace_host(w, g->n_edges, 4);
    if (w->status || !g->src) return;
    for (int32_t e = 0; e < g->n_edges; e++) offsets[g->src[e]]++;
    for (int32_t u = 0; u < g->n_src; u++) offsets[u + 1] += offsets[u];
    /* Filling from the back moves each offset from its src's end to its start. */
    for (int32_t v = g->n_dst - 1; v >= 0; v--)
        for (int32_t e = g->offsets[v + 1] - 1; e >= g->offsets[v]; e--) {
            int32_t k = --offsets[g->src[e]];
            edge[k] = e, dst[k] = v;
        }
    g->out_offsets = offsets, g->out_edge = edge, g->out_dst = dst;
}

static void add_block(gnn_workspace *w, gnn_hubs hubs, gnn_op_trial *t)
{
    gnn_block *g = &t->host_block, *placed = &t->device_block;
    placed->n_src = g->n_src = placed->n_dst * SRC_PER_DST;
    add_edges(w, hubs, g);
    add_transpose(w, g);
    placed->n_edges = g->n_edges;
    placed->offsets = gnn_workspace_place(w, g->offsets, g->n_dst + 1, 4);
    placed->src = gnn_workspace_place(w, g->src, g->n_edges, 4);
    placed->out_offsets = gnn_workspace_place(w, g->out_offsets, g->n_src + 1, 4);
    placed->out_edge = gnn_workspace_place(w, g->out_edge, g->n_edges, 4);
    placed->out_dst = gnn_workspace_place(w, g->out_dst, g->n_edges, 4);
}

static void add_nodes(gnn_workspace *w, int32_t n, gnn_op_trial *t)
{
    gnn_node *nodes = gnn_workspace_host(w, n, sizeof *nodes);
    for (int32_t v = 0; nodes && v < n; v++) nodes[v] = (gnn_node)v;
    t->host_block = (gnn_block){.n_dst = n, .dst_nodes = nodes};
    t->device_block = (gnn_block){.n_dst = n, .dst_nodes = gnn_workspace_place(w, nodes, n, sizeof *nodes)};
}

static gnn_tensor shaped(int32_t n_rows, int32_t width)
{
    return (gnn_tensor){.n_rows = n_rows, .width = width};
}

static gnn_call describe(const gnn_op_case *c, const gnn_block *g)
{
    gnn_call call = {.op = c->op, .args = {.block = g, .nodes = g->dst_nodes}};
    call.in[0] = shaped(g->offsets ? g->n_src : g->n_dst, c->width);
    if (c->op == GNN_OP_linear) {
        call.in[1] = shaped(c->width, c->width);
    } else if (c->op == GNN_OP_activate) {
        call.in[1] = shaped(1, c->width);
        call.args.activation = GNN_RELU;
        call.args.dropout = gnn_dropout_make(gnn_mix(1), 0.5);
    } else if (c->op == GNN_OP_attend) {
        call.in[1] = shaped(g->n_src, HEADS);
        call.in[2] = shaped(g->n_dst, HEADS);
        call.args.heads = HEADS;
    }
    gnn_op_shape(&call);
    return call;
}

/* Draws n values, each moved by `shift`, and returns their copy on the device. */
static void *place_values(gnn_workspace *w, int array, int64_t n, double shift, gnn_dtype dtype, double **out)
{
    double *values = *out = gnn_workspace_host(w, n, sizeof *values);
    size_t element = gnn_dtype_bytes(dtype);
    char *stored = gnn_workspace_host(w, n, element);
    if (w->status) return NULL;
    for (int64_t i = 0; i < n; i++) {
        float value = (float)(values[i] = gnn_trial_value(array, i) + shift);
        gnn_narrow(&value, 1, dtype, stored + (size_t)i * element);
    }
    return gnn_workspace_place(w, stored, n, element);
}

static void scatter(gnn_workspace *w, gnn_dtype dtype, gnn_tensor *x)
{
    const void **rows = gnn_workspace_host(w, x->n_rows, sizeof *rows);
    size_t row_bytes = (size_t)x->width * gnn_dtype_bytes(dtype);
    for (size_t i = 0; rows && i < (size_t)x->n_rows; i++) rows[i] = (const char *)x->data + i * row_bytes;
    x->rows = gnn_workspace_place(w, rows, x->n_rows, sizeof *rows);
    x->data = NULL;
    x->dtype = dtype;
}

static void place_tensors(gnn_workspace *w, const gnn_op_case *c, gnn_op_trial *t)
{
    gnn_call *call = &t->on_device;
    /* One term of each sum that meets a ReLU keeps it off the kink, where a slope is undefined. */
    int shifted = c->op == GNN_OP_activate ? 1 : 2;
    for (int i = 0; i < GNN_MAX_INPUTS && call->in[i].width; i++) {
        int64_t n = gnn_tensor_size(&call->in[i]);
        call->in[i].data = place_values(w, i, n, i == shifted ? 0x1p-10 : 0, i ? GNN_F32 : c->dtype, &t->in[i]);
        if (c->backward) call->grad_in[i] = gnn_workspace_place(w, NULL, n, sizeof(float));
    }
    if (c->scattered) scatter(w, c->dtype, &call->in[0]);
    int64_t n_out = gnn_tensor_size(&call->out);
    call->out.data = gnn_workspace_place(w, NULL, n_out, sizeof(float));
    call->saved.data = gnn_workspace_place(w, NULL, gnn_tensor_size(&call->saved), sizeof(float));
    if (c->backward) call->grad_out = place_values(w, GNN_MAX_INPUTS, n_out, 0, GNN_F32, &t->grad_out);
}

static void count_bytes(const gnn_op_case *c, gnn_op_trial *t)
{
    const gnn_call *call = &t->on_host;
    const gnn_block *g = &t->host_block;
    int64_t in = 0, out = 4 * gnn_tensor_size(&call->out), saved = 4 * gnn_tensor_size(&call->saved);
    for (int i = 0; i < GNN_MAX_INPUTS; i++)
        in += gnn_tensor_size(&call->in[i]) * (int64_t)gnn_dtype_bytes(i ? GNN_F32 : c->dtype);
    int64_t edges = g->offsets ? 4 * ((int64_t)g->n_dst + g->n_edges) : 0,
            addresses = c->scattered ? 8LL * g->n_src : 0;
    int64_t out_edges = 4 * ((int64_t)g->n_src + g->n_edges);
    int64_t read_again = c->op == GNN_OP_activate ? out : c->op == GNN_OP_attend ? in + saved + edges : 0;
    t->forward_bytes = (double)(in + out + saved + edges + addresses);
    t->backward_bytes = (double)(in + out + out_edges + read_again);
}

void gnn_op_trial_prepare(gnn_workspace *w, const gnn_op_case *c, int32_t n_rows, gnn_op_trial *t)
{
    *t = (gnn_op_trial){0};
    add_nodes(w, n_rows, t);
    if (c->op == GNN_OP_neighbor_mean || c->op == GNN_OP_attend) add_block(w, c->hubs, t);
    if (w->status) return;
    t->on_host = describe(c, &t->host_block);
    t->on_device = describe(c, &t->device_block);
    place_tensors(w, c, t);
    count_bytes(c, t);
}
