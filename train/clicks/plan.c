/* Divides a click run's memory. The tables come before the examples, which are cheap to read: those stay in memory only
 * if everything fits. Reading and pinning ahead get a fixed share of what is spare. */
#include "base/budget.h"
#include "train/clicks/work.h"
#include "train/machines.h"

enum { LOOK_AHEAD_SHARE = 4, MAX_WINDOW = 1024, MIN_AHEAD = 2, MAX_AHEAD = 256 };
/* In look-ups. The first only spares the threads from waking each other, and the second also rides out slow reads. */
enum { RESIDENT_AHEAD_USES = 1 << 15, CACHED_AHEAD_USES = 1 << 20 };

static size_t rehearse(gnn_trainer *t, int rank, bool reserve)
{
    const gnn_wide_deep *m = &((const gnn_click_work *)t->work)->model;
    gnn_tape *tape = t->ranks[rank].tape;
    int32_t n = gnn_click_largest_share(t);
    gnn_click_input in = {.numbers = {.n_rows = n, .width = m->n_numbers}, .ones = {.n_rows = 1, .width = m->n_fields}};
    gnn_tape_begin_rehearsal(tape, reserve);
    gnn_var logits = gnn_click_logits(t, rank, n, in, NULL);
    if (!t->inference) gnn_tape_backward(tape, gnn_binary_cross_entropy(tape, logits, &(float){0}, NULL, 1));
    return gnn_tape_end_rehearsal(tape);
}

static int64_t share_uses(const gnn_trainer *t)
{
    return (int64_t)gnn_click_largest_share(t) * ((const gnn_click_work *)t->work)->model.n_fields;
}

/* For a share's examples, targets and numbers, and a row of ones. */
static size_t arena_bytes(const gnn_trainer *t)
{
    const gnn_wide_deep *m = &((const gnn_click_work *)t->work)->model;
    size_t n_words = (size_t)gnn_click_largest_share(t) * (2 + (size_t)m->n_numbers) + (size_t)m->n_fields;
    return n_words * sizeof(float) + 4 * (size_t)GNN_ARENA_ALIGNMENT;
}

gnn_status gnn_click_reserve(gnn_trainer *t, int rank, gnn_error *err)
{
    gnn_click_work *w = t->work;
    gnn_status rc = gnn_arena_open(&w->arenas[rank], t->ranks[rank].device, arena_bytes(t), err);
    if (!rc) rc = gnn_table_stage_reserve(&t->table_stages[rank], &t->tables, share_uses(t), !t->inference, err);
    if (rc) return rc;
    rehearse(t, rank, true);
    return gnn_tape_status(t->ranks[rank].tape, err);
}

/* Without the labels, the caches and the pipeline. */
static size_t step_bytes(gnn_trainer *t)
{
    size_t n_ranks = (size_t)t->devices.n;
    gnn_scorer scorer = {.n_outputs = 1};
    if (!t->options->no_eval && !t->inference)
        scorer.n_ranked = gnn_max(gnn_click_count(t, GNN_PART_VALID), gnn_click_count(t, GNN_PART_TEST));
    size_t bytes =
        gnn_scorer_bytes(&scorer) + n_ranks * (arena_bytes(t) + gnn_table_stage_bytes(&t->tables, share_uses(t)) +
                                               gnn_with_headroom((size_t)gnn_click_largest_share(t) * sizeof(float)));
    bytes += gnn_machines_bytes(t, (size_t)gnn_click_largest_share(t) * sizeof(float), share_uses(t));
    if (!t->devices.backend->is_host) return bytes + (t->devices.is_simulated ? 0 : GNN_LATE_HOST_BYTES);
    return bytes + gnn_plan_rank_bytes(t) + n_ranks * gnn_with_headroom(rehearse(t, 0, false));
}

/* As far ahead as is useful, and as `spare_bytes` beyond the least allow. */
static void look_ahead(gnn_trainer *t, bool tables_fit, size_t spare_bytes)
{
    gnn_click_work *w = t->work;
    gnn_click_plan *p = &w->plan;
    int64_t n_uses = (int64_t)w->batch_size * w->model.n_fields;
    int64_t n_batches = gnn_ceil_div(t->data.features->n_rows, w->batch_size);
    int64_t n_ahead = (tables_fit ? RESIDENT_AHEAD_USES : CACHED_AHEAD_USES) / n_uses;
    /* Rows that find no room when they are pinned ahead have to be read during their step. */
    if (t->options->host_cache.set) n_ahead = gnn_min(n_ahead, t->tables.storage.n_cached / n_uses);
    p->n_ahead = (int)gnn_max(MIN_AHEAD, gnn_min(n_ahead, gnn_min(MAX_AHEAD, n_batches)));
    p->window = p->holds_examples
                    ? p->n_ahead
                    : (int)gnn_min(gnn_ceil_div(GNN_POOL_EXAMPLES, w->batch_size), gnn_min(MAX_WINDOW, n_batches));
    size_t most_bytes = gnn_click_pipeline_bytes(w, 1, MIN_AHEAD) + spare_bytes;
    while ((p->window_bytes = gnn_click_pipeline_bytes(w, p->window, p->n_ahead)) > most_bytes) {
        p->window = (int)gnn_max(1, p->window * 3 / 4);
        p->n_ahead = (int)gnn_max(MIN_AHEAD, p->n_ahead * 3 / 4);
    }
}

static void divide(gnn_trainer *t, size_t spare_bytes)
{
    gnn_click_work *w = t->work;
    gnn_click_plan *p = &w->plan;
    gnn_tables *tables = &t->tables, largest = *tables;
    bool is_asked = t->options->host_cache.set;
    if (!is_asked) gnn_tables_size_cache(&largest, SIZE_MAX);
    size_t wanted_bytes = gnn_tables_bytes(&largest) - gnn_tables_bytes(tables);
    size_t room_bytes = spare_bytes + gnn_tables_bytes(tables) + gnn_click_pipeline_bytes(w, 1, MIN_AHEAD);
    bool tables_fit = largest.storage.n_cached == tables->spec.n_rows && wanted_bytes <= spare_bytes;
    size_t left_bytes = tables_fit || is_asked ? spare_bytes - wanted_bytes : spare_bytes / LOOK_AHEAD_SHARE;
    p->holds_examples = tables_fit && p->example_bytes <= left_bytes &&
                        !gnn_reader_maps(t->data.reader, w->arrays[GNN_CLICK_CATEGORIES]);
    size_t held_bytes = p->holds_examples ? p->example_bytes : 0;
    look_ahead(t, tables_fit, left_bytes - held_bytes);
    if (!is_asked) gnn_tables_fit_cache(tables, room_bytes - held_bytes - p->window_bytes);
}

gnn_status gnn_click_plan_make(gnn_trainer *t, gnn_error *err)
{
    gnn_click_work *w = t->work;
    size_t n_labelled = 0, base_bytes = gnn_plan_base_bytes(t);
    for (gnn_part part = 0; part < GNN_N_PARTS && !t->inference; part++) n_labelled += (size_t)gnn_click_count(t, part);
    base_bytes += n_labelled * (sizeof(gnn_node) + 1);
    w->plan = (gnn_click_plan){.budget_bytes = gnn_budget_bytes(t->options->memory, t->observer),
                               .working_bytes = base_bytes + step_bytes(t),
                               .example_bytes = (size_t)t->data.features->n_rows * (w->row_bytes[0] + w->row_bytes[1])};
    gnn_size asked = t->options->host_cache;
    gnn_tables_size_cache(&t->tables, asked.set ? gnn_size_bytes(asked, gnn_tables_whole_bytes(&t->tables)) : 0);
    size_t least_bytes =
        w->plan.working_bytes + gnn_tables_bytes(&t->tables) + gnn_click_pipeline_bytes(w, 1, MIN_AHEAD);
    /* The labels are read as classes, before anything else is held. */
    size_t peak_bytes = (size_t)gnn_max((int64_t)least_bytes, (int64_t)(base_bytes + n_labelled * GNN_LABEL_BYTES));
    size_t usable_bytes = gnn_plan_usable_bytes(w->plan.budget_bytes);
    gnn_status rc = gnn_tape_status(t->ranks[0].tape, err);
    if (!rc && peak_bytes > usable_bytes) rc = gnn_plan_refuse(t, w->plan.budget_bytes, peak_bytes, err);
    if (!rc) divide(t, usable_bytes - least_bytes);
    return rc;
}

/* The examples stand where other plans have features. */
json_t *gnn_click_plan_json(const gnn_trainer *t)
{
    const gnn_click_plan *p = &((const gnn_click_work *)t->work)->plan;
    json_t *plan = gnn_plan_blank_json();
    gnn_json_put(plan, "memory_bytes", GNN_JSON_INTEGER(p->budget_bytes));
    gnn_json_put(plan, "working_bytes", GNN_JSON_INTEGER(p->working_bytes + gnn_tables_bytes(&t->tables)));
    gnn_json_put(plan, "host_cache_bytes", GNN_JSON_INTEGER(p->holds_examples ? p->example_bytes : 0));
    gnn_json_put(plan, "feature_bytes", GNN_JSON_INTEGER(p->example_bytes));
    gnn_json_put(plan, "window_batches", GNN_JSON_INTEGER(p->window));
    gnn_json_put(plan, "window_bytes", GNN_JSON_INTEGER(p->window_bytes));
    gnn_json_put(plan, "pinned_batches", GNN_JSON_INTEGER(p->n_ahead));
    gnn_json_put(plan, "embeddings", gnn_tables_json(&t->tables));
    return plan;
}
