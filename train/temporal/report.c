/* What a temporal run adds to its JSON. */
#include "train/recall.h"
#include "train/temporal/work.h"

json_t *gnn_temporal_model_json(const gnn_trainer *t)
{
    const gnn_temporal_config *c = gnn_temporal_config_of(t);
    json_t *fanout = json_array();
    for (int hop = 0; hop < gnn_max(c->n_layers, c->forwards_mail); hop++)
        json_array_append_new(fanout, json_integer(c->hops.fanout[hop]));
    return json_pack("{ss so si si si si sI}", "name", c->options.model, "fanout", fanout, "features",
                     c->n_node_features, "edge_features", c->n_event_features, "hidden", c->width, "state",
                     c->state_width, "parameters", (json_int_t)gnn_params_count(&t->ranks[0].params));
}

void gnn_temporal_describe_run(const gnn_trainer *t, json_t *about)
{
    const gnn_temporal_config *c = gnn_temporal_config_of(t);
    gnn_json_put(about, "features", json_integer(c->n_node_features));
    gnn_json_put(about, "edge_features", json_integer(c->n_event_features));
    gnn_about_add_nodes(t, about);
    gnn_json_put(about, "task", json_pack("{ss si}", "kind", GNN_EVENTS_TASK, "outputs", 1));
}

static json_t *plan_json(const gnn_temporal_plan *p)
{
    json_t *plan = gnn_plan_blank_json();
    gnn_json_put(plan, "memory_bytes", GNN_JSON_INTEGER(p->budget_bytes));
    gnn_json_put(plan, "working_bytes", GNN_JSON_INTEGER(p->working_bytes));
    gnn_json_put(plan, "adjacency_cache_bytes", GNN_JSON_INTEGER(p->cached.adjacency_bytes));
    gnn_json_put(plan, "adjacency_bytes", GNN_JSON_INTEGER(p->whole.adjacency_bytes));
    gnn_json_put(plan, "host_cache_bytes", GNN_JSON_INTEGER(p->cached.feature_bytes));
    gnn_json_put(plan, "feature_bytes", GNN_JSON_INTEGER(p->whole.feature_bytes));
    /* A node's second row is seldom used, and is left out of both. */
    int64_t n_nodes = p->ledger.n_rows / 2;
    gnn_json_put(plan, "state_cache_bytes",
                 GNN_JSON_INTEGER((size_t)gnn_min(n_nodes, p->ledger.n_cached) * p->ledger.row_bytes));
    gnn_json_put(plan, "state_bytes", GNN_JSON_INTEGER((size_t)n_nodes * p->ledger.row_bytes));
    gnn_json_put(plan, "window_batches", json_integer(1));
    gnn_json_put(plan, "window_bytes", GNN_JSON_INTEGER(p->window_bytes));
    return plan;
}

void gnn_temporal_describe_start(const gnn_trainer *t, json_t *event)
{
    const gnn_temporal_work *w = t->work;
    const gnn_timeline *l = &w->timeline;
    gnn_json_put(event, "nodes", GNN_JSON_INTEGER(l->n_nodes));
    gnn_json_put(event, "edges", GNN_JSON_INTEGER(l->n_events));
    gnn_json_put(event, "train_edges", GNN_JSON_INTEGER(l->bounds[1] - l->bounds[0]));
    json_t *plan = plan_json(&w->plan);
    gnn_json_put(plan, "embeddings", gnn_tables_json(&t->tables));
    gnn_json_put(event, "plan", plan);
}

void gnn_temporal_describe_result(const gnn_trainer *t, const gnn_pass_result *test, json_t *summary)
{
    (void)t, (void)test;
    gnn_json_put(summary, "test_classes", json_null());
    gnn_json_put(summary, "label_kind", json_null());
}
