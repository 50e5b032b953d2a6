#include "tests/nn/cases.h"

#include "tests/check.h"

const test_case test_cases[] = {
    {"empty block", 0, 0, 0, 0, 0, 2, 8, 4, false},
    {"no dst", 5, 0, 0, 0, 0, 1, 3, 2, false},
    {"no edges", 7, 4, 0, 0, 0, 2, 8, 8, false},
    {"one column", 9, 6, 3, 0, 0, 1, 1, 1, false},
    {"isolated nodes", 40, 25, 2, 0, 0, 4, 16, 12, false},
    {"odd width", 23, 11, 5, 0, 0, 3, 87, 71, false},
    {"misaligned", 20, 9, 4, 0, 0, 2, 16, 8, true},
    {"wide", 12, 7, 4, 0, 0, 2, 264, 136, false},
    {"whole vectors", 70, 7, 4, 0, 0, 2, 144, 70, false},
    {"hub", 150, 120, 3, 300, 1, 2, 12, 5, false},
    {"several tiles", 1700, 820, 2, 0, 0, 2, 6, 3, false},
    /* A GPU shares a hub among a thread block: here several hubs in a block, and strips that end inside a team. */
    {"hubs on both sides", 172, 168, 3, 171, 7, 9, 72, 4, false},
    {"odd hubs", 61, 60, 3, 150, 3, 1, 37, 2, false},
    {"narrow hubs", 12, 4, 9, 1400, 2, 1, 2, 2, false},
    {"long sums", 200, 3, 12, 0, 0, 3, 72, 17, false},
};
const int n_test_cases = sizeof test_cases / sizeof *test_cases;

static void *blocks[1 << 12];
static size_t n_blocks;

void *case_memory(size_t count, size_t size)
{
    require(n_blocks < sizeof blocks / sizeof *blocks, "too many allocations");
    void *memory = blocks[n_blocks++] = calloc(count ? count : 1, size);
    require(memory, "out of memory");
    return memory;
}

void release_case_memory(void)
{
    while (n_blocks) free(blocks[--n_blocks]);
}

static int32_t draw(uint64_t what, int64_t i, int32_t n)
{
    return (int32_t)gnn_below(gnn_key_fold(gnn_mix(what), (uint64_t)i), (uint64_t)n);
}

static int ascending(const void *a, const void *b)
{
    return *(const int32_t *)a - *(const int32_t *)b;
}

static void add_edges(gnn_block *g, const test_case *tc)
{
    size_t most = (size_t)tc->n_dst * (size_t)tc->max_degree + (size_t)tc->n_hubs * (size_t)tc->hub_degree;
    int32_t *offsets = case_memory((size_t)g->n_dst + 1, 4), *src = case_memory(most, 4);
    float *coefficients = case_memory(most, 4);
    for (int32_t v = 0; v < g->n_dst; v++) {
        int32_t degree = v >= g->n_dst - tc->n_hubs ? tc->hub_degree : draw(1, v, tc->max_degree + 1);
        offsets[v + 1] = offsets[v] + degree;
        for (int32_t e = offsets[v]; e < offsets[v + 1]; e++) {
            src[e] = tc->hub_degree && e == offsets[v] && v % 3 ? 0 : draw(2, e, g->n_src);
            coefficients[e] = 0.1f + (float)draw(3, e, 100) / 100;
        }
        qsort(src + offsets[v], (size_t)degree, sizeof *src, ascending);
    }
    g->n_edges = offsets[g->n_dst];
    g->offsets = offsets, g->src = src, g->coefficients = coefficients;
}

static void add_transpose(gnn_block *g)
{
    int32_t *offsets = case_memory((size_t)g->n_src + 1, 4), *next = case_memory((size_t)g->n_src, 4);
    int32_t *edge = case_memory((size_t)g->n_edges, 4), *dst = case_memory((size_t)g->n_edges, 4);
    for (int32_t e = 0; e < g->n_edges; e++) offsets[g->src[e] + 1]++;
    for (int32_t u = 0; u < g->n_src; u++) next[u] = offsets[u], offsets[u + 1] += offsets[u];
    for (int32_t v = 0; v < g->n_dst; v++)
        for (int32_t e = g->offsets[v]; e < g->offsets[v + 1]; e++) {
            int32_t place = next[g->src[e]]++;
            edge[place] = e, dst[place] = v;
        }
    g->out_offsets = offsets, g->out_edge = edge, g->out_dst = dst;
}

const gnn_block *make_block(const test_case *tc)
{
    gnn_block *g = case_memory(1, sizeof *g);
    g->n_src = tc->n_src, g->n_dst = tc->n_dst;
    gnn_node *src_nodes = case_memory((size_t)g->n_src, 4), *dst_nodes = case_memory((size_t)g->n_dst, 4);
    int32_t *dst_in_src = case_memory((size_t)g->n_dst, 4);
    for (int32_t u = 0; u < g->n_src; u++) src_nodes[u] = 2500000u * (gnn_node)u + 7; /* Past 2^31 in the large case. */
    for (int32_t v = 0; v < g->n_dst; v++) {
        dst_in_src[v] = (v + 1) * g->n_src / g->n_dst - 1;
        dst_nodes[v] = src_nodes[dst_in_src[v]];
    }
    g->src_nodes = src_nodes, g->dst_nodes = dst_nodes, g->dst_in_src = dst_in_src;
    add_edges(g, tc);
    add_transpose(g);
    return g;
}

const gnn_block *place_block(const gnn_block *host, void *(*place_words)(const void *words, int32_t n))
{
    gnn_block *g = case_memory(1, sizeof *g);
    *g = *host;
    g->src_nodes = place_words(host->src_nodes, g->n_src);
    g->dst_nodes = place_words(host->dst_nodes, g->n_dst);
    g->dst_in_src = place_words(host->dst_in_src, g->n_dst);
    g->offsets = place_words(host->offsets, g->n_dst + 1);
    g->src = place_words(host->src, g->n_edges);
    g->coefficients = place_words(host->coefficients, g->n_edges);
    g->out_offsets = place_words(host->out_offsets, g->n_src + 1);
    g->out_edge = place_words(host->out_edge, g->n_edges);
    g->out_dst = place_words(host->out_dst, g->n_edges);
    return g;
}

static void set_input(example *x, int i, int32_t n_rows, int32_t width)
{
    x->call.in[i] = (gnn_tensor){.n_rows = n_rows, .width = width};
}

/* The example's block, to be stripped of what an op must do without. */
static gnn_block *bare_block(example *x)
{
    gnn_block *g = case_memory(1, sizeof *g);
    *g = *x->call.args.block;
    g->src_nodes = NULL, g->dst_in_src = NULL, g->coefficients = NULL;
    x->call.args.block = g;
    return g;
}

/* Dense, then scattered in each of the three types. */
static bool example_dst_rows(const test_case *tc, int variant, example *x)
{
    static const gnn_dtype dtypes[] = {GNN_F32, GNN_F32, GNN_F16, GNN_BF16};
    set_input(x, 0, tc->n_src, tc->width);
    x->scattered = x->no_grad[0] = variant % 4 > 0;
    x->call.in[0].dtype = dtypes[variant % 4];
    return variant < 4;
}

#define example_neighbor_sum example_dst_rows

/* The last variant picks rows: each edge has a dst of its own, and there are no nodes. */
static bool example_neighbor_mean(const test_case *tc, int variant, example *x)
{
    if (example_dst_rows(tc, variant, x)) return true;
    gnn_block *g = bare_block(x);
    int32_t *offsets = case_memory((size_t)g->n_edges + 1, 4);
    for (int32_t e = 0; e <= g->n_edges; e++) offsets[e] = e;
    g->n_dst = g->n_edges, g->dst_nodes = NULL, g->offsets = offsets, g->out_dst = g->out_edge;
    return variant == 4;
}

static bool example_load(const test_case *tc, int variant, example *x)
{
    x->call.args.normalize = variant >= 4;
    example_dst_rows(tc, variant, x);
    return variant < 8;
}

/* Each activation, without and with dropout. */
static bool set_ending(int variant, example *x)
{
    x->call.args.activation = (gnn_activation)(variant < 6 ? variant % 3 : GNN_TANH);
    if (variant >= 3 && variant != 6) {
        x->call.args.dropout = gnn_dropout_make(gnn_mix(11), 0.4);
        x->call.args.nodes = x->call.args.block->src_nodes;
    }
    return variant < 8;
}

static bool example_linear(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->width);
    set_input(x, 1, tc->out_width, tc->width);
    if (variant % 2) {
        set_input(x, 2, tc->n_src, tc->width + variant - 1);
        set_input(x, 3, tc->out_width, tc->width + variant - 1);
    }
    if (variant != 0 && variant != 5) set_input(x, 4, 1, tc->out_width);
    x->no_grad[0] = x->no_grad[2] = variant == 3; /* As in a first layer. */
    return set_ending(variant, x);
}

static bool example_activate(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->width);
    if (variant != 1 && variant != 3) set_input(x, 1, 1, tc->width);
    x->no_grad[0] = variant == 2;
    return set_ending(variant, x);
}

static bool example_layer_norm(const test_case *tc, int variant, example *x)
{
    for (int i = 0; i < 3; i++) set_input(x, i, i ? 1 : tc->n_src, tc->width);
    x->no_grad[0] = variant == 2;
    if (variant == 3) x->spread = 0x1p-8; /* The variance is then below epsilon. */
    return set_ending(variant, x);
}

static bool example_add(const test_case *tc, int variant, example *x)
{
    for (int i = 0; i < 2; i++) set_input(x, i, tc->n_src, tc->width), x->no_grad[i] = variant == i + 1;
    return variant < 3;
}

static bool example_head_dot(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->width);
    set_input(x, 1, 1, tc->width);
    x->call.args.heads = variant ? 1 : tc->heads;
    return variant < 2;
}

static bool example_attend(const test_case *tc, int variant, example *x)
{
    int32_t heads = x->call.args.heads = variant == 2 ? 1 : tc->heads;
    set_input(x, 0, tc->n_src, tc->width);
    set_input(x, 1, tc->n_src, heads);
    set_input(x, 2, tc->n_dst, heads);
    if (variant == 1) x->call.args.dropout = gnn_dropout_make(gnn_mix(12), 0.6);
    if (variant == 3) x->spread = 60; /* Overflows a softmax that does not subtract its maximum. */
    return variant < 4;
}

/* Dense and scattered as for dst_rows; then with dropout; then wider than the CPU's strips, or with scores that
 * overflow a softmax that does not subtract its maximum. */
static bool example_attend_rows(const test_case *tc, int variant, example *x)
{
    bool is_small = x->call.args.block->n_edges < 100;
    int32_t heads = x->call.args.heads = variant == 1 ? 1 : variant == 3 && is_small ? 5 : tc->heads;
    int32_t width = !is_small ? tc->width / tc->heads : variant == 5 ? 600 : tc->width;
    example_dst_rows(tc, variant < 4 ? variant : 0, x);
    x->call.in[0].width = width;
    set_input(x, 1, heads, width);
    set_input(x, 2, tc->n_dst, heads);
    if (variant == 2 || variant == 4) x->call.args.dropout = gnn_dropout_make(gnn_mix(14), 0.6);
    if (variant == 5) x->spread = 0.5;
    if (variant == 6) x->call.in[0].width = x->call.in[1].width = 1, x->spread = 128, x->stretch = 0x1p-14;
    return variant < 7;
}

static bool example_edge_dot(const test_case *tc, int variant, example *x)
{
    x->call.args.heads = variant ? 1 : tc->heads;
    set_input(x, 0, tc->n_src, tc->width);
    set_input(x, 1, tc->n_dst, tc->width);
    x->no_grad[0] = variant == 1, x->no_grad[1] = variant == 2;
    return variant < 3;
}

static bool example_edge_total(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, x->call.args.block->n_edges, tc->heads);
    if (variant) set_input(x, 1, tc->n_dst, tc->heads);
    if (variant == 2) x->spread = 100;
    return variant < 3;
}

static bool example_edge_sum(const test_case *tc, int variant, example *x)
{
    example_attend(tc, variant, x);
    x->call.in[1].n_rows = x->call.args.block->n_edges;
    return variant < 3;
}

static bool example_gelu(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->width);
    if (variant) x->spread = 8;
    return variant < 2;
}

static bool example_join(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->width);
    set_input(x, 1, tc->n_src, variant ? 3 : tc->width);
    return variant < 2;
}

static bool example_mix(const test_case *tc, int variant, example *x)
{
    example_add(tc, variant, x);
    set_input(x, 2, 1, 1);
    return variant < 3;
}

static bool example_moments(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->width);
    if (variant) set_input(x, 1, 1, tc->width);
    x->no_grad[1] = true;
    return variant < 2;
}

/* The counts fall on both sides of 1 and of 2. */
static bool example_average(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, 3, tc->width);
    if (variant >= 2) set_input(x, 1, 1, tc->width);
    x->no_grad[0] = x->no_grad[1] = variant >= 2;
    x->call.args.moment = 1 + variant % 2;
    x->spread = 8;
    return variant < 4;
}

/* Variant 1 is as in evaluation, with fixed statistics. */
static bool example_batch_norm(const test_case *tc, int variant, example *x)
{
    for (int i = 3; i < 5; i++) set_input(x, i, 1, tc->width), x->no_grad[i] = variant == 1;
    x->positive[4] = true;
    x->steps[4] = variant == 3 ? 1e-9 : 0;
    return example_layer_norm(tc, variant, x);
}

/* Plain, with large inputs, and with class weights, of which some are 0. */
static bool set_loss(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->width);
    x->call.args.scale = 1.0f / (float)(tc->n_src + 1);
    if (variant == 1) x->spread = 100;
    float *weights = case_memory((size_t)tc->width, sizeof *weights);
    for (int32_t k = 0; k < tc->width; k++) weights[k] = (float)draw(5, k, 7) / 2;
    if (variant == 2) x->call.args.class_weights = weights;
    return variant < 3;
}

static bool example_cross_entropy(const test_case *tc, int variant, example *x)
{
    int32_t *labels = case_memory((size_t)tc->n_src, sizeof *labels);
    for (int32_t i = 0; i < tc->n_src; i++) labels[i] = draw(4, i, tc->width);
    x->call.args.labels = labels;
    return set_loss(tc, variant, x);
}

/* Each is a whole number from 0 to `most`, or missing. */
static const float *make_targets(const test_case *tc, int32_t most)
{
    float *targets = case_memory((size_t)tc->n_src * (size_t)tc->width, sizeof *targets);
    for (int32_t i = 0; i < tc->n_src * tc->width; i++) targets[i] = draw(6, i, 4) ? (float)draw(7, i, most + 1) : NAN;
    return targets;
}

static bool example_binary_cross_entropy(const test_case *tc, int variant, example *x)
{
    x->call.args.targets = make_targets(tc, 1);
    return set_loss(tc, variant, x);
}

static bool example_squared_error(const test_case *tc, int variant, example *x)
{
    x->call.args.targets = make_targets(tc, 3);
    return variant < 1 && set_loss(tc, variant, x);
}

/* Above the limit, below it, and so small that epsilon counts. Narrow, as the reference sums anew for each value. */
static bool example_clip_norm(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, tc->n_src < 30 ? tc->width : tc->heads);
    x->call.args.scale = variant == 0 ? 0.5f : variant == 1 ? 1e4f : 1e-3f;
    if (variant == 2) x->spread = 0x1p-9;
    return variant < 3;
}

#define example_multiply example_add

/* Ages of up to 30 years in seconds, whose angles a float would get wholly wrong. The step is exact beside a frequency
 * below 1, and moves such an angle by 1e-5. */
static const double OLD_AGE = 1e9, OLD_AGE_STEP = 0x1p-46;

/* Variant 3 is wider than the CPU's strips, and the last has old ages. */
static bool example_encode_time(const test_case *tc, int variant, example *x)
{
    set_input(x, 0, tc->n_src, 1);
    for (int i = 1; i < 3; i++) set_input(x, i, 1, variant == 3 && tc->n_src < 50 ? 300 : tc->width);
    x->no_grad[0] = true;
    x->no_grad[1] = variant == 1, x->no_grad[2] = variant == 2;
    if (variant < 4) x->spread = 4; /* A few turns. */
    else x->stretch = 0x1p30, x->steps[1] = OLD_AGE_STEP;
    return variant < 5;
}

static bool example_gru(const test_case *tc, int variant, example *x)
{
    for (int i = 0; i < 3; i++) set_input(x, i, tc->n_src, i < 2 ? 3 * tc->width : tc->width);
    x->no_grad[0] = variant == 1, x->no_grad[1] = variant == 2, x->no_grad[2] = variant == 0;
    if (variant == 2) x->spread = 8;
    return variant < 3;
}

static bool example_head_spread(const test_case *tc, int variant, example *x)
{
    x->call.args.heads = variant == 2 ? 1 : tc->heads;
    set_input(x, 0, tc->n_src, tc->width);
    set_input(x, 1, tc->width, variant == 1 ? 1 : tc->out_width);
    x->no_grad[0] = variant == 2, x->no_grad[1] = variant == 3;
    return variant < 4;
}

static bool example_head_merge(const test_case *tc, int variant, example *x)
{
    bool exists = example_head_spread(tc, variant, x);
    x->call.in[0].width = x->call.args.heads * x->call.in[1].width;
    return exists;
}

static void set_events(example *x, int32_t dh, int32_t de, int32_t dt, double oldest)
{
    enum { N_FEATURE_ROWS = 13 };
    gnn_block *g = bare_block(x);
    float *ages = case_memory((size_t)g->n_edges, sizeof *ages);
    int32_t *rows = case_memory((size_t)g->n_edges, sizeof *rows);
    for (int32_t e = 0; e < g->n_edges; e++) {
        ages[e] = (float)(oldest * draw(8, e, 101) / 100);
        rows[e] = draw(9, e, N_FEATURE_ROWS);
    }
    set_input(x, 0, g->n_dst, x->call.args.heads * (dh + de + dt + 1));
    if (dh) set_input(x, 1, g->n_src, dh);
    if (de) set_input(x, 2, N_FEATURE_ROWS, de), x->call.args.edge_rows = rows;
    if (dt) set_input(x, 3, 1, dt), set_input(x, 4, 1, dt), x->call.args.ages = ages;
    if (!dh) g->src = NULL;
    if (!dh || x->no_grad[1]) g->out_offsets = g->out_edge = g->out_dst = NULL;
    if (!x->call.args.dropout.threshold) g->dst_nodes = NULL;
}

/* The bits of the first eight variants say which parts x has. Then come unwanted gradients, in the second case with
 * more time columns than the CPU takes at once; scores that overflow a softmax that does not subtract its maximum;
 * old ages; and no gradient for the phase, then for neither time parameter. */
static bool example_attend_events(const test_case *tc, int variant, example *x)
{
    bool is_small = x->call.args.block->n_edges < 100;
    int parts = variant < 8 ? variant : variant == 10 ? 2 : variant < 12 ? 7 : 4;
    int32_t dh = is_small ? tc->width : tc->width / tc->heads, de = variant == 10 ? 1 : tc->out_width / 2 + 1;
    int32_t dt = variant == 9 && is_small ? 270 : tc->out_width;
    x->call.args.heads = variant == 7 || (is_small && variant != 3) ? tc->heads : 1;
    if (variant % 3 == 1) x->call.args.dropout = gnn_dropout_make(gnn_mix(13), 0.3);
    x->no_grad[2] = true;
    x->no_grad[0] = variant == 8;
    x->no_grad[1] = variant == 9;
    x->no_grad[3] = variant == 8 || variant == 13, x->no_grad[4] = variant >= 12;
    if (variant == 10) x->spread = 12;
    if (variant == 11) x->steps[3] = OLD_AGE_STEP;
    set_events(x, parts & 1 ? dh : 0, parts & 2 ? de : 0, parts & 4 ? dt : 0, variant == 11 ? OLD_AGE : 12.5);
    return variant < (is_small ? 14 : 12);
}

bool make_example(gnn_op op, const test_case *tc, const gnn_block *g, int variant, example *out)
{
    static bool (*const makers[GNN_OP_COUNT])(const test_case *, int, example *) = {
#define GNN_OP(name, gradient, tolerance) example_##name,
#include "nn/ops.def"
#undef GNN_OP
    };
    *out = (example){.call = {.op = op, .args.block = g}, .spread = 1, .stretch = 1};
    return makers[op](tc, variant, out);
}
