#include "train/predict/terms.h"

#include "nn/cpu/cpu.h"
#include "sampler/rules.h"

enum { MAX_TERMS = 128, MAX_WEIGHTS = 2048, LOOK_AHEAD = 3, MAX_DUE = 512, LINE_BYTES = 64, PREFETCH_BYTES = 1024 };

/* Terms of one node, gathered for one call of the CPU's own summing loop. */
typedef struct bundle {
    const gnn_terms *terms;
    const gnn_vector_kernels *vector;
    float *sum;
    int32_t n;
    const void *rows[MAX_TERMS];
    float weights[MAX_WEIGHTS];
} bundle;

static void flush(bundle *b)
{
    const gnn_cut *cut = b->terms->cut;
    gnn_sum sum = {.x = {.n_rows = b->n, .width = cut->width, .rows = b->rows, .dtype = b->terms->dtype},
                   .out = b->sum,
                   .add = true,
                   .offsets = (int32_t[]){0, b->n},
                   .weights = cut->op == GNN_OP_neighbor_mean ? NULL : b->weights,
                   .weight_stride = cut->heads ? cut->heads : 1,
                   .heads = cut->heads};
    if (b->n) b->vector->sum(&sum, 0, 1);
    b->n = 0;
}

static void scale(float *values, int64_t n, float factor)
{
    for (int64_t i = 0; i < n; i++) values[i] *= factor;
}

static float *softmax_part(const gnn_terms *t, int64_t v, int part)
{
    return t->softmax + (v * GNN_SOFTMAX_PARTS + part) * t->cut->heads;
}

static float score_of(const float *src_scores, const float *dst_scores, int32_t head)
{
    float score = src_scores[head] + dst_scores[head];
    return score > 0 ? score : GNN_ATTENTION_SLOPE * score;
}

static void weigh_by_attention(bundle *b, int64_t v, const float *message)
{
    const gnn_terms *t = b->terms;
    int64_t heads = t->cut->heads, head_width = t->cut->width / heads;
    const float *src_scores = message + t->cut->width, *dst_scores = softmax_part(t, v, GNN_DST_SCORES);
    float *highest = softmax_part(t, v, GNN_HIGHEST_SCORES), *total = softmax_part(t, v, GNN_TOTAL_WEIGHTS);
    for (int32_t h = 0; h < heads; h++) {
        float score = score_of(src_scores, dst_scores, h);
        if (total[h] == 0) highest[h] = score; /* Its first edge. */
        if (score <= highest[h]) continue;
        flush(b);
        float fading = expf(highest[h] - score);
        scale(b->sum + h * head_width, head_width, fading);
        total[h] *= fading;
        highest[h] = score;
    }
    for (int32_t h = 0; h < heads; h++)
        total[h] += b->weights[b->n * heads + h] = expf(score_of(src_scores, dst_scores, h) - highest[h]);
}

static const char *message_at(const gnn_terms *t, int32_t number)
{
    return t->messages + (size_t)(number - t->first) * t->message_bytes;
}

static void add_node(bundle *b, int64_t v)
{
    const gnn_terms *t = b->terms;
    const gnn_cut *cut = t->cut;
    gnn_tally *tally = &t->tallies[v];
    b->sum = t->sums + v * cut->width;
    while (tally->upcoming < t->end) {
        const void *message = message_at(t, tally->upcoming);
        if (cut->op == GNN_OP_attend) weigh_by_attention(b, v, message);
        else if (cut->op == GNN_OP_neighbor_sum)
            b->weights[b->n] = gnn_coefficient(1, t->degrees[tally->upcoming], tally->degree, t->self_loops);
        b->rows[b->n++] = message;
        if (b->n == MAX_TERMS || (b->n + 1) * cut->heads > MAX_WEIGHTS) flush(b);
        tally->upcoming = ++tally->next < tally->end ? t->edges[tally->next] : GNN_NO_TERM;
    }
    flush(b);
}

static void prefetch_node(const gnn_terms *t, int64_t v)
{
    const char *sum = (const char *)(t->sums + v * t->cut->width), *message = message_at(t, t->tallies[v].upcoming);
    __builtin_prefetch(&t->edges[t->tallies[v].next]);
    for (size_t at = 0; at < t->message_bytes && at < PREFETCH_BYTES; at += LINE_BYTES) {
        __builtin_prefetch(sum + at);
        __builtin_prefetch(message + at);
    }
}

/* Most nodes have nothing to add, so those that do are listed first, and can be prefetched. */
static void add_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_terms *t = job->extra;
    bundle b;
    b.terms = t, b.vector = job->cpu->vector, b.n = 0;
    while (first < end) {
        int64_t due[MAX_DUE], n_due = 0;
        for (; first < end && n_due < MAX_DUE; first++)
            due[n_due] = first, n_due += t->tallies[first].upcoming < t->end;
        for (int64_t i = 0; i < n_due; i++) {
            if (i + LOOK_AHEAD < n_due) prefetch_node(t, due[i + LOOK_AHEAD]);
            add_node(&b, due[i]);
        }
    }
}

void gnn_terms_add(const gnn_terms *t)
{
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)t->cpu, NULL, t}, t->n_nodes, add_tile);
}

static void finish_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_terms *t = job->extra;
    int64_t width = t->cut->width, heads = t->cut->heads;
    for (int64_t v = first; v < end; v++) {
        if (!t->tallies[v].n_terms) continue;
        if (!heads) scale(t->sums + v * width, width, 1.0f / (float)t->tallies[v].n_terms);
        for (int64_t h = 0; h < heads; h++)
            scale(t->sums + v * width + h * width / heads, width / heads, 1 / softmax_part(t, v, GNN_TOTAL_WEIGHTS)[h]);
    }
}

void gnn_terms_finish(const gnn_terms *t)
{
    if (t->cut->op != GNN_OP_neighbor_sum)
        gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)t->cpu, NULL, t}, t->n_nodes, finish_tile);
}
