/* The pipeline of label rows: one stage draws them, and the next gathers their embeddings. */
#include "train/temporal/classify.h"

enum { SPARE_SLOTS = 2, MAX_SLOTS = GNN_MAX_IN_FLIGHT + SPARE_SLOTS, N_ARRAYS = 3 };

typedef struct ring {
    const gnn_trainer *trainer;
    const gnn_classify_work *work;
    gnn_classify_share slots[MAX_SLOTS][GNN_MAX_DEVICES];
    gnn_buffer picks;
} ring;

static int count_slots(const gnn_trainer *t)
{
    return gnn_trainer_depth(t) + SPARE_SLOTS;
}

static size_t stage_bytes(const gnn_trainer *t)
{
    const gnn_classify_work *w = t->work;
    size_t row_bytes = (size_t)w->encoder.width * sizeof(float) + sizeof(gnn_node) + GNN_LABEL_BYTES;
    return (size_t)gnn_classify_share_rows(t) * row_bytes + (size_t)N_ARRAYS * GNN_ARENA_ALIGNMENT;
}

size_t gnn_classify_pipeline_bytes(const gnn_trainer *t)
{
    size_t n_rows = (size_t)gnn_classify_share_rows(t);
    size_t share_bytes = stage_bytes(t) + gnn_with_headroom(n_rows * (sizeof(gnn_node) + GNN_LABEL_BYTES));
    return (size_t)count_slots(t) * (size_t)t->devices.n * share_bytes + n_rows * sizeof(gnn_sheet_pick) +
           GNN_READER_BYTES;
}

static void *slot_of(void *context, int64_t index)
{
    ring *r = context;
    return r->slots[index % count_slots(r->trainer)];
}

static gnn_status gather(const ring *r, gnn_classify_share *s, gnn_pipeline_counts *counts, gnn_error *err)
{
    int32_t n = s->sample.n_seeds, width = r->work->encoder.width;
    const gnn_node *rows = s->sample.seeds.data;
    gnn_sheet_pick *picks = r->picks.data;
    for (int32_t i = 0; i < n; i++) picks[i] = (gnn_sheet_pick){(int32_t)rows[i], i};
    s->arena.used = 0;
    s->rows = gnn_arena_put(&s->arena, s->sample.seeds.data, n, sizeof(gnn_node));
    s->labels = gnn_arena_put(&s->arena, s->sample.labels.data, n, GNN_LABEL_BYTES);
    float *embeddings = gnn_arena_take(&s->arena, (int64_t)n * width, sizeof(float));
    s->embeddings = (gnn_tensor){.n_rows = n, .width = width, .data = gnn_arena_on_device(&s->arena, embeddings)};
    counts->n_rows += n;
    counts->n_host_rows += r->work->plan.holds_embeddings ? n : 0;
    return gnn_sheet_gather(r->work->embeddings, picks, n, embeddings, err);
}

static gnn_status run_stage(void *context, gnn_stage_job *job, gnn_error *err)
{
    const ring *r = context;
    gnn_classify_share *shares = slot_of(context, job->first);
    int n_shares = r->trainer->devices.n;
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n_shares && !rc; k++)
        rc = job->stage == GNN_FETCH ? gather(r, &shares[k], &job->counts, err)
                                     : gnn_pass_request(job->pass, job->first, k, n_shares, NULL, &shares[k].sample,
                                                        &(gnn_request){0}, err);
    return rc;
}

static void destroy_ring(void *context)
{
    ring *r = context;
    const gnn_devices *ds = &r->trainer->devices;
    for (int i = 0; i < MAX_SLOTS; i++)
        for (int k = 0; k < ds->n; k++) {
            gnn_sample_free(&r->slots[i][k].sample);
            gnn_arena_close(&r->slots[i][k].arena, ds->list[k]);
        }
    gnn_buffer_free(&r->picks);
    gnn_free(r);
}

gnn_status gnn_classify_make_pipeline(gnn_trainer *t, gnn_error *err)
{
    ring *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    r->trainer = t, r->work = t->work;
    gnn_status rc = gnn_buffer_alloc(&r->picks, (size_t)gnn_classify_share_rows(t), sizeof(gnn_sheet_pick), err);
    for (int i = 0; i < count_slots(t); i++)
        for (int k = 0; k < t->devices.n && !rc; k++)
            rc = gnn_arena_open(&r->slots[i][k].arena, t->devices.list[k], stage_bytes(t), err);
    if (rc) return destroy_ring(r), rc;
    gnn_stages stages = {.context = r,
                         .n_stages = GNN_FETCH + 1,
                         .n_samplers = 1,
                         .n_slots = count_slots(t),
                         .n_packs = count_slots(t),
                         .span = {1, 1},
                         .takes_packs = GNN_FETCH,
                         .run = run_stage,
                         .batch = slot_of,
                         .destroy = destroy_ring};
    return gnn_pipeline_open(&t->data, &stages, &t->pipeline, err);
}
