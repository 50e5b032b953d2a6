#include "train/tables/step.h"

#include "base/parallel.h"
#include "train/tables/rows.h"

enum { TASK_FLOATS = 1 << 14, PREFETCH_ROWS = 8, LINE_BYTES = 64 };

static size_t matrix_bytes(const gnn_tables *t, int64_t n_uses)
{
    return (size_t)n_uses * (size_t)t->width * sizeof(float);
}

size_t gnn_table_stage_bytes(const gnn_tables *t, int64_t n_uses)
{
    return t->width ? 2 * gnn_with_headroom(matrix_bytes(t, n_uses)) : 0;
}

static gnn_status reserve_pair(gnn_device *d, gnn_buffer *pinned, gnn_buffer *on_device, size_t bytes, gnn_error *err)
{
    gnn_status rc = gnn_device_reserve(d, GNN_PINNED_MEMORY, pinned, bytes, err);
    return rc || d->backend->is_host ? rc : gnn_device_reserve(d, GNN_DEVICE_MEMORY, on_device, bytes, err);
}

gnn_status gnn_table_stage_reserve(gnn_table_stage *s, const gnn_tables *t, int64_t n_uses, bool training,
                                   gnn_error *err)
{
    s->n_uses = n_uses;
    gnn_status rc = reserve_pair(s->device, &s->values, &s->device_values, matrix_bytes(t, n_uses), err);
    return rc || !training ? rc : reserve_pair(s->device, &s->grads, &s->device_grads, matrix_bytes(t, n_uses), err);
}

void gnn_table_stage_close(gnn_table_stage *s)
{
    const gnn_backend *be = s->device->backend;
    be->release(s->device, GNN_PINNED_MEMORY, &s->values);
    be->release(s->device, GNN_PINNED_MEMORY, &s->grads);
    be->release(s->device, GNN_DEVICE_MEMORY, &s->device_values);
    be->release(s->device, GNN_DEVICE_MEMORY, &s->device_grads);
}

gnn_status gnn_table_stage_upload(const gnn_table_stage *s, const gnn_tables *t, gnn_error *err)
{
    const gnn_backend *be = s->device->backend;
    if (be->is_host) return GNN_OK;
    return be->upload(s->device, GNN_COMPUTE_STREAM, s->device_values.data, s->values.data, matrix_bytes(t, s->n_uses),
                      err);
}

gnn_status gnn_table_stage_download(const gnn_table_stage *s, const gnn_tables *t, gnn_error *err)
{
    const gnn_backend *be = s->device->backend;
    if (be->is_host) return GNN_OK;
    return be->download(s->device, GNN_COMPUTE_STREAM, s->grads.data, s->device_grads.data, matrix_bytes(t, s->n_uses),
                        err);
}

/* A table's columns in a row. */
typedef struct columns {
    int32_t first, n;
} columns;

static float *place_in(const gnn_buffer *b, const gnn_table_stage *s, columns c, int64_t place)
{
    return (float *)b->data + s->n_uses * c.first + place * c.n;
}

gnn_var gnn_table_input(gnn_tape *tape, const gnn_table_stage *s, const gnn_tables *t, int table, int64_t first,
                        int32_t n_rows, int32_t per_row)
{
    columns c = {0, t->spec.widths[table]};
    for (int k = 0; k < table; k++) c.first += t->spec.widths[k];
    gnn_tensor rows = {.n_rows = n_rows, .width = per_row * c.n};
    if (gnn_tape_is_rehearsing(tape)) return gnn_tape_variable(tape, rows, NULL);
    bool is_host = s->device->backend->is_host;
    const gnn_buffer *grads = is_host ? &s->grads : &s->device_grads;
    rows.data = place_in(is_host ? &s->values : &s->device_values, s, c, first);
    return gnn_tape_variable(tape, rows, grads->data ? place_in(grads, s, c, first) : NULL);
}

/* Does something to each of a look-up's rows, in parallel. */
typedef struct row_job {
    const gnn_table_step *step;
    void (*run)(struct row_job *job, float *row, const uint64_t *uses, int64_t n_uses);
    size_t used_bytes; /* of a row */
    float rate;
    atomic_bool has_overflowed;
    int64_t first, end, task_rows;
} row_job;

static void run_task(void *context, int64_t task)
{
    row_job *job = context;
    const gnn_lookup *l = job->step->lookup;
    float *const *where = l->where.data;
    const uint32_t *starts = l->starts.data;
    int64_t first = job->first + task * job->task_rows, end = gnn_min(first + job->task_rows, job->end);
    for (int64_t i = first; i < end; i++) {
        for (size_t at = 0; at < job->used_bytes && i + PREFETCH_ROWS < end; at += LINE_BYTES)
            __builtin_prefetch((const char *)where[i + PREFETCH_ROWS] + at);
        if (where[i][0] == 0) gnn_row_start(job->step->tables, ((const int64_t *)l->rows.data)[i], where[i]);
        job->run(job, where[i], (const uint64_t *)l->uses.data + starts[i], starts[i + 1] - starts[i]);
    }
}

static void run_rows(void *context, int64_t first, int64_t end)
{
    row_job *job = context;
    job->first = first, job->end = end;
    job->task_rows = gnn_ceil_div(TASK_FLOATS, job->step->tables->width);
    gnn_parallel_for(job->step->n_threads, gnn_ceil_div(end - first, job->task_rows), run_task, job);
}

static int rank_of(const gnn_table_step *step, uint64_t use)
{
    return (int)(use & ((1u << gnn_lookup_rank_bits(step->lookup)) - 1));
}

static float *place_of(const gnn_table_step *step, bool of_grads, columns c, uint64_t use)
{
    const gnn_table_stage *s = &step->stages[rank_of(step, use)];
    return place_in(of_grads ? &s->grads : &s->values, s, c, (uint32_t)use >> gnn_lookup_rank_bits(step->lookup));
}

static void gather_row(row_job *job, float *row, const uint64_t *uses, int64_t n_uses)
{
    const gnn_tables *t = job->step->tables;
    for (int32_t k = 0, first = 0; first < t->width; first += t->spec.widths[k++]) {
        columns c = {first, t->spec.widths[k]};
        for (int64_t i = 0; i < n_uses; i++)
            if (rank_of(job->step, uses[i]) < job->step->n_ranks)
                memcpy(place_of(job->step, false, c, uses[i]), row + first, (size_t)c.n * sizeof *row);
    }
}

gnn_status gnn_tables_gather(const gnn_table_step *step, bool training, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int r = 0; r < step->n_ranks && !rc; r++)
        rc = gnn_table_stage_reserve(&step->stages[r], step->tables, step->lookup->n_uses[r], training, err);
    row_job job = {.step = step, .run = gather_row, .used_bytes = matrix_bytes(step->tables, 1)};
    return rc ? rc : gnn_lookup_visit(step->lookup, step->tables, run_rows, &job, err);
}

static void update_row(row_job *job, float *row, const uint64_t *uses, int64_t n_uses)
{
    const gnn_tables *t = job->step->tables;
    float *state = row + t->width, decay = 2 * (float)t->spec.l2 * (float)(t->spec.l2_per_use ? n_uses : 1);
    for (int32_t k = 0, first = 0; first < t->width; first += t->spec.widths[k++]) {
        columns c = {first, t->spec.widths[k]};
        float *restrict sum = place_of(job->step, true, c, uses[0]);
        for (int64_t i = 1; i < n_uses; i++) {
            const float *restrict grad = place_of(job->step, true, c, uses[i]);
            for (int32_t j = 0; j < c.n; j++) sum[j] += grad[j];
        }
        if (!gnn_row_update(t->spec.optimizer, job->rate, decay, c.n, sum, row + first, state))
            job->has_overflowed = true;
        state += gnn_state_width(t->spec.optimizer, c.n);
    }
    gnn_ledger_mark(t->ledger, row);
}

gnn_status gnn_tables_update(const gnn_table_step *step, double learning_rate, int64_t number, bool *is_finite,
                             gnn_error *err)
{
    row_job job = {.step = step,
                   .run = update_row,
                   .used_bytes = step->tables->storage.row_bytes,
                   .rate = gnn_row_rate(step->tables->spec.optimizer, learning_rate, number)};
    gnn_status rc = gnn_lookup_visit(step->lookup, step->tables, run_rows, &job, err);
    *is_finite &= !job.has_overflowed;
    return rc;
}
