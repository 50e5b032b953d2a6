/* Divides memory between the step, the look-ahead, and the caches of adjacency, features, node memory and learned rows.
 * It changes speed, never results. */
#include "base/budget.h"
#include "train/temporal/work.h"

enum { ADJACENCY, FEATURES, STATE, TABLES, N_CACHES };
enum { MAX_SAMPLERS = 8, MAX_SPARE_SLOTS = 6, SPARE_SLOTS_SHARE = 16 };

/* A cache's size, which grows from its least towards what it wants, in proportion to its weight. */
typedef struct claim {
    size_t bytes, wanted_bytes;
    int weight;
} claim;

size_t gnn_temporal_rehearse(gnn_trainer *t, int rank, bool reserve)
{
    const gnn_temporal_work *w = t->work;
    gnn_event_input input = gnn_event_input_bound(&w->config, &w->most);
    gnn_temporal_step step = {&w->model,  t->ranks[rank].tape,   &input, t->inference ? NULL : &(gnn_key){0},
                              &t->tables, &t->table_stages[rank]};
    gnn_tape_begin_rehearsal(step.tape, reserve);
    gnn_var result = gnn_temporal_forward(&step, false, 1, &(gnn_var){0});
    if (!t->inference) gnn_tape_backward(step.tape, result);
    return gnn_tape_end_rehearsal(step.tape);
}

/* Returns what is left. */
static size_t share_out(claim *claims, size_t spare_bytes)
{
    for (int round = 0; round < N_CACHES; round++) {
        size_t n_parts = 0, offered = spare_bytes;
        for (int k = 0; k < N_CACHES; k++)
            n_parts += claims[k].bytes < claims[k].wanted_bytes ? (size_t)claims[k].weight : 0;
        for (claim *c = claims; c < claims + N_CACHES && n_parts; c++) {
            if (c->bytes >= c->wanted_bytes) continue;
            size_t more =
                (size_t)gnn_min((int64_t)(c->wanted_bytes - c->bytes), (int64_t)(offered / n_parts) * c->weight);
            c->bytes += more, spare_bytes -= more;
        }
    }
    return spare_bytes;
}

static size_t ledger_bytes(gnn_ledger_spec spec, int64_t n_cached)
{
    spec.n_cached = gnn_min(n_cached, spec.n_rows);
    return spec.n_rows ? gnn_ledger_bytes(&spec) : 0;
}

static size_t table_bytes(const gnn_trainer *t, size_t cached_bytes)
{
    gnn_tables trial = t->tables;
    gnn_tables_size_cache(&trial, cached_bytes);
    return gnn_tables_bytes(&trial);
}

/* Features and learned rows share it by their size. */
static void obey_host_cache(const gnn_trainer *t, claim *claims)
{
    claim *features = &claims[FEATURES], *tables = &claims[TABLES];
    size_t whole_bytes = gnn_tables_whole_bytes(&t->tables), all_bytes = whole_bytes + features->wanted_bytes;
    size_t asked_bytes = gnn_size_bytes(t->options->host_cache, all_bytes);
    size_t own_bytes = whole_bytes ? (size_t)((double)asked_bytes * ((double)whole_bytes / (double)all_bytes)) : 0;
    tables->bytes = tables->wanted_bytes = table_bytes(t, asked_bytes < all_bytes ? own_bytes : whole_bytes);
    features->bytes = features->wanted_bytes = (size_t)gnn_max(
        (int64_t)features->bytes, gnn_min((int64_t)(asked_bytes - own_bytes), (int64_t)features->wanted_bytes));
}

/* All that does not depend on how far the pipeline looks ahead. */
static size_t working_bytes(gnn_trainer *t)
{
    const gnn_temporal_work *w = t->work;
    const gnn_event_limits *most = &w->most;
    size_t n_ranks = (size_t)t->devices.n;
    size_t result_bytes = (size_t)most->n_pairs * (size_t)(t->inference ? w->config.width : 1) * sizeof(float);
    size_t updated_bytes = 2 * (size_t)most->n_written * (size_t)w->config.state_width * sizeof(float);
    size_t bytes = gnn_plan_base_bytes(t) + GNN_READER_BYTES + gnn_state_bytes(&w->config, most) +
                   n_ranks * gnn_with_headroom((size_t)gnn_trainer_depth(t) * result_bytes + updated_bytes);
    bytes += n_ranks * gnn_table_stage_bytes(&t->tables, most->n_nodes);
    if (!t->options->no_eval && !t->inference) bytes += gnn_evaluation_bytes(&w->protocol);
    if (!t->devices.backend->is_host) return bytes + (t->devices.is_simulated ? 0 : GNN_LATE_HOST_BYTES);
    return bytes + gnn_plan_rank_bytes(t) + n_ranks * gnn_with_headroom(gnn_temporal_rehearse(t, 0, false));
}

static gnn_ledger_spec ledger_spec(const gnn_trainer *t)
{
    const gnn_temporal_work *w = t->work;
    const gnn_train_options *o = t->options;
    return (gnn_ledger_spec){.folder = t->inference ? o->scratch : o->out,
                             .name = GNN_LEDGER_NAME,
                             .is_scratch = t->inference,
                             .n_rows = w->config.state_width ? 2 * w->timeline.n_nodes : 0,
                             .row_bytes = gnn_state_row_bytes(&w->config)};
}

/* Lays out a plan with this much look-ahead, and returns the least memory that it needs. */
static size_t lay_out(const gnn_trainer *t, gnn_temporal_plan *plan, int n_samplers, int n_slots)
{
    const gnn_temporal_work *w = t->work;
    size_t slot_bytes =
        (size_t)t->devices.n * gnn_event_stage_bytes(&w->config, &w->most) + gnn_event_notes_bytes(&w->most);
    int64_t n_lookups = t->devices.n * w->most.n_nodes;
    if (t->tables.width) slot_bytes += gnn_lookup_bytes(n_lookups);
    plan->n_samplers = n_samplers, plan->n_slots = n_slots;
    plan->window_bytes = (size_t)n_slots * slot_bytes +
                         (size_t)n_samplers * (gnn_builder_bytes(&w->config, &w->most) + GNN_READER_BYTES);

    /* Every slot pins its rows, and the step as many again if they hold writes back. */
    int64_t n_pinned = (n_slots + 1) * w->most.n_pins;
    gnn_timeline_sizes least = gnn_timeline_least(&w->timeline, plan->use);
    claim claims[N_CACHES] = {[ADJACENCY] = {least.adjacency_bytes, plan->whole.adjacency_bytes, 2},
                              [FEATURES] = {least.feature_bytes, plan->whole.feature_bytes, 3},
                              [STATE] = {ledger_bytes(plan->ledger, n_pinned),
                                         ledger_bytes(plan->ledger, w->timeline.n_nodes + w->most.n_pins), 5},
                              [TABLES] = {table_bytes(t, (size_t)n_lookups * t->tables.storage.row_bytes),
                                          table_bytes(t, gnn_tables_whole_bytes(&t->tables)), 5}};
    if (t->options->host_cache.set) obey_host_cache(t, claims);
    size_t least_bytes = plan->working_bytes + plan->window_bytes,
           usable_bytes = gnn_plan_usable_bytes(plan->budget_bytes);
    for (int k = 0; k < N_CACHES; k++) least_bytes += claims[k].bytes;
    size_t spare_bytes = share_out(claims, usable_bytes > least_bytes ? usable_bytes - least_bytes : 0);
    plan->cached = (gnn_timeline_sizes){claims[ADJACENCY].bytes, claims[FEATURES].bytes};
    plan->table_bytes = claims[TABLES].bytes;
    plan->ledger.n_cached = gnn_ledger_fit(&plan->ledger, n_pinned, claims[STATE].bytes + spare_bytes);
    return least_bytes;
}

static gnn_temporal_plan *begin_plan(gnn_trainer *t, size_t budget_bytes)
{
    gnn_temporal_work *w = t->work;
    const gnn_temporal_config *c = &w->config;
    gnn_temporal_plan *plan = &w->plan;
    *plan = (gnn_temporal_plan){.budget_bytes = budget_bytes,
                                .working_bytes = working_bytes(t),
                                .use = {c->n_layers || c->forwards_mail, c->n_event_features, c->n_node_features},
                                .ledger = ledger_spec(t)};
    plan->whole = gnn_timeline_whole(&w->timeline, plan->use);
    return plan;
}

size_t gnn_temporal_least_bytes(gnn_trainer *t)
{
    return lay_out(t, begin_plan(t, 0), 1, gnn_trainer_depth(t));
}

gnn_status gnn_temporal_plan_make(gnn_trainer *t, gnn_error *err)
{
    gnn_temporal_plan *plan = begin_plan(t, gnn_budget_bytes(t->options->memory, t->observer));
    gnn_status rc = gnn_tape_status(t->ranks[0].tape, err);
    if (rc) return rc;

    int n_held = gnn_trainer_depth(t);
    size_t usable_bytes = gnn_plan_usable_bytes(plan->budget_bytes), least_bytes = lay_out(t, plan, 1, n_held);
    if (least_bytes > usable_bytes) return gnn_plan_refuse(t, plan->budget_bytes, least_bytes, err);

    /* One spare slot lets the stages run beside the step. More ride out slow reads, if they cost the caches little. */
    int n_spare = MAX_SPARE_SLOTS;
    size_t slack_bytes = usable_bytes - least_bytes;
    while (n_spare &&
           lay_out(t, plan, 1, n_held + n_spare) > least_bytes + slack_bytes / (n_spare > 1 ? SPARE_SLOTS_SHARE : 1))
        n_spare--;
    /* Several threads can share the adjacency only if it is whole. */
    int n_samplers =
        (int)gnn_min(MAX_SAMPLERS, gnn_ceil_div(t->settings.n_threads, t->devices.backend->is_host ? 8 : 2));
    if (lay_out(t, plan, n_samplers, n_held + n_spare + n_samplers - 1) > least_bytes + slack_bytes / 2 ||
        plan->cached.adjacency_bytes < plan->whole.adjacency_bytes)
        lay_out(t, plan, 1, n_held + n_spare);
    gnn_tables_fit_cache(&t->tables, plan->table_bytes);
    return GNN_OK;
}
