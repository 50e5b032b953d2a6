/* The pipeline of examples. One stage draws a window of batches, the next reads their rows in one pass, and the last
 * pins their categories' rows in the tables, a few batches ahead of the step. */
#include <inttypes.h>
#include <stdlib.h>

#include "sampler/draw.h"
#include "train/clicks/work.h"

enum { LOADS_AHEAD = 4 }; /* The last stage wakes this many times while the steps use up what is pinned. */

typedef struct ring {
    gnn_trainer *trainer;
    const gnn_click_work *work;
    int n_slots;
    gnn_buffer batches, memory, lookups, lists;
} ring;

static int count_slots(int window, int n_ahead)
{
    return 2 * window + n_ahead;
}

static size_t slot_bytes(const gnn_click_work *w)
{
    size_t row_bytes = sizeof(gnn_node) + sizeof(float) + w->row_bytes[0] + w->row_bytes[1];
    return gnn_round_up((size_t)w->batch_size * row_bytes, sizeof(float));
}

size_t gnn_click_pipeline_bytes(const gnn_click_work *w, int window, int n_ahead)
{
    return (size_t)count_slots(window, n_ahead) * (sizeof(gnn_click_batch) + slot_bytes(w)) +
           (size_t)window * sizeof(gnn_row_list) + GNN_READER_BYTES +
           (size_t)n_ahead * (sizeof(gnn_lookup) + gnn_lookup_bytes((int64_t)w->batch_size * w->model.n_fields));
}

static void *batch_at(void *context, int64_t index)
{
    const ring *r = context;
    return (gnn_click_batch *)r->batches.data + index % r->n_slots;
}

/* Which of a split's n examples an epoch takes as its i-th. A last, short block stays last until its pool is shuffled.
 */
static int64_t shuffled(gnn_key key, int64_t n, int64_t i)
{
    int64_t pool = i / GNN_POOL_EXAMPLES, first = pool * GNN_POOL_EXAMPLES, n_blocks = n / GNN_BLOCK_EXAMPLES;
    i = first + gnn_shuffled(gnn_key_fold(key, (uint64_t)pool), gnn_min(GNN_POOL_EXAMPLES, n - first), i - first);
    if (i / GNN_BLOCK_EXAMPLES == n_blocks) return i;
    return gnn_shuffled(key, n_blocks, i / GNN_BLOCK_EXAMPLES) * GNN_BLOCK_EXAMPLES + i % GNN_BLOCK_EXAMPLES;
}

static int ascending(const void *a, const void *b)
{
    gnn_node x = *(const gnn_node *)a, y = *(const gnn_node *)b;
    return (x > y) - (x < y);
}

/* An evaluation goes through its split in order. */
static void draw(const gnn_pass *pass, int64_t index, gnn_click_batch *b)
{
    const gnn_split *split = pass->source;
    gnn_key key = gnn_pass_key(pass, GNN_FOR_SHUFFLE, -pass->n_skipped);
    int64_t first = (pass->n_skipped + index) * pass->batch_size;
    b->n = gnn_pass_seeds(pass, index);
    for (int32_t i = 0; i < b->n; i++)
        b->examples[i] = (gnn_node)(pass->training ? shuffled(key, split->n, first + i) : first + i);
    if (pass->training) qsort(b->examples, (size_t)b->n, sizeof(gnn_node), ascending);
    for (int32_t i = 0; i < b->n; i++) {
        gnn_split_get(split, b->examples[i], &b->targets[i]);
        b->examples[i] = ((const gnn_node *)split->nodes.data)[b->examples[i]];
    }
}

/* Returns false if the rows are on the disk. */
static bool copy_rows(const gnn_click_work *w, int array, const gnn_click_batch *b)
{
    enum { PIECE = 256 };
    for (int32_t first = 0; first < b->n; first += PIECE) {
        int64_t rows[PIECE], n = gnn_min(PIECE, b->n - first);
        for (int64_t i = 0; i < n; i++) rows[i] = b->examples[first + i];
        if (gnn_table_copy(w->tables[array], rows, n, b->rows[array] + (size_t)first * w->row_bytes[array]) < n)
            return false;
    }
    return true;
}

static gnn_status fetch(ring *r, int array, gnn_stage_job *job, gnn_error *err)
{
    gnn_row_list *lists = r->lists.data;
    int n_lists = 0;
    for (int64_t index = job->first; index < job->first + job->n; index++) {
        const gnn_click_batch *b = batch_at(r, index);
        job->counts.n_rows += b->n;
        if (copy_rows(r->work, array, b)) job->counts.n_host_rows += b->n;
        else lists[n_lists++] = (gnn_row_list){.nodes = b->examples, .n = b->n, .out = b->rows[array]};
    }
    return gnn_reader_fetch(job->reader, r->work->arrays[array], lists, n_lists, err);
}

static gnn_status look_up(ring *r, int64_t index, gnn_error *err)
{
    gnn_trainer *t = r->trainer;
    gnn_click_batch *b = batch_at(r, index);
    const gnn_node *categories = (const gnn_node *)b->rows[GNN_CLICK_CATEGORIES];
    int64_t n_fields = r->work->model.n_fields, i = 0;
    b->lookup = (gnn_lookup *)r->lookups.data + index % r->work->plan.n_ahead;
    b->lookup->n_ranks = gnn_devices_ranks(&t->devices);
    gnn_status rc = gnn_lookup_begin(b->lookup, b->n * n_fields, err);
    if (rc) return rc;
    for (int rank = 0; rank < b->lookup->n_ranks; rank++)
        for (int64_t seat = gnn_devices_seat(&t->devices, rank),
                     end = gnn_click_share_start(t, b->n, rank + 1) * n_fields;
             i < end; i++) {
            if (categories[i] >= t->tables.spec.n_rows)
                return gnn_fail(err, GNN_ECORRUPT,
                                "%s: the store is damaged: a category of example %" PRIu32 " is out of range",
                                t->data.graph.path, b->examples[i / n_fields]);
            gnn_lookup_add(b->lookup, (int)seat, categories[i]);
        }
    return gnn_lookup_pin(b->lookup, &t->tables, err);
}

static gnn_status run_stage(void *context, gnn_stage_job *job, gnn_error *err)
{
    ring *r = context;
    gnn_status rc = GNN_OK;
    if (job->stage == GNN_FETCH)
        for (int k = 0; k < GNN_CLICK_ARRAYS && r->work->arrays[k] && !rc; k++) rc = fetch(r, k, job, err);
    else
        for (int64_t index = job->first; index < job->first + job->n && !rc; index++)
            if (job->stage == GNN_SAMPLE) draw(job->pass, index, batch_at(r, index));
            else rc = look_up(r, index, err);
    return rc;
}

static void destroy_ring(void *context)
{
    ring *r = context;
    for (int i = 0; i < r->work->plan.n_ahead && r->lookups.data; i++)
        gnn_lookup_free((gnn_lookup *)r->lookups.data + i, &r->trainer->tables);
    gnn_buffer *buffers[] = {&r->batches, &r->memory, &r->lookups, &r->lists};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_free(r);
}

static void lay_out(ring *r, int slot)
{
    gnn_click_batch *b = batch_at(r, slot);
    size_t n = (size_t)r->work->batch_size;
    b->examples = (gnn_node *)((char *)r->memory.data + (size_t)slot * slot_bytes(r->work));
    b->targets = (float *)(b->examples + n);
    b->rows[0] = (char *)(b->targets + n);
    b->rows[1] = b->rows[0] + n * r->work->row_bytes[0];
}

gnn_status gnn_click_make_pipeline(gnn_trainer *t, gnn_error *err)
{
    const gnn_click_work *w = t->work;
    int window = w->plan.window, n_ahead = w->plan.n_ahead;
    ring *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *r = (ring){.trainer = t, .work = w, .n_slots = count_slots(window, n_ahead)};
    gnn_status rc = gnn_buffer_alloc(&r->batches, (size_t)r->n_slots, sizeof(gnn_click_batch), err);
    if (!rc) rc = gnn_buffer_alloc(&r->memory, (size_t)r->n_slots, slot_bytes(w), err);
    if (!rc) rc = gnn_buffer_alloc(&r->lookups, (size_t)n_ahead, sizeof(gnn_lookup), err);
    if (!rc) rc = gnn_buffer_alloc(&r->lists, (size_t)window, sizeof(gnn_row_list), err);
    if (rc) return destroy_ring(r), rc;
    for (int slot = 0; slot < r->n_slots; slot++) lay_out(r, slot);
    gnn_stages stages = {.context = r,
                         .n_stages = GNN_MAX_STAGES,
                         .n_samplers = 1,
                         .n_slots = r->n_slots,
                         .n_packs = r->n_slots,
                         .span = {window, window, (int)gnn_max(1, n_ahead / LOADS_AHEAD)},
                         .takes_packs = GNN_FETCH,
                         .max_ready = n_ahead,
                         .run = run_stage,
                         .batch = batch_at,
                         .destroy = destroy_ring};
    return gnn_pipeline_open(&t->data, &stages, &t->pipeline, err);
}
