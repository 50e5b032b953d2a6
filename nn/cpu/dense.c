/* The dense ops. A tile goes through its matrix products, bias, activation and dropout while it is in the cache. */
#include <stdatomic.h>

#include "nn/cpu/cpu.h"

enum { BIAS = 4, TRANSPOSE_SIDE = 16, BAND_ROWS = 64, MAX_BANDED_SUMS = 1 << 17 };

typedef struct linear_job {
    const float *transposed[2]; /* w' and w2': sgemm is about a tenth faster on weights stored as (d, o) */
    atomic_bool failed;
} linear_job;

static void multiply(const gnn_cpu_job *job, bool a_is_sparse, gnn_product p)
{
    if (a_is_sparse && p.c_stride % GNN_WIDEST_VECTOR == 0) job->cpu->vector->sparse_product(&p);
    else if (!gnn_cpu_sgemm(&p, p.a_transposed ? p.m : p.k, p.n)) ((linear_job *)job->extra)->failed = true;
}

static gnn_status outcome(const linear_job *job, gnn_error *err)
{
    return job->failed ? gnn_fail(err, GNN_ENOMEM, "out of memory in a matrix product") : GNN_OK;
}

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

/* Four rows by four columns. */
static void transpose_square(float *out, int64_t out_stride, const float *in, int64_t in_stride)
{
    quad pairs[4];
    for (int k = 0; k < 4; k += 2) {
        quad a = *(const quad *)(in + k * in_stride), b = *(const quad *)(in + (k + 1) * in_stride);
        pairs[k] = (quad){a[0], b[0], a[1], b[1]}, pairs[k + 1] = (quad){a[2], b[2], a[3], b[3]};
    }
    for (int64_t k = 0; k < 2; k++) {
        quad a = pairs[k], b = pairs[k + 2];
        *(quad *)(out + 2 * k * out_stride) = (quad){a[0], a[1], b[0], b[1]};
        *(quad *)(out + (2 * k + 1) * out_stride) = (quad){a[2], a[3], b[2], b[3]};
    }
}

static void transpose(float *out, const gnn_tensor *in)
{
    int64_t n = in->n_rows, width = in->width, n_squared = n / 4 * 4, squared_width = width / 4 * 4;
    for (int64_t top = 0; top < n_squared; top += TRANSPOSE_SIDE)
        for (int64_t j = 0; j < squared_width; j += 4)
            for (int64_t i = top; i < gnn_min(top + TRANSPOSE_SIDE, n_squared); i += 4)
                transpose_square(out + j * n + i, n, in->data + i * width + j, width);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i < n_squared ? squared_width : 0; j < width; j++) out[j * n + i] = in->data[i * width + j];
}

gnn_status gnn_cpu_transpose(gnn_cpu *cpu, const gnn_tensor *weights, int n, const float **out, gnn_error *err)
{
    size_t n_floats = 0;
    for (int k = 0; k < n; k++) n_floats += (size_t)weights[k].n_rows * (size_t)weights[k].width;
    gnn_status rc = gnn_buffer_reserve(&cpu->transposed, n_floats, sizeof(float), err);
    float *next = cpu->transposed.data;
    for (int k = 0; k < n && !rc; next += (int64_t)weights[k].n_rows * weights[k].width, k++)
        transpose(next, &weights[k]), out[k] = next;
    return rc;
}

/* The row length of a weight gradient's partial sums. */
static int64_t padded(const gnn_tensor *x)
{
    return gnn_ceil_div(x->width, GNN_WIDEST_VECTOR) * GNN_WIDEST_VECTOR;
}

/* Where the part for input k (0, 2, or 4 for the bias) starts in the sums. */
static int64_t part_at(const gnn_call *c, int k)
{
    return c->out.width * ((k > 0 ? padded(&c->in[0]) : 0) + (k > 2 ? padded(&c->in[2]) : 0));
}

static void linear_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    const float *const *transposed = ((const linear_job *)job->extra)->transposed;
    int64_t o = c->out.width;
    for (int k = 0; k < BIAS && c->in[k].width; k += 2) {
        const float *x = c->in[k].data + first * c->in[k].width, *w = transposed[k / 2];
        multiply(job, false,
                 (gnn_product){end - first, o, c->in[k].width, x, w, c->out.data + first * o, o, .add = k > 0});
    }
    if (c->in[BIAS].width || c->args.activation || c->args.dropout.threshold)
        job->cpu->vector->finish(c, c->out.data, c->in[BIAS].data, first, end);
}

gnn_status gnn_cpu_linear(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu *cpu = (gnn_cpu *)d;
    linear_job shared = {.failed = false};
    gnn_status rc = gnn_cpu_transpose(cpu, (gnn_tensor[]){c->in[1], c->in[3]}, 2, shared.transposed, err);
    if (rc) return rc;
    gnn_cpu_map(&(gnn_cpu_job){cpu, c, &shared}, c->out.n_rows, linear_tile);
    return outcome(&shared, err);
}

/* What the band from this row on will read. Each input's product adds a row for each output, or more. */
static gnn_ahead band_at(const gnn_call *c, int64_t first)
{
    gnn_ahead ahead = {0};
    const gnn_tensor arrays[GNN_N_AHEAD] = {c->out, {.width = c->out.width, .data = c->grad_out}, c->in[0], c->in[2]};
    int64_t n = gnn_min(BAND_ROWS, c->out.n_rows - first), n_added = (int64_t)c->out.width * (c->in[2].width ? 2 : 1);
    for (int i = 0; i < GNN_N_AHEAD; i++) {
        int64_t width = arrays[i].width;
        if (!width || !n_added) continue;
        ahead.next[i] = arrays[i].data + first * width;
        ahead.end[i] = ahead.next[i] + n * width;
        ahead.pace[i] = (int)gnn_ceil_div(n * width, n_added * GNN_WIDEST_VECTOR);
    }
    return ahead;
}

/* Takes the rows' gradient back through the ending, and into the bias and the weights. */
static void add_parameter_grads(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial, bool sparse)
{
    const gnn_call *c = job->call;
    int64_t o = c->out.width;
    gnn_ahead ahead = band_at(c, end);
    if (c->grad_in[BIAS] || c->args.activation || c->args.dropout.threshold)
        job->cpu->vector->unfinish(c, c->grad_in[BIAS] ? partial + part_at(c, BIAS) : NULL, first, end);
    for (int k = 0; k < BIAS && c->in[k].width; k += 2) {
        int64_t d = c->in[k].width;
        const float *grad = c->grad_out + first * o, *x = c->in[k].data + first * d;
        if (c->grad_in[k + 1])
            multiply(job, sparse,
                     (gnn_product){o, d, end - first, grad, x, partial + part_at(c, k), padded(&c->in[k]), true, true,
                                   &ahead});
    }
}

static void linear_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    int64_t n = end - first, o = c->out.width;
    bool sparse = c->args.activation == GNN_RELU;
    /* A sparse product fetches the next band while it computes, if the sums stay in the L2 cache from one to the next.
     */
    int64_t band = sparse && part_at(c, BIAS) <= MAX_BANDED_SUMS ? BAND_ROWS : n;
    for (int64_t top = first; top < end; top += band)
        add_parameter_grads(job, top, gnn_min(top + band, end), partial, sparse);
    for (int k = 0; k < BIAS && c->in[k].width; k += 2) {
        int64_t d = c->in[k].width;
        const float *grad = c->grad_out + first * o, *w = c->in[k + 1].data;
        if (c->grad_in[k])
            multiply(job, sparse, (gnn_product){n, d, o, grad, w, c->grad_in[k] + first * d, d, .add = c->add[k]});
    }
}

gnn_status gnn_cpu_linear_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    linear_job shared = {.failed = false};
    gnn_cpu_job job = {(gnn_cpu *)d, c, &shared};
    const gnn_vector_kernels *vector = job.cpu->vector;
    int64_t o = c->out.width;
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, linear_backward_tile, part_at(c, BIAS) + o, &sums, err);
    if (rc) return rc;
    for (int k = 0; k < BIAS; k += 2)
        for (int64_t i = 0, width = c->in[k].width; i < o && c->grad_in[k + 1]; i++)
            vector->axpy(c->grad_in[k + 1] + i * width, 1, sums + part_at(c, k) + i * padded(&c->in[k]), width,
                         c->add[k + 1]);
    if (c->grad_in[BIAS]) vector->axpy(c->grad_in[BIAS], 1, sums + part_at(c, BIAS), o, c->add[BIAS]);
    return outcome(&shared, err);
}

static void activate_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    job->cpu->vector->finish(job->call, job->call->in[0].data, job->call->in[1].data, first, end);
}

gnn_status gnn_cpu_activate(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, activate_tile);
    return GNN_OK;
}

static void activate_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    int64_t at = first * c->out.width;
    job->cpu->vector->unfinish(c, partial, first, end);
    if (c->grad_in[0])
        job->cpu->vector->axpy(c->grad_in[0] + at, 1, c->grad_out + at, end * c->out.width - at, c->add[0]);
}

gnn_status gnn_cpu_activate_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    gnn_cpu_job job = {(gnn_cpu *)d, c, NULL};
    const float *sums;
    gnn_status rc = gnn_cpu_reduce(&job, c->out.n_rows, activate_backward_tile, c->out.width, &sums, err);
    if (!rc && c->grad_in[1]) job.cpu->vector->axpy(c->grad_in[1], 1, sums, c->out.width, c->add[1]);
    return rc;
}

static void add_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int64_t at = first * c->out.width, n = end * c->out.width - at;
    for (int k = c->out.data == c->in[0].data; k < 2; k++)
        job->cpu->vector->axpy(c->out.data + at, 1, c->in[k].data + at, n, k > 0);
}

gnn_status gnn_cpu_add(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, add_tile);
    return GNN_OK;
}

static void add_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int64_t at = first * c->out.width, n = end * c->out.width - at;
    for (int k = 0; k < 2; k++)
        if (c->grad_in[k]) job->cpu->vector->axpy(c->grad_in[k] + at, 1, c->grad_out + at, n, c->add[k]);
}

gnn_status gnn_cpu_add_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, add_backward_tile);
    return GNN_OK;
}

static void multiply_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int64_t at = first * c->out.width, n = end * c->out.width - at;
    job->cpu->vector->times(c->out.data + at, c->in[0].data + at, c->in[1].data + at, n, false);
}

gnn_status gnn_cpu_multiply(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, multiply_tile);
    return GNN_OK;
}

static void multiply_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int64_t at = first * c->out.width, n = end * c->out.width - at;
    for (int k = 0; k < 2; k++)
        if (c->grad_in[k])
            job->cpu->vector->times(c->grad_in[k] + at, c->grad_out + at, c->in[1 - k].data + at, n, c->add[k]);
}

gnn_status gnn_cpu_multiply_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->out.n_rows, multiply_backward_tile);
    return GNN_OK;
}
