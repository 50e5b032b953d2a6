/* Training and applying Wide & Deep. An example is a node with one yes-or-no label, so the loss and the scores are a
 * node task's. */
#include "train/clicks/work.h"
#include "train/node_objective.h"

#define OTHER_OPTIONS                                                                                                  \
    GNN_RELATIONAL_OPTIONS GNN_SAMPLING_OPTIONS GNN_NODE_EMBEDDING_OPTIONS                                             \
        " from type fanout eval-fanout heads self-loops normalize layer-norm residual input-dropout "                  \
        "attention-dropout gpu-cache " GNN_TEMPORAL_OPTIONS GNN_LINK_OPTIONS
#define DEFAULT_DROPOUT 0.5
#define DEFAULT_L2 1e-5
#define ADAGRAD_RATE 0.01
#define ADAM_RATE 0.001
enum { DEFAULT_WIDTH = 16, DEFAULT_HIDDEN = 256, MAX_INPUTS = 1 << 20, MAX_USES = 1 << 28 };
/* The tables overfit from the second epoch on, so the first needs enough steps, and few more are worth trying. */
enum { SMALL_BATCH = 128, LARGE_BATCH = 1024, EPOCH_STEPS = 256, PATIENCE = 2 };

static gnn_status settle_options(gnn_trainer *t, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_settings *s = &t->settings;
    int32_t batch_size = SMALL_BATCH;
    while (batch_size < LARGE_BATCH && 2 * batch_size <= gnn_click_count(t, GNN_PART_TRAIN) / EPOCH_STEPS)
        batch_size *= 2;
    s->batch_size = gnn_settings_batch_size(o, gnn_devices_ranks(&t->devices), batch_size);
    s->is_adagrad = o->optimizer != GNN_OPTIMIZER_ADAM;
    s->learning_rate = gnn_real_or(o->lr, s->is_adagrad ? ADAGRAD_RATE : ADAM_RATE);
    s->weight_decay = gnn_real_or(o->weight_decay, 0);
    if (o->embedding_dim.set && !o->embedding_dim.value)
        return gnn_fail(err, GNN_EUSAGE, "--embedding-dim must be above 0 for --model " GNN_WIDE_DEEP);
    if (o->sampler > GNN_SAMPLER_CPU)
        return gnn_fail(err, GNN_EUSAGE, "--sampler does not apply to --model " GNN_WIDE_DEEP);
    return gnn_refuse_options(o, OTHER_OPTIONS, GNN_WIDE_DEEP, err);
}

static int32_t width_of(const gnn_array *a)
{
    return a ? gnn_array_describe(a)->width : 0;
}

static gnn_status declare(gnn_trainer *t, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_click_work *w = t->work;
    gnn_wide_deep *m = &w->model;
    *m = (gnn_wide_deep){.n_fields = width_of(w->arrays[GNN_CLICK_CATEGORIES]),
                         .n_numbers = width_of(w->arrays[GNN_CLICK_NUMBERS]),
                         .embedding_width = o->embedding_dim.set ? (int32_t)o->embedding_dim.value : DEFAULT_WIDTH,
                         .hidden = o->hidden ? (int32_t)o->hidden : DEFAULT_HIDDEN,
                         .activation = o->activation ? (gnn_activation)o->activation : GNN_RELU,
                         .dropout = gnn_real_or(o->dropout, DEFAULT_DROPOUT)};
    w->batch_size = (int32_t)gnn_max(1, gnn_min(t->settings.batch_size, t->data.features->n_rows));
    if ((int64_t)m->n_fields * m->embedding_width > MAX_INPUTS)
        return gnn_fail(err, GNN_EUSAGE, "--embedding-dim: %d fields of %d values are past the limit of 2^20 in all",
                        m->n_fields, m->embedding_width);
    if ((int64_t)m->n_fields * w->batch_size > MAX_USES)
        return gnn_fail(err, GNN_EUSAGE, "--batch-size: %d examples of %d fields are past the limit of 2^28 look-ups",
                        w->batch_size, m->n_fields);
    gnn_wide_deep_declare(m, &t->ranks[0].params);
    gnn_tables_spec spec = {.n_rows = gnn_store_type(t->data.store, GNN_CATEGORY_TYPE)->n_nodes,
                            .n_blank_rows = m->n_fields, /* Unknown values may never be trained. */
                            .widths = {[GNN_DEEP_TABLE] = m->embedding_width, [GNN_WIDE_TABLE] = 1},
                            .optimizer = GNN_ROW_ADAGRAD,
                            .learning_rate = o->embedding_optimizer == GNN_ROW_ADAM ? ADAM_RATE : ADAGRAD_RATE,
                            .l2 = DEFAULT_L2,
                            .l2_per_use = true};
    gnn_status rc = gnn_settings_declare_tables(o, spec, &t->tables, err);
    t->tables.storage.is_hot_first = true;
    return rc;
}

static gnn_status open_workload(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    t->work = gnn_calloc(1, sizeof(gnn_click_work));
    if (!t->work) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = gnn_click_open_examples(t, store_path, err);
    if (!rc) rc = settle_options(t, err);
    if (!rc && !t->inference && !gnn_click_count(t, GNN_PART_TRAIN))
        rc = gnn_fail(err, GNN_EINPUT, "%s: the store has no labelled training examples", store_path);
    return rc ? rc : declare(t, err);
}

static gnn_status open_task(gnn_trainer *t, gnn_error *err)
{
    gnn_status rc = gnn_node_open_task(t, t->options, err);
    t->traits.patience = PATIENCE;
    return rc ? rc : gnn_node_place_task(t, err);
}

static gnn_status prepare(gnn_trainer *t, gnn_error *err)
{
    gnn_status rc = gnn_click_plan_make(t, err);
    if (!rc) rc = gnn_click_load_examples(t, err);
    if (!rc) rc = gnn_trainer_place(t, err);
    for (int r = 0; r < t->devices.n && !rc; r++) rc = gnn_click_reserve(t, r, err);
    return rc || t->inference ? rc : open_task(t, err);
}

static void close_workload(gnn_trainer *t)
{
    gnn_click_work *w = t->work;
    if (!w) return;
    for (int r = 0; r < t->devices.n; r++) gnn_arena_close(&w->arenas[r], t->devices.list[r]);
    for (int k = 0; k < GNN_CLICK_ARRAYS; k++) gnn_table_close(w->tables[k]);
    gnn_scorer_close(&t->scorer);
    gnn_task_close(&t->task);
    gnn_free(w);
}

static gnn_status begin(gnn_trainer *t, gnn_error *err)
{
    return t->inference ? GNN_OK : gnn_node_begin(t, err);
}

static gnn_status admit(gnn_trainer *t, gnn_step *step, gnn_error *err)
{
    (void)t, (void)err;
    const gnn_click_batch *b = step->batch;
    step->lookup = b->lookup;
    step->weight = step->n_seeds = b->n;
    return GNN_OK;
}

gnn_var gnn_click_logits(const gnn_trainer *t, int rank, int32_t n, gnn_click_input in, const gnn_key *dropout_key)
{
    const gnn_wide_deep *m = &((const gnn_click_work *)t->work)->model;
    gnn_tape *tape = t->ranks[rank].tape;
    in.deep = gnn_table_input(tape, &t->table_stages[rank], &t->tables, GNN_DEEP_TABLE, 0, n, m->n_fields);
    in.wide = gnn_table_input(tape, &t->table_stages[rank], &t->tables, GNN_WIDE_TABLE, 0, n, m->n_fields);
    return gnn_wide_deep_forward(m, tape, &in, dropout_key);
}

/* Lays examples [first, first + n) of the batch out in an arena. */
static gnn_click_input pack(const gnn_click_work *w, const gnn_click_batch *b, int32_t first, int32_t n, gnn_arena *a)
{
    const gnn_wide_deep *m = &w->model;
    int64_t n_numbers = (int64_t)n * m->n_numbers;
    float *ones = gnn_arena_take(a, m->n_fields, sizeof(float)), *numbers = gnn_arena_take(a, n_numbers, sizeof(float));
    for (int32_t k = 0; k < m->n_fields; k++) ones[k] = 1;
    gnn_dtype dtype = n_numbers ? gnn_array_describe(w->arrays[GNN_CLICK_NUMBERS])->dtype : GNN_F32;
    for (int64_t i = 0; i < n_numbers; i++)
        numbers[i] = gnn_load_float(b->rows[GNN_CLICK_NUMBERS], dtype, (int64_t)first * m->n_numbers + i);
    return (gnn_click_input){.numbers = {.n_rows = n, .width = m->n_numbers, .data = gnn_arena_on_device(a, numbers)},
                             .ones = {.n_rows = 1, .width = m->n_fields, .data = gnn_arena_on_device(a, ones)},
                             .examples = gnn_arena_put(a, b->examples + first, n, sizeof(gnn_node))};
}

static gnn_status forward(gnn_trainer *t, int r, const gnn_step *step, gnn_var *result, gnn_error *err)
{
    gnn_click_work *w = t->work;
    const gnn_rank *rank = &t->ranks[r];
    const gnn_click_batch *b = step->batch;
    int share = gnn_devices_first(&t->devices) + r;
    int32_t first = gnn_click_share_start(t, b->n, share), n = gnn_click_share_start(t, b->n, share + 1) - first;
    gnn_arena *a = &w->arenas[r];
    a->used = 0;
    gnn_click_input in = pack(w, b, first, n, a);
    const float *targets = gnn_arena_put(a, b->targets + first, n, sizeof(float));
    gnn_status rc = gnn_arena_send(a, rank->device, err);
    if (rc) return rc;
    gnn_rank_phase(rank, "forward");
    gnn_key key = gnn_pass_key(&t->pass, GNN_FOR_DROPOUT, step->index);
    *result = gnn_click_logits(t, r, n, in, t->pass.training ? &key : NULL);
    if (t->pass.training)
        *result = gnn_binary_cross_entropy(rank->tape, *result, targets, rank->class_weights.data, 1 / (float)b->n);
    return GNN_OK;
}

static gnn_status record(gnn_trainer *t, const gnn_step *step, bool *is_finite, gnn_error *err)
{
    const gnn_click_batch *b = step->batch;
    gnn_status rc = GNN_OK;
    for (int r = 0; r < gnn_devices_ranks(&t->devices) && !rc && !t->pass.training; r++) {
        int32_t first = gnn_click_share_start(t, b->n, r), n = gnn_click_share_start(t, b->n, r + 1) - first;
        const float *logits = gnn_trainer_result(t, gnn_devices_seat(&t->devices, r), step->flight);
        gnn_sample share = {.n_seeds = n, .seeds.data = b->examples + first};
        if (t->inference) rc = t->inference->sink(t->inference->context, &share, logits, err);
        else *is_finite &= gnn_scorer_add(&t->scorer, logits, b->targets + first, n);
    }
    return rc;
}

static gnn_status conclude(gnn_trainer *t, gnn_pass_result *result, gnn_error *err)
{
    return t->inference ? GNN_OK : gnn_node_conclude(t, result, err);
}

static void record_options(const gnn_trainer *t, gnn_train_options *o)
{
    const gnn_wide_deep *m = &((const gnn_click_work *)t->work)->model;
    o->model = GNN_WIDE_DEEP;
    o->task = GNN_TASK_CTR;
    o->hidden = m->hidden;
    o->activation = (int)m->activation;
    o->dropout = (gnn_real){true, m->dropout};
    o->optimizer = t->settings.is_adagrad ? GNN_OPTIMIZER_ADAGRAD : GNN_OPTIMIZER_ADAM;
}

static json_t *model_json(const gnn_trainer *t)
{
    const gnn_wide_deep *m = &((const gnn_click_work *)t->work)->model;
    return json_pack("{ss si si si si sI}", "name", GNN_WIDE_DEEP, "fields", m->n_fields, "features", m->n_numbers,
                     "embedding_dim", m->embedding_width, "hidden", m->hidden, "parameters",
                     (json_int_t)gnn_params_count(&t->ranks[0].params));
}

static void describe_run(const gnn_trainer *t, json_t *about)
{
    gnn_json_put(about, "features", json_integer(((const gnn_click_work *)t->work)->model.n_numbers));
    gnn_json_put(about, GNN_CATEGORIES_KEY, gnn_categories_json(t->data.store));
    gnn_json_put(about, "task", json_pack("{ss si}", "kind", GNN_CLICKS_TASK, "outputs", 1));
}

static void describe_start(const gnn_trainer *t, json_t *event)
{
    gnn_json_put(event, "examples", GNN_JSON_INTEGER(t->data.features->n_rows));
    gnn_json_put(event, "categories", GNN_JSON_INTEGER(t->tables.spec.n_rows));
    gnn_json_put(event, "train_examples", GNN_JSON_INTEGER(t->data.splits[GNN_PART_TRAIN].n));
    gnn_json_put(event, "label_kind", json_string(GNN_CLICKS_TASK));
    gnn_json_put(event, "plan", gnn_click_plan_json(t));
}

static void describe_result(const gnn_trainer *t, const gnn_pass_result *test, json_t *summary)
{
    (void)t, (void)test;
    gnn_json_put(summary, "test_classes", json_null());
    gnn_json_put(summary, "label_kind", json_string(GNN_CLICKS_TASK));
}

const gnn_workload gnn_click_workload = {
    .open = open_workload,
    .prepare = prepare,
    .make_pipeline = gnn_click_make_pipeline,
    .close = close_workload,
    .pass_over = gnn_node_pass_over,
    .begin = begin,
    .admit = admit,
    .forward = forward,
    .record = record,
    .conclude = conclude,
    .score_json = gnn_node_score_json,
    .record_options = record_options,
    .model_json = model_json,
    .describe_run = describe_run,
    .describe_start = describe_start,
    .describe_result = describe_result,
};
