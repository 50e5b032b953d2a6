#include "train/plan.h"

#include "base/budget.h"
#include "train/trainer.h"

#define PROGRAM_BYTES (64 * GNN_MIB)       /* code, stacks, small objects and sgemm's buffers */
#define DEVICE_SPARE_BYTES (512 * GNN_MIB) /* cuBLAS and the driver */
enum { MAX_SAMPLERS = 16 };

static int32_t with_margin(int32_t count)
{
    return (int32_t)gnn_min(INT32_MAX, (int64_t)count + count / 8);
}

/* The counts of a large batch: the largest of each split's first, with a margin. */
static gnn_status probe_shape(gnn_trainer *t, gnn_input *shape, gnn_error *err)
{
    const gnn_settings *s = &t->settings;
    gnn_sampler *sampler;
    gnn_sample sample = {0};
    gnn_status rc = gnn_sampler_create(&t->data.graph, &s->sampling, t->data.reader, &sampler, err);
    for (gnn_part part = 0; part < (t->options->no_eval ? 1 : GNN_N_PARTS) && !rc; part++) {
        gnn_pass pass = gnn_pass_over(&t->data, part, s->seed, 0, s->batch_size);
        if (pass.n_batches) rc = gnn_pass_sample(&pass, 0, sampler, &sample, err);
        for (int l = 0; l < s->sampling.n_layers && !rc; l++) {
            gnn_block *most = &shape->blocks[l];
            const gnn_block *g = &sample.batch.blocks[l];
            most->n_src = (int32_t)gnn_max(most->n_src, with_margin(g->n_src));
            most->n_dst = (int32_t)gnn_max(most->n_dst, with_margin(g->n_dst));
            most->n_edges = (int32_t)gnn_max(most->n_edges, with_margin(g->n_edges));
        }
    }
    gnn_sample_free(&sample);
    gnn_sampler_destroy(sampler);
    return rc;
}

static size_t rehearse_step(gnn_trainer *t, gnn_input *shape)
{
    static const void *const unread[1]; /* Shape rules ask that arrays exist, and nothing reads them. */
    for (gnn_block *g = shape->blocks; g < shape->blocks + GNN_MAX_LAYERS; g++) g->coefficients = (const float *)unread;
    shape->features = (gnn_tensor){shape->blocks[0].n_src, t->data.n_features, NULL, unread, t->data.dtype};
    shape->labels = (const int32_t *)unread;
    shape->n_seeds = shape->blocks[t->model.config.n_layers - 1].n_dst;
    gnn_tape_begin_rehearsal(t->tape);
    gnn_var output = gnn_model_forward(&t->model, t->tape, shape->blocks, shape->features, NULL);
    gnn_tape_backward(t->tape, gnn_task_loss(t->tape, output, shape));
    return gnn_tape_end_rehearsal(t->tape);
}

static int64_t rows_within(const gnn_data *d, size_t bytes, int64_t n_available)
{
    return gnn_min((int64_t)(bytes / d->row_bytes), n_available);
}

static size_t all_feature_bytes(const gnn_data *d)
{
    return (size_t)d->graph.n_nodes * d->row_bytes;
}

static gnn_status plan_device_cache(gnn_trainer *t, size_t step_bytes, gnn_plan *plan, gnn_error *err)
{
    const gnn_data *d = &t->data;
    size_t free_bytes, needed = gnn_with_headroom(step_bytes) + DEVICE_SPARE_BYTES;
    gnn_status rc = t->device->backend->free_bytes(t->device, &free_bytes, err);
    if (rc) return rc;
    size_t bytes = free_bytes > needed ? free_bytes - needed : 0;
    if (t->options->gpu_cache.set) bytes = gnn_size_bytes(t->options->gpu_cache, all_feature_bytes(d));
    plan->placement.n_device_rows = rows_within(d, bytes, d->graph.n_nodes);
    return GNN_OK;
}

/* Shares `spare` bytes between the adjacency and the features; `pack_bytes` of them go to rows in flight as soon as any
 * feature is left on the disk. Returns the bytes that are missing. */
static size_t plan_host_caches(const gnn_trainer *t, int64_t spare, int64_t pack_bytes, gnn_plan *plan)
{
    const gnn_data *d = &t->data;
    gnn_size asked = t->options->host_cache;
    int64_t row_bytes = (int64_t)d->row_bytes, edge_bytes = d->graph.n_edges * (int64_t)sizeof(gnn_node);
    int64_t n_left = d->graph.n_nodes - plan->placement.n_device_rows, n_rows = n_left;
    if (asked.set) n_rows = rows_within(d, gnn_size_bytes(asked, all_feature_bytes(d)), n_left);
    else if (n_left * row_bytes + edge_bytes > spare)
        n_rows =
            gnn_min(n_left, gnn_max(0, spare - pack_bytes - gnn_min(edge_bytes, (spare - pack_bytes) / 2)) / row_bytes);
    spare -= n_rows * row_bytes + (n_rows < n_left ? pack_bytes : 0);
    plan->placement.n_host_rows = n_rows;
    plan->placement.n_host_edges = gnn_min(edge_bytes, gnn_max(0, spare)) / (int64_t)sizeof(gnn_node);
    return (size_t)gnn_max(0, -spare);
}

gnn_status gnn_plan_make(gnn_trainer *t, gnn_plan *plan, gnn_error *err)
{
    const gnn_settings *s = &t->settings;
    const gnn_data *d = &t->data;
    gnn_input shape = {0};
    gnn_status rc = probe_shape(t, &shape, err);
    if (rc) return rc;

    /* On the CPU, sampling is a small share of a step. A GPU needs every thread to keep up with it. */
    bool is_host = t->device->backend->is_host;
    int n_samplers = (int)gnn_min(MAX_SAMPLERS, is_host ? gnn_ceil_div(s->n_threads, 8) : s->n_threads);
    *plan = (gnn_plan){.pipeline = {.n_samplers = n_samplers, .n_slots = n_samplers + 2}};
    plan->budget_bytes = t->options->memory.set ? gnn_size_bytes(t->options->memory, 0) : gnn_available_bytes();

    size_t n_src = (size_t)shape.blocks[0].n_src, step_bytes = rehearse_step(t, &shape);
    size_t batch_bytes = gnn_batch_bytes(&s->sampling, shape.blocks) + n_src * sizeof(void *);
    size_t staged_bytes = 2 * (batch_bytes + n_src * d->row_bytes);
    size_t sampler_bytes = gnn_sampler_bytes(d->graph.n_nodes, &s->sampling, shape.blocks) + GNN_READER_BYTES;
    plan->working_bytes = PROGRAM_BYTES + gnn_data_bytes(d) + t->params.memory.capacity * 3 / 2 +
                          (size_t)(n_samplers + 1) * sampler_bytes + (size_t)plan->pipeline.n_slots * batch_bytes +
                          (is_host ? step_bytes : staged_bytes);
    if (!is_host) rc = plan_device_cache(t, step_bytes + staged_bytes, plan, err);
    if (rc) return rc;

    size_t pack_bytes = (size_t)plan->pipeline.n_slots * n_src * d->row_bytes;
    size_t missing =
        plan_host_caches(t, (int64_t)plan->budget_bytes - (int64_t)plan->working_bytes, (int64_t)pack_bytes, plan);
    if (!missing) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM,
                    "%s of memory is too little for this run: give it --memory %zuM, or lower --batch-size, --fanout%s",
                    gnn_size_text(plan->budget_bytes).text, (plan->budget_bytes + missing) / GNN_MIB + 1,
                    t->options->host_cache.set ? " or --host-cache" : " or --hidden");
}
