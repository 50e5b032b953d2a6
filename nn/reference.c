#include "nn/reference.h"

static double kept(const gnn_dropout *d, gnn_node node, int64_t counter)
{
    double p = d->threshold / 4294967296.0;
    return gnn_random32(gnn_key_fold(d->key, node), (uint32_t)counter) < d->threshold ? 0 : 1 / (1 - p);
}

static double finish(const gnn_call *c, int64_t row, int64_t column, double x)
{
    if (c->args.activation == GNN_RELU) x = fmax(x, 0);
    if (c->args.activation == GNN_ELU && x < 0) x = exp(x) - 1;
    if (c->args.activation == GNN_TANH) x = tanh(x);
    return c->args.dropout.threshold ? x * kept(&c->args.dropout, c->args.nodes[row], column) : x;
}

static double dot(const double *a, const double *b, int64_t n)
{
    double sum = 0;
    for (int64_t i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

/* Each function below gives element (i, j) of its op's output. */

static double ref_load(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    int64_t d = c->out.width;
    double norm = 0;
    for (int64_t k = 0; k < d; k++) norm += fabs(in[0][i * d + k]);
    return in[0][i * d + j] / (c->args.normalize ? fmax(norm, GNN_MIN_ROW_NORM) : 1);
}

static double ref_dst_rows(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    return in[0][(int64_t)c->args.block->dst_in_src[i] * c->out.width + j];
}

static double ref_neighbor_mean(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    const gnn_block *g = c->args.block;
    double mean = 0;
    for (int32_t e = g->offsets[i]; e < g->offsets[i + 1]; e++)
        mean += in[0][(int64_t)g->src[e] * c->out.width + j] / (g->offsets[i + 1] - g->offsets[i]);
    return mean;
}

static double ref_neighbor_sum(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    const gnn_block *g = c->args.block;
    double sum = 0;
    for (int32_t e = g->offsets[i]; e < g->offsets[i + 1]; e++)
        sum += g->coefficients[e] * in[0][(int64_t)g->src[e] * c->out.width + j];
    return sum;
}

static double ref_linear(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    int64_t d = c->in[0].width, d2 = c->in[2].width;
    double sum = dot(in[0] + i * d, in[1] + j * d, d);
    if (in[2]) sum += dot(in[2] + i * d2, in[3] + j * d2, d2);
    return finish(c, i, j, sum + (in[4] ? in[4][j] : 0));
}

static double ref_activate(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    return finish(c, i, j, in[0][i * c->out.width + j] + (in[1] ? in[1][j] : 0));
}

/* All of a row's elements share its moments, so layer_norm gives the whole row. */
#define ref_layer_norm NULL

static void layer_norm_row(const gnn_call *c, double *const *in, int64_t i, double *out)
{
    int32_t d = c->out.width;
    const double *x = in[0] + i * d;
    double sum = 0, squares = 0;
    for (int32_t k = 0; k < d; k++) sum += x[k];
    double mean = sum / d;
    for (int32_t k = 0; k < d; k++) squares += (x[k] - mean) * (x[k] - mean);
    for (int32_t j = 0; j < d; j++)
        out[j] = finish(c, i, j, (x[j] - mean) / sqrt(squares / d + 1e-5) * in[1][j] + in[2][j]);
}

static double ref_add(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    return in[0][i * c->out.width + j] + in[1][i * c->out.width + j];
}

static double ref_head_dot(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    int64_t d = c->in[0].width / c->args.heads;
    return dot(in[0] + i * c->in[0].width + j * d, in[1] + j * d, d);
}

static double ref_attend(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    const gnn_block *g = c->args.block;
    int64_t heads = c->args.heads, h = j / (c->out.width / heads);
    double sum = 0, total = 0;
    for (int64_t e = g->offsets[i]; e < g->offsets[i + 1]; e++) {
        double score = in[1][g->src[e] * heads + h] + in[2][i * heads + h];
        double weight = exp(score > 0 ? score : 0.2 * score);
        double factor = kept(&c->args.dropout, g->dst_nodes[i], (e - g->offsets[i]) * heads + h);
        total += weight;
        sum += weight * factor * in[0][(int64_t)g->src[e] * c->out.width + j];
    }
    return total > 0 ? sum / total : 0;
}

/* All of a row's elements share costly scores, so attend_rows gives the whole row. */
#define ref_attend_rows NULL

static void attend_rows_row(const gnn_call *c, double *const *in, int64_t i, double *out)
{
    const gnn_block *g = c->args.block;
    int64_t heads = c->args.heads, d = c->in[0].width;
    memset(out, 0, (size_t)c->out.width * sizeof *out);
    for (int64_t h = 0; h < heads; h++) {
        double total = 0;
        for (int64_t e = g->offsets[i]; e < g->offsets[i + 1]; e++) {
            const double *x = in[0] + g->src[e] * d;
            double score = dot(in[1] + h * d, x, d) + in[2][i * heads + h];
            double weight = exp(score > 0 ? score : 0.2 * score);
            total += weight;
            weight *= kept(&c->args.dropout, g->dst_nodes[i], (e - g->offsets[i]) * heads + h);
            for (int64_t j = 0; j < d; j++) out[h * d + j] += weight * x[j];
        }
        for (int64_t j = 0; j < d && total > 0; j++) out[h * d + j] /= total;
    }
}

static double ref_edge_dot(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    const gnn_block *g = c->args.block;
    int64_t width = c->in[0].width, d = width / c->args.heads, v = 0;
    while (g->offsets[v + 1] <= i) v++;
    return dot(in[0] + g->src[i] * width + j * d, in[1] + v * width + j * d, d) / sqrt((double)d);
}

static double ref_edge_total(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    const gnn_block *g = c->args.block;
    int64_t heads = c->out.width;
    double total = in[1] ? exp(in[1][i * heads + j]) : 0;
    for (int64_t e = g->offsets[i]; e < g->offsets[i + 1]; e++) total += exp(in[0][e * heads + j]);
    return total > 0 ? log(total) : GNN_LOG_NOTHING;
}

static double ref_edge_sum(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    const gnn_block *g = c->args.block;
    int64_t heads = c->args.heads, h = j / (c->out.width / heads);
    double sum = 0;
    for (int64_t e = g->offsets[i]; e < g->offsets[i + 1]; e++)
        sum += exp(in[1][e * heads + h] - in[2][i * heads + h]) * in[0][(int64_t)g->src[e] * c->out.width + j] *
               kept(&c->args.dropout, g->dst_nodes[i], (e - g->offsets[i]) * heads + h);
    return sum;
}

static double ref_gelu(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    double x = in[0][i * c->out.width + j];
    return x * (1 + erf(x / sqrt(2))) / 2;
}

static double ref_join(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    int64_t a = c->in[0].width;
    return j < a ? in[0][i * a + j] : in[1][i * c->in[1].width + j - a];
}

static double ref_mix(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    double share = 1 / (1 + exp(-*in[2]));
    return share * in[0][i * c->out.width + j] + (1 - share) * in[1][i * c->out.width + j];
}

static double ref_moments(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    double sum = 0, center = in[1] ? in[1][j] : 0;
    for (int64_t row = 0; row < c->in[0].n_rows; row++) {
        double x = in[0][row * c->out.width + j];
        sum += i == 0 ? 1 : i == 1 ? x : (x - center) * (x - center);
    }
    return sum;
}

static double ref_average(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    (void)i;
    double n = in[0][j], average = in[0][(int64_t)c->args.moment * c->out.width + j] / fmax(n, 1);
    if (!in[1]) return average;
    return n < 2 ? in[1][j] : 0.9 * in[1][j] + 0.1 * average * (c->args.moment == 2 ? n / (n - 1) : 1);
}

static double ref_batch_norm(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    return finish(c, i, j, (in[0][i * c->out.width + j] - in[3][j]) / sqrt(in[4][j] + 1e-5) * in[1][j] + in[2][j]);
}

static double class_weight(const gnn_call *c, int64_t k)
{
    return c->args.class_weights ? c->args.class_weights[k] : 1;
}

static double ref_cross_entropy(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    (void)i, (void)j;
    double loss = 0;
    for (int64_t row = 0; row < c->in[0].n_rows; row++) {
        const double *logits = in[0] + row * c->in[0].width;
        double total = 0;
        for (int32_t k = 0; k < c->in[0].width; k++) total += exp(logits[k]);
        loss += class_weight(c, c->args.labels[row]) * (log(total) - logits[c->args.labels[row]]);
    }
    return loss * c->args.scale;
}

static int64_t n_inputs(const gnn_call *c)
{
    return (int64_t)c->in[0].n_rows * c->in[0].width;
}

static double ref_binary_cross_entropy(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    (void)i, (void)j;
    double loss = 0;
    for (int64_t k = 0; k < n_inputs(c); k++) {
        double x = in[0][k], y = c->args.targets[k], w = class_weight(c, k % c->in[0].width);
        if (!isnan(y)) loss -= w * y * log(1 / (1 + exp(-x))) + (1 - y) * log(1 / (1 + exp(x)));
    }
    return loss * c->args.scale;
}

static double ref_squared_error(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    (void)i, (void)j;
    double loss = 0;
    for (int64_t k = 0; k < n_inputs(c); k++)
        if (!isnan(c->args.targets[k])) loss += pow(in[0][k] - c->args.targets[k], 2);
    return loss * c->args.scale;
}

static double ref_clip_norm(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    return in[0][i * c->out.width + j] * fmin(1, c->args.scale / (sqrt(dot(in[0], in[0], n_inputs(c))) + 1e-6));
}

static double ref_multiply(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    return in[0][i * c->out.width + j] * in[1][i * c->out.width + j];
}

/* The product's whole turns go first and its rounding error is put back, so that a small change in either parameter
 * counts at any age. */
static double wave(double frequency, double phase, double age)
{
    double product = frequency * age;
    return cos(remainder(product, 2 * M_PI) + fma(frequency, age, -product) + phase);
}

static double ref_encode_time(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    (void)c;
    return wave(in[1][j], in[2][j], in[0][i]);
}

static double ref_gru(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    int64_t d = c->out.width;
    const double *x = in[0] + 3 * i * d + j, *h = in[1] + 3 * i * d + j;
    double r = 1 / (1 + exp(-x[0] - h[0])), z = 1 / (1 + exp(-x[d] - h[d]));
    return (1 - z) * tanh(x[2 * d] + r * h[2 * d]) + z * in[2][i * d + j];
}

static double ref_head_spread(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    int64_t d = c->in[1].n_rows, width = c->in[1].width, per_head = d / c->args.heads, h = j / width;
    double sum = 0;
    for (int64_t k = h * per_head; k < (h + 1) * per_head; k++) sum += in[0][i * d + k] * in[1][k * width + j % width];
    return sum;
}

static double ref_head_merge(const gnn_call *c, double *const *in, int64_t i, int64_t j)
{
    int64_t width = c->in[1].width, h = j / (c->out.width / c->args.heads);
    return dot(in[0] + i * c->in[0].width + h * width, in[1] + j * width, width);
}

/* All of a row's elements share costly scores, so attend_events gives the whole row. */
#define ref_attend_events NULL

static void event_vector(const gnn_call *c, double *const *in, int64_t e, double *x)
{
    int64_t dh = c->in[1].width, df = c->in[2].width;
    for (int64_t j = 0; j < dh; j++) *x++ = in[1][c->args.block->src[e] * dh + j];
    for (int64_t j = 0; j < df; j++) *x++ = in[2][c->args.edge_rows[e] * df + j];
    for (int64_t j = 0; j < c->in[3].width; j++) *x++ = wave(in[3][j], in[4][j], c->args.ages[e]);
    *x = 1;
}

static void attend_events_row(const gnn_call *c, double *const *in, int64_t i, double *out)
{
    const gnn_block *g = c->args.block;
    int64_t heads = c->args.heads, d = c->out.width / heads;
    double x[d], totals[heads];
    memset(x, 0, sizeof x);
    memset(totals, 0, sizeof totals);
    memset(out, 0, (size_t)c->out.width * sizeof *out);
    for (int64_t e = g->offsets[i]; e < g->offsets[i + 1]; e++) {
        event_vector(c, in, e, x);
        for (int64_t h = 0; h < heads; h++) {
            double score = dot(in[0] + (i * heads + h) * d, x, d), weight = exp(score > 0 ? score : 0.2 * score);
            totals[h] += weight;
            if (c->args.dropout.threshold)
                weight *= kept(&c->args.dropout, g->dst_nodes[i], (e - g->offsets[i]) * heads + h);
            for (int64_t j = 0; j < d; j++) out[h * d + j] += weight * x[j];
        }
    }
    for (int64_t h = 0; h < heads; h++)
        for (int64_t j = 0; j < d && totals[h] > 0; j++) out[h * d + j] /= totals[h];
}

void gnn_reference(const gnn_call *c, double *const *in, double *out)
{
    static double (*const element[GNN_OP_COUNT])(const gnn_call *, double *const *, int64_t, int64_t) = {
#define GNN_OP(name, gradient, tolerance) ref_##name,
#include "nn/ops.def"
#undef GNN_OP
    };
    for (int64_t i = 0; i < c->out.n_rows; i++)
        if (c->op == GNN_OP_attend_events) attend_events_row(c, in, i, out + i * c->out.width);
        else if (c->op == GNN_OP_attend_rows) attend_rows_row(c, in, i, out + i * c->out.width);
        else if (c->op == GNN_OP_layer_norm) layer_norm_row(c, in, i, out + i * c->out.width);
        else
            for (int64_t j = 0; j < c->out.width; j++) out[i * c->out.width + j] = element[c->op](c, in, i, j);
}
