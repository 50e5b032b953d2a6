/* The categories are dealt to the fields in turn, and each field draws from its own by a Zipf law, so the nodes are in
 * order of expected use with no counting. A label is drawn from a logistic model of all the row's values. */
#include "bench/synthetic_clicks.h"

#include "base/parallel.h"
#include "ingest/narrow.h"

#define NEEDED_BYTES (GNN_WRITER_BYTES + 3 * GNN_ARRAY_WRITER_BYTES + 32 * GNN_MIB)
#define BIAS (-1.5)
#define CATEGORY_WEIGHT 0.5 /* the largest, of either sign */
#define NUMBER_WEIGHT 0.3
enum { N_FIELDS = GNN_CRITEO_FIELDS, N_NUMBERS = GNN_CRITEO_NUMERIC, TASK_ROWS = 512, BATCH_TASKS = 64 };
enum { FOR_ROWS, FOR_CATEGORY_WEIGHTS, FOR_NUMBER_WEIGHTS };

/* Rejection-inversion (Hormann and Derflinger, 1996) for P(k) ~ k^-1.1 in [1, n]. With this exponent, the inverse of
 * the integral is a few products. */
typedef struct zipf {
    int64_t n;
    double low, high, squeeze;
} zipf;

static double integral(double x)
{
    return -10 * pow(x, -0.1);
}

static double inverse(double area)
{
    const double y = -10 / area, y2 = y * y, y4 = y2 * y2;
    return y4 * y4 * y2;
}

static double lowest_accepted(double k)
{
    return integral(k + 0.5) - pow(k, -1.1);
}

static zipf zipf_of(int64_t n)
{
    return (zipf){n, lowest_accepted(1), integral((double)n + 0.5), 2 - inverse(lowest_accepted(2))};
}

static int64_t draw_rank(const zipf *z, gnn_key key)
{
    for (;; key = gnn_key_fold(key, 0)) {
        const double area = z->low + gnn_unit(key) * (z->high - z->low), x = inverse(area);
        const int64_t k = gnn_max(gnn_min((int64_t)(x + 0.5), z->n), 1);
        if ((double)k - x <= z->squeeze || area >= lowest_accepted((double)k)) return k;
    }
}

typedef struct generator {
    gnn_key rows, category_weights;
    double number_weights[N_NUMBERS];
    zipf fields[N_FIELDS];
    gnn_dtype dtype;
    int64_t first, n_rows; /* of the batch */
    uint32_t categories[BATCH_TASKS * TASK_ROWS][N_FIELDS];
    int32_t labels[BATCH_TASKS * TASK_ROWS];
    float features[BATCH_TASKS * TASK_ROWS * N_NUMBERS]; /* or halves */
} generator;

static double signed_unit(gnn_key key, uint64_t part)
{
    return 2 * gnn_unit(gnn_key_fold(key, part)) - 1;
}

static void make_rows(void *context, int64_t task)
{
    generator *g = context;
    const int64_t first = task * TASK_ROWS, n = gnn_min(TASK_ROWS, g->n_rows - first);
    float numbers[TASK_ROWS * N_NUMBERS];
    for (int64_t i = 0; i < n; i++) {
        const gnn_key key = gnn_key_fold(g->rows, (uint64_t)(g->first + first + i));
        double logit = BIAS;
        for (int f = 0; f < N_FIELDS; f++) {
            const int64_t node = draw_rank(&g->fields[f], gnn_key_fold(key, (uint64_t)f)) * N_FIELDS + f;
            g->categories[first + i][f] = (uint32_t)node;
            logit += CATEGORY_WEIGHT * signed_unit(g->category_weights, (uint64_t)node);
        }
        for (int j = 0; j < N_NUMBERS; j++) {
            const double x = 2 * signed_unit(key, (uint64_t)N_FIELDS + (uint64_t)j);
            numbers[i * N_NUMBERS + j] = (float)(x + 2); /* about the range of Criteo's logarithms */
            logit += g->number_weights[j] * x;
        }
        g->labels[first + i] = gnn_unit(gnn_key_fold(key, N_FIELDS + N_NUMBERS)) * (1 + exp(-logit)) < 1;
    }
    gnn_narrow(numbers, n * N_NUMBERS, g->dtype,
               (char *)g->features + (size_t)first * N_NUMBERS * gnn_dtype_bytes(g->dtype));
}

static gnn_status write_rows(gnn_clicks_output *o, generator *g, gnn_error *err)
{
    const void *rows[] = {g->categories, g->features, g->labels};
    gnn_array_writer *arrays[GNN_COUNT_OF(rows)];
    gnn_status rc = gnn_clicks_begin(o, GNN_EXAMPLE_TYPE, GNN_CATEGORIES, GNN_U32, N_FIELDS, &arrays[0], err);
    if (!rc) rc = gnn_clicks_begin(o, GNN_EXAMPLE_TYPE, GNN_FEATURES, o->dtype, N_NUMBERS, &arrays[1], err);
    if (!rc) rc = gnn_clicks_begin(o, GNN_EXAMPLE_TYPE, GNN_LABELS, GNN_I32, 1, &arrays[2], err);
    for (; g->first < o->n_rows && !rc; g->first += g->n_rows) {
        g->n_rows = gnn_min((int64_t)BATCH_TASKS * TASK_ROWS, o->n_rows - g->first);
        gnn_parallel_for(o->job.n_threads, gnn_ceil_div(g->n_rows, TASK_ROWS), make_rows, g);
        for (int64_t i = 0; i < g->n_rows; i++) o->n_clicked += g->labels[i];
        rc = gnn_progress(o->job.observer, "writing rows", g->first, o->n_rows, err);
        for (size_t i = 0; i < GNN_COUNT_OF(rows) && !rc; i++)
            rc = gnn_writer_append(arrays[i], rows[i], g->n_rows, err);
    }
    for (size_t i = 0; i < GNN_COUNT_OF(rows) && !rc; i++) rc = gnn_writer_finish(arrays[i], err);
    return rc;
}

static void seed_generator(generator *g, const gnn_clicks_output *o, uint64_t seed)
{
    const gnn_key key = gnn_key_for(seed, GNN_FOR_SYNTHETIC);
    g->rows = gnn_key_fold(key, FOR_ROWS);
    g->category_weights = gnn_key_fold(key, FOR_CATEGORY_WEIGHTS);
    g->dtype = o->dtype;
    for (int j = 0; j < N_NUMBERS; j++)
        g->number_weights[j] = NUMBER_WEIGHT * signed_unit(gnn_key_fold(key, FOR_NUMBER_WEIGHTS), (uint64_t)j);
    for (int f = 0; f < N_FIELDS; f++) g->fields[f] = zipf_of((o->n_categories - 1 - f) / N_FIELDS);
}

gnn_status gnn_synthetic_clicks_build(const gnn_clicks_shape *shape, const char *path, const gnn_build_options *options,
                                      const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_clicks_output o;
    if (gnn_clicks_output_init(&o, path, options, NEEDED_BYTES, observer) < 0)
        return gnn_fail(err, GNN_ENOMEM, "the memory is too little; --memory %zuM works", NEEDED_BYTES / GNN_MIB);
    o.synthetic = o.labelled = true;
    o.n_rows = shape->n_rows;
    o.n_categories = shape->n_categories;
    o.columns = json_pack("{ss ss ss so so}", "format", "generated", "scaling", "none", "label", "label", "numeric",
                          gnn_clicks_numbered(json_array(), "I", 1, N_NUMBERS), "categorical",
                          gnn_clicks_numbered(json_array(), "C", 1, N_FIELDS));
    double shares[GNN_N_SPLITS];
    gnn_parse_shares(GNN_CLICKS_DEFAULT_SPLIT, shares);
    gnn_clicks_split(&o, shares);

    generator *g = gnn_calloc(1, sizeof *g);
    gnn_status rc =
        g && o.columns ? gnn_job_open(&o.job, path, options->force, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!rc) seed_generator(g, &o, (uint64_t)options->seed);
    if (!rc) rc = write_rows(&o, g, err);
    if (!rc) rc = gnn_clicks_write_plain_ids(&o, GNN_EXAMPLE_TYPE, o.n_rows, err);
    if (!rc) rc = gnn_clicks_write_plain_ids(&o, GNN_CATEGORY_TYPE, o.n_categories, err);
    if (!rc) rc = gnn_clicks_publish(&o, summary, err);
    gnn_job_close(&o.job);
    json_decref(o.columns);
    gnn_free(g);
    return rc;
}
