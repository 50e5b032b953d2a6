/* Loops that the compiler turns into the vector instructions of the instruction set at hand. */
#include "nn/cpu/lanes.h"
#include "nn/statistics.h"

enum {
    MAX_VECTORS = 4,
    MAX_TERMS = 32,        /* of a sum, that are added in one pass over its columns */
    PREFETCH_EDGES = 12,   /* rows in flight: enough to cover a miss to memory */
    PREFETCH_BYTES = 1024, /* of each; the hardware follows a longer row by itself */
    LINE_BYTES = 64,
    DOT_LANES = 16,
};

typedef struct terms {
    int n;
    const void *row[MAX_TERMS];
    float weight[MAX_TERMS];
    bool add;    /* to what out holds */
    float scale; /* of the total */
} terms;

/* Defines sum_span_<name>, which keeps n_vectors vectors of totals in registers while it goes through the terms. The
 * vectors are explicit here because, left to itself, the compiler reorders these loops into scalar code. */
#define DEFINE_SUM_SPAN(name, lanes)                                                                                   \
    SPECIALISED void sum_span_##name(float *out, const terms *t, gnn_dtype dtype, int64_t at, int n_vectors)           \
    {                                                                                                                  \
        typedef float values __attribute__((vector_size(4 * (lanes)), aligned(4), may_alias));                         \
        typedef uint32_t words __attribute__((vector_size(4 * (lanes))));                                              \
        typedef uint16_t halves __attribute__((vector_size(2 * (lanes)), aligned(2), may_alias));                      \
        values total[MAX_VECTORS], *to = (values *)(out + at);                                                         \
        for (int j = 0; j < n_vectors; j++) total[j] = t->add ? to[j] : (values){0};                                   \
        for (int k = 0; k < t->n; k++)                                                                                 \
            for (int j = 0; j < n_vectors; j++) {                                                                      \
                values x;                                                                                              \
                if (dtype == GNN_F32) {                                                                                \
                    x = ((const values *)((const float *)t->row[k] + at))[j];                                          \
                } else {                                                                                               \
                    words h = __builtin_convertvector(((const halves *)((const uint16_t *)t->row[k] + at))[j], words); \
                    if (dtype == GNN_BF16) x = (values)(h << 16);                                                      \
                    else x = (values)GNN_F16_SPREAD(h) * GNN_F16_REBIAS;                                               \
                }                                                                                                      \
                total[j] += t->weight[k] * x;                                                                          \
            }                                                                                                          \
        for (int j = 0; j < n_vectors; j++) to[j] = total[j] * t->scale;                                               \
    }
DEFINE_SUM_SPAN(wide, LANES)
DEFINE_SUM_SPAN(narrow, 4)
DEFINE_SUM_SPAN(single, 1)

SPECIALISED void sum_columns(float *out, const terms *t, gnn_dtype dtype, int64_t at, int64_t end)
{
    for (; at + MAX_VECTORS * LANES <= end; at += MAX_VECTORS * LANES) sum_span_wide(out, t, dtype, at, MAX_VECTORS);
    for (; at + LANES <= end; at += LANES) sum_span_wide(out, t, dtype, at, 1);
    for (; at + 4 <= end; at += 4) sum_span_narrow(out, t, dtype, at, 1);
    for (; at < end; at++) sum_span_single(out, t, dtype, at, 1);
}

SPECIALISED const char *row_of(const gnn_sum *s, int64_t e)
{
    int64_t i = s->index ? s->index[e] : e;
    return s->x.rows ? s->x.rows[i] : (const void *)(s->x.data + i * s->x.width);
}

SPECIALISED float weight_of(const gnn_sum *s, int64_t e, int head)
{
    if (s->weights) return s->weights[(s->weight_index ? s->weight_index[e] : e) * s->weight_stride + head];
    if (s->mean_offsets) return 1.0f / (float)(s->mean_offsets[s->index[e] + 1] - s->mean_offsets[s->index[e]]);
    return 1;
}

SPECIALISED void prefetch(const gnn_sum *s, gnn_dtype dtype, int64_t e, int64_t end)
{
    if (s->x.rows && s->index && e + PREFETCH_EDGES < end) __builtin_prefetch(&s->x.rows[s->index[e + PREFETCH_EDGES]]);
    if (e >= end) return;
    const char *row = row_of(s, e);
    int64_t bytes = (int64_t)s->x.width * (dtype == GNN_F32 ? 4 : 2);
    if (bytes > PREFETCH_BYTES) bytes = PREFETCH_BYTES;
    for (int64_t at = 0; at < bytes; at += LINE_BYTES) __builtin_prefetch(row + at);
    __builtin_prefetch(row + bytes - 1);
}

SPECIALISED void sum_rows(const gnn_sum *s, gnn_dtype dtype, int64_t first, int64_t end)
{
    int heads = s->heads ? s->heads : 1;
    int64_t head_width = s->x.width / heads, last_edge = s->offsets ? s->offsets[end] : end;
    terms t;
    for (int64_t i = first; i < end; i++) {
        int64_t e = s->offsets ? s->offsets[i] : i, stop = s->offsets ? s->offsets[i + 1] : i + 1;
        float scale = s->mean && stop > e ? 1.0f / (float)(stop - e) : 1;
        t.add = s->add;
        do {
            t.n = stop - e < MAX_TERMS ? (int)(stop - e) : MAX_TERMS;
            t.scale = e + t.n == stop ? scale : 1;
            for (int k = 0; k < t.n; k++) {
                prefetch(s, dtype, e + k + PREFETCH_EDGES, last_edge);
                t.row[k] = row_of(s, e + k);
            }
            for (int h = 0; h < heads; h++) {
                for (int k = 0; k < t.n; k++) t.weight[k] = weight_of(s, e + k, h);
                sum_columns(s->out + i * s->x.width, &t, dtype, h * head_width, (h + 1) * head_width);
            }
            t.add = true;
            e += t.n;
        } while (e < stop);
    }
}

static void sum(const gnn_sum *shared, int64_t first, int64_t end)
{
    gnn_sum s = *shared; /* A private copy cannot alias the output, so it stays in registers. */
    if (s.x.dtype == GNN_F16) sum_rows(&s, GNN_F16, first, end);
    else if (s.x.dtype == GNN_BF16) sum_rows(&s, GNN_BF16, first, end);
    else sum_rows(&s, GNN_F32, first, end);
}

static gnn_key row_key(const gnn_call *c, int64_t row)
{
    return c->args.dropout.threshold ? gnn_key_fold(c->args.dropout.key, c->args.nodes[row]) : 0;
}

SPECIALISED void finish_rows(const gnn_call *c, gnn_activation activation, const float *x, const float *bias,
                             int64_t first, int64_t end)
{
    gnn_dropout dropout = c->args.dropout;
    int32_t width = c->out.width;
    for (int64_t i = first; i < end; i++) {
        gnn_key key = row_key(c, i);
        const float *in = x + i * width;
        float *out = c->out.data + i * width;
        for (int32_t j = 0; j < width; j++)
            out[j] =
                gnn_finish(activation, gnn_dropout_factor(dropout, key, (uint32_t)j), bias ? in[j] + bias[j] : in[j]);
    }
}

/* Many layers end with no more than this, and need no draws. */
static void add_bias(const gnn_call *c, const float *x, const float *bias, int64_t first, int64_t end)
{
    for (int64_t width = c->out.width, at = first * width; at < end * width; at += width)
        for (int64_t j = 0; j < width; j += LANES) {
            floats value = load_lanes(x + at + j, width - j);
            if (bias) value += load_lanes(bias + j, width - j);
            store_lanes(c->out.data + at + j, value, width - j, false);
        }
}

static void finish(const gnn_call *c, const float *x, const float *bias, int64_t first, int64_t end)
{
    if (c->args.activation == GNN_RELU) finish_rows(c, GNN_RELU, x, bias, first, end);
    else if (c->args.activation == GNN_ELU) finish_rows(c, GNN_ELU, x, bias, first, end);
    else if (c->args.activation == GNN_TANH) finish_rows(c, GNN_TANH, x, bias, first, end);
    else if (c->args.dropout.threshold) finish_rows(c, GNN_IDENTITY, x, bias, first, end);
    else add_bias(c, x, bias, first, end);
}

SPECIALISED void unfinish_rows(const gnn_call *c, gnn_activation activation, float *restrict bias_grad, int64_t first,
                               int64_t end)
{
    gnn_dropout dropout = c->args.dropout;
    int32_t width = c->out.width;
    for (int64_t i = first; i < end; i++) {
        gnn_key key = row_key(c, i);
        const float *restrict y = c->out.data + i * width;
        float *restrict grad = c->grad_out + i * width;
        for (int32_t j = 0; j < width; j++) {
            /* After ReLU a dropped value is 0 and has no slope, so its draw need not be repeated. */
            float factor = activation == GNN_RELU ? 1 + dropout.boost : gnn_dropout_factor(dropout, key, (uint32_t)j);
            grad[j] *= gnn_finish_slope(activation, factor, y[j]);
            if (bias_grad) bias_grad[j] += grad[j];
        }
    }
}

static void sum_bias_grads(const gnn_call *c, float *bias_grad, int64_t first, int64_t end)
{
    for (int64_t width = c->out.width, at = first * width; at < end * width; at += width)
        for (int64_t j = 0; j < width; j += LANES)
            store_lanes(bias_grad + j, load_lanes(c->grad_out + at + j, width - j), width - j, true);
}

static void unfinish(const gnn_call *c, float *bias_grad, int64_t first, int64_t end)
{
    if (c->args.activation == GNN_RELU) unfinish_rows(c, GNN_RELU, bias_grad, first, end);
    else if (c->args.activation == GNN_ELU) unfinish_rows(c, GNN_ELU, bias_grad, first, end);
    else if (c->args.activation == GNN_TANH) unfinish_rows(c, GNN_TANH, bias_grad, first, end);
    else if (c->args.dropout.threshold) unfinish_rows(c, GNN_IDENTITY, bias_grad, first, end);
    else if (bias_grad) sum_bias_grads(c, bias_grad, first, end);
}

/* Of a[j] (b[j] - shift), or without b, of a[j]. */
SPECIALISED float sum_terms(const float *a, bool has_b, const float *b, float shift, int32_t n)
{
    float lanes[DOT_LANES] = {0}, total = 0;
    int32_t at = 0;
    for (; at + DOT_LANES <= n; at += DOT_LANES)
        for (int j = 0; j < DOT_LANES; j++) lanes[j] += has_b ? a[at + j] * (b[at + j] - shift) : a[at + j];
    for (; at < n; at++) total += has_b ? a[at] * (b[at] - shift) : a[at];
    for (int half = DOT_LANES / 2; half; half /= 2)
        for (int j = 0; j < half; j++) lanes[j] += lanes[j + half];
    return total + lanes[0];
}

static float dot(const float *a, const float *b, int32_t n)
{
    return sum_terms(a, true, b, 0, n);
}

static float mean_of(const float *a, int32_t n)
{
    return sum_terms(a, false, NULL, 0, n) / (float)n;
}

static void normalize(const gnn_call *c, int64_t first, int64_t end)
{
    int32_t width = c->out.width;
    const float *restrict weight = c->in[1].data;
    for (int64_t i = first; i < end; i++) {
        const float *restrict x = c->in[0].data + i * width;
        float *restrict out = c->out.data + i * width, mean = mean_of(x, width);
        for (int32_t j = 0; j < width; j++) out[j] = x[j] - mean;
        float inverse = 1 / sqrtf(dot(out, out, width) / (float)width + GNN_LAYER_NORM_EPSILON);
        for (int32_t j = 0; j < width; j++) out[j] *= inverse * weight[j];
        c->saved.data[2 * i] = mean;
        c->saved.data[2 * i + 1] = inverse;
    }
}

/* With z the normalised row and g its gradient, that of x is (g - mean(g) - z mean(g z)) / deviation. */
static void unnormalize(const gnn_call *c, float *restrict weight_grad, int64_t first, int64_t end)
{
    int32_t width = c->out.width;
    const float *restrict weight = c->in[1].data;
    bool add = c->add[0];
    for (int64_t i = first; i < end; i++) {
        const float *restrict x = c->in[0].data + i * width;
        float *restrict g = c->grad_out + i * width, mean = c->saved.data[2 * i], inverse = c->saved.data[2 * i + 1];
        for (int32_t j = 0; j < width; j++) {
            weight_grad[j] += g[j] * (x[j] - mean) * inverse;
            g[j] *= weight[j];
        }
        if (!c->grad_in[0]) continue;
        float *restrict out = c->grad_in[0] + i * width, g_mean = mean_of(g, width);
        float slope = sum_terms(g, true, x, mean, width) / (float)width * inverse * inverse;
        for (int32_t j = 0; j < width; j++)
            out[j] = (add ? out[j] : 0) + (g[j] - g_mean - (x[j] - mean) * slope) * inverse;
    }
}

static void moments(const gnn_call *c, float *restrict sums, int64_t first, int64_t end)
{
    int64_t width = c->out.width;
    const float *center = c->in[1].data;
    for (const float *x = c->in[0].data + first * width; x < c->in[0].data + end * width; x += width)
        for (int64_t j = 0; j < width; j++) {
            float offset = center ? x[j] - center[j] : x[j];
            sums[j] += x[j];
            sums[width + j] += offset * offset;
        }
}

static void moment_grads(const gnn_call *c, int64_t first, int64_t end)
{
    int64_t width = c->out.width;
    const float *center = c->in[1].data, *of_sums = c->grad_out + width, *of_squares = of_sums + width;
    bool add = c->add[0];
    for (int64_t i = first; i < end; i++) {
        const float *x = c->in[0].data + i * width;
        float *restrict out = c->grad_in[0] + i * width;
        for (int64_t j = 0; j < width; j++)
            out[j] = (add ? out[j] : 0) + of_sums[j] + 2 * of_squares[j] * (center ? x[j] - center[j] : x[j]);
    }
}

static void rescale(const gnn_call *c, const float *scales, int64_t first, int64_t end)
{
    int64_t width = c->out.width;
    const float *mean = c->in[GNN_NORM_MEAN].data;
    for (int64_t i = first; i < end; i++) {
        const float *x = c->in[0].data + i * width;
        float *restrict out = c->out.data + i * width;
        for (int64_t j = 0; j < width; j++) out[j] = (x[j] - mean[j]) * scales[j];
    }
}

static void rescale_grads(const gnn_call *c, const float *scales, float *restrict sums, int64_t first, int64_t end)
{
    int64_t width = c->out.width;
    const float *mean = c->in[GNN_NORM_MEAN].data;
    bool add = c->add[0];
    for (int64_t i = first; i < end; i++) {
        const float *x = c->in[0].data + i * width, *g = c->grad_out + i * width;
        for (int64_t j = 0; j < width; j++) sums[j] += g[j] * (x[j] - mean[j]);
        if (!c->grad_in[0]) continue;
        float *restrict out = c->grad_in[0] + i * width;
        for (int64_t j = 0; j < width; j++) out[j] = (add ? out[j] : 0) + g[j] * scales[j];
    }
}

static void axpy(float *restrict y, float a, const float *restrict x, int64_t n, bool add)
{
    for (int64_t j = 0; j < n; j++) y[j] = add ? y[j] + a * x[j] : a * x[j];
}

static void times(float *restrict y, const float *restrict a, const float *restrict x, int64_t n, bool add)
{
    for (int64_t j = 0; j < n; j++) y[j] = add ? y[j] + a[j] * x[j] : a[j] * x[j];
}

static void adam(const gnn_adam_step *shared, int64_t first, int64_t end)
{
    gnn_adam_step s = *shared;
    for (int64_t i = first; i < end; i++) gnn_adam_update(&s, i);
}

#define TEXT(word) #word
#define EXPANDED_TEXT(word) TEXT(word)
const gnn_vector_kernels GNN_FOR_ISA(gnn_vector) = {
    .name = EXPANDED_TEXT(GNN_ISA),
    .sum = sum,
    .finish = finish,
    .unfinish = unfinish,
    .normalize = normalize,
    .unnormalize = unnormalize,
    .moments = moments,
    .moment_grads = moment_grads,
    .rescale = rescale,
    .rescale_grads = rescale_grads,
    .dot = dot,
    .axpy = axpy,
    .times = times,
    .adam = adam,
    .sparse_product = GNN_FOR_ISA(gnn_sparse_product),
    .head_rows = GNN_FOR_ISA(gnn_take_head_rows),
    .encode = GNN_FOR_ISA(gnn_encode_rows),
    .encode_grads = GNN_FOR_ISA(gnn_encode_grad_rows),
    .gru = GNN_FOR_ISA(gnn_gru_rows),
    .gru_grads = GNN_FOR_ISA(gnn_gru_grad_rows),
    .attend = GNN_FOR_ISA(gnn_attend_rows),
    .attend_src_grads = GNN_FOR_ISA(gnn_attend_src_rows),
};
