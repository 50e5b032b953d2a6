/* Scales the numeric columns, and writes them as features. Standard scaling needs the training rows' moments, so the
 * numbers wait on the disk until the split is known; otherwise they go straight into the store. */
#include "base/parallel.h"
#include "ingest/clicks_build.h"
#include "ingest/narrow.h"

#define MAX_DEVIATIONS 10.0
enum { TASK_ROWS = 256, NARROWED_CELLS = 2 * GNN_MAX_CLICK_COLUMNS };

/* Tames counts and prices, and is nearly linear for small values and for those far from 0 but close together. */
static double signed_log(float x)
{
    return copysign(log1p(fabs((double)x)), x);
}

static float scale(const gnn_clicks_build *b, float x, int64_t column)
{
    if (isnan(x)) return 0;
    if (b->scaling == GNN_SCALING_LOG) return x > 0 ? (float)log1p((double)x) : 0;
    if (b->scaling == GNN_SCALING_NONE) return x;
    const gnn_moments *m = &b->moments[column];
    return m->deviation > 0
               ? (float)fmax(fmin((signed_log(x) - m->mean) / m->deviation, MAX_DEVIATIONS), -MAX_DEVIATIONS)
               : 0;
}

typedef struct batch {
    const gnn_clicks_build *build;
    float *rows;
    int64_t n_rows, width;
} batch;

static void scale_rows(void *context, int64_t task)
{
    const batch *t = context;
    float *x = t->rows + task * TASK_ROWS * t->width;
    for (int64_t n = gnn_min(TASK_ROWS, t->n_rows - task * TASK_ROWS); n--;)
        for (int64_t column = 0; column < t->width; column++, x++) *x = scale(t->build, *x, column);
}

static gnn_status write_rows(void *build, int64_t first, int64_t n_rows, void *rows, gnn_error *err)
{
    (void)first;
    gnn_clicks_build *b = build;
    const gnn_click_columns *c = &b->roles[GNN_CLICK_NUMERIC];
    batch t = {b, rows, n_rows, c->n};
    gnn_parallel_for(b->out.job.n_threads, gnn_ceil_div(n_rows, TASK_ROWS), scale_rows, &t);
    const int64_t bad = gnn_find_overflow(rows, n_rows * c->n, b->out.dtype); /* only unscaled, so of the latest read */
    if (bad >= 0)
        return gnn_fail_row(err, c->file->stream, bad / c->n, "%.9g in column '%s' is too large for %s", t.rows[bad],
                            gnn_excerpt_text(gnn_click_name(c, bad % c->n)).text, gnn_dtype_name(b->out.dtype));
    float narrowed[NARROWED_CELLS];
    gnn_status rc = GNN_OK;
    for (int64_t done = 0, n; done < n_rows && !rc; done += n) {
        n = gnn_min(NARROWED_CELLS / c->n, n_rows - done);
        gnn_narrow(t.rows + done * c->n, n * c->n, b->out.dtype, narrowed);
        rc = gnn_writer_append(b->features, narrowed, n, err);
    }
    return rc;
}

gnn_status gnn_clicks_begin_numbers(gnn_clicks_build *b, gnn_error *err)
{
    const int64_t width = b->roles[GNN_CLICK_NUMERIC].n;
    if (!(b->moments = gnn_calloc((size_t)width, sizeof *b->moments)))
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!width) return GNN_OK;
    const json_t *means = json_object_get(b->out.columns, "means");
    const json_t *deviations = json_object_get(b->out.columns, "deviations");
    for (size_t i = 0; i < (size_t)width; i++)
        b->moments[i] =
            (gnn_moments){0, json_real_value(json_array_get(means, i)), json_real_value(json_array_get(deviations, i))};
    gnn_status rc = gnn_clicks_begin(&b->out, GNN_EXAMPLE_TYPE, GNN_FEATURES, b->out.dtype, width, &b->features, err);
    if (rc || b->like || b->scaling != GNN_SCALING_STANDARD) return rc;
    rc = gnn_spill_create(&b->out.job, 0, &b->unscaled.spill, err);
    return rc ? rc : gnn_appender_open(&b->unscaled, b->unscaled.spill, 0, GNN_BATCH_CELLS * sizeof(float), err);
}

gnn_status gnn_clicks_add_numbers(gnn_clicks_build *b, float *rows, int64_t n_rows, gnn_error *err)
{
    if (!b->unscaled.spill) return write_rows(b, 0, n_rows, rows, err);
    return gnn_append(&b->unscaled, rows, (size_t)(n_rows * b->roles[GNN_CLICK_NUMERIC].n) * sizeof *rows, err);
}

/* Welford's update, in the order of the rows. `deviation` holds the sum of squares for now. */
static gnn_status measure_rows(void *build, int64_t first, int64_t n_rows, void *rows, gnn_error *err)
{
    (void)first, (void)err;
    gnn_clicks_build *b = build;
    for (const float *x = rows; n_rows--;)
        for (gnn_moments *m = b->moments; m < b->moments + b->roles[GNN_CLICK_NUMERIC].n; m++, x++) {
            if (isnan(*x)) continue;
            const double y = signed_log(*x), step = y - m->mean;
            m->mean += step / ++m->n;
            m->deviation += step * (y - m->mean);
        }
    return GNN_OK;
}

static gnn_status record_moments(gnn_clicks_build *b, gnn_error *err)
{
    const gnn_click_columns *c = &b->roles[GNN_CLICK_NUMERIC];
    json_t *means = json_array(), *deviations = json_array();
    int failed = 0;
    for (int64_t i = 0; i < c->n; i++) {
        gnn_moments *m = &b->moments[i];
        m->deviation = sqrt(m->deviation / fmax(m->n, 1));
        if (m->deviation == 0)
            gnn_note(b->out.job.observer, "%s: column '%s' does not vary in the training rows, and becomes 0",
                     b->source, gnn_excerpt_text(gnn_click_name(c, i)).text);
        failed |= json_array_append_new(means, json_real(m->mean));
        failed |= json_array_append_new(deviations, json_real(m->deviation));
    }
    failed |= json_object_update_new(b->out.columns, json_pack("{so so}", "means", means, "deviations", deviations));
    return failed ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
}

gnn_status gnn_clicks_finish_numbers(gnn_clicks_build *b, gnn_error *err)
{
    const size_t row_bytes = (size_t)b->roles[GNN_CLICK_NUMERIC].n * sizeof(float);
    gnn_spill *spill = b->unscaled.spill;
    const gnn_stretch training = {.end = b->out.n_in_split[0] * (int64_t)row_bytes};
    const gnn_stretch all = {.end = b->out.n_rows * (int64_t)row_bytes, .last_use = true};
    gnn_status rc = spill ? gnn_appender_close(&b->unscaled, GNN_OK, err) : GNN_OK;
    if (!rc && spill) rc = gnn_clicks_sweep(b, "measuring numbers", spill, training, row_bytes, measure_rows, b, err);
    if (!rc && !b->like && b->scaling == GNN_SCALING_STANDARD) rc = record_moments(b, err);
    if (!rc && spill) rc = gnn_clicks_sweep(b, "scaling numbers", spill, all, row_bytes, write_rows, b, err);
    return rc || !b->features ? rc : gnn_writer_finish(b->features, err);
}
