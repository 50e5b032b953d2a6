#include "train/node_report.h"

#include "train/recall.h"

json_t *gnn_node_model_json(const gnn_trainer *t)
{
    const gnn_model_config *m = &t->model.config;
    const gnn_sampling *how = &t->settings.sampling;
    json_t *fanout = json_array();
    for (int hop = 0; hop < how->n_layers; hop++) json_array_append_new(fanout, GNN_JSON_INTEGER(how->fanout[hop]));
    return json_pack("{ss so si si si si ss sb sb sb sb}", "name", m->kind->name, "fanout", fanout, "features",
                     m->n_inputs, "hidden", m->hidden, "classes", m->n_outputs, "heads", m->heads, "activation",
                     m->activation == GNN_ELU ? "elu" : "relu", "self_loops", how->self_loops, "normalize",
                     m->normalize, "layer_norm", m->layer_norm, "residual", m->residual);
}

static json_t *caches_json(const gnn_trainer *t)
{
    const gnn_placement *p = &t->plan.placement;
    json_t *types = json_array();
    for (int type = 0; type < t->data.n_types; type++) {
        json_int_t row_bytes = (json_int_t)t->data.features[type].row_bytes;
        json_array_append_new(types, json_pack("{ss sI sI sI}", "name", t->data.graph.topology.type_names[type],
                                               "feature_bytes", row_bytes * t->data.features[type].n_rows,
                                               "host_cache_bytes", row_bytes * p->n_host_rows[type], "gpu_cache_bytes",
                                               row_bytes * p->n_device_rows[type]));
    }
    return types;
}

static json_t *plan_json(const gnn_trainer *t)
{
    const gnn_placement *p = &t->plan.placement;
    size_t edge_bytes = gnn_graph_edge_bytes(&t->data.graph);
    json_t *plan = json_object();
    gnn_json_put(plan, "memory_bytes", GNN_JSON_INTEGER(t->plan.budget_bytes));
    gnn_json_put(plan, "working_bytes", GNN_JSON_INTEGER(t->plan.working_bytes));
    gnn_json_put(plan, "adjacency_cache_bytes", GNN_JSON_INTEGER((size_t)p->n_host_edges * edge_bytes));
    gnn_json_put(plan, "adjacency_bytes", GNN_JSON_INTEGER((size_t)t->data.graph.n_edges * edge_bytes));
    gnn_json_put(plan, "host_cache_bytes", GNN_JSON_INTEGER(t->plan.cache_bytes));
    gnn_json_put(plan, "gpu_cache_bytes", GNN_JSON_INTEGER(t->gpu_plan.cache_bytes));
    gnn_json_put(plan, "gpu_replicated_bytes", GNN_JSON_INTEGER(t->gpu_plan.replicated_bytes));
    gnn_json_put(plan, "gpu_shards", GNN_JSON_INTEGER(t->gpu_plan.shards.n));
    gnn_json_put(plan, "window_batches", GNN_JSON_INTEGER(t->plan.pipeline.window));
    gnn_json_put(plan, "window_bytes", GNN_JSON_INTEGER(t->plan.window_bytes));
    gnn_json_put(plan, "scratch_bytes", GNN_JSON_INTEGER(t->plan.scratch_bytes));
    gnn_json_put(plan, "max_gap_bytes", GNN_JSON_INTEGER(t->data.costs.max_gap_bytes));
    gnn_json_put(plan, "feature_bytes", GNN_JSON_INTEGER(gnn_data_feature_bytes(&t->data, NULL)));
    gnn_json_put(plan, "embeddings", gnn_tables_json(&t->tables));
    gnn_json_put(plan, "types", caches_json(t));
    return plan;
}

json_t *gnn_node_schema_json(const gnn_store *store)
{
    json_t *types = json_array(), *relations = json_array();
    for (int type = 0; type < gnn_store_n_types(store); type++) {
        const gnn_array *features = gnn_store_array(store, GNN_OF_TYPE, type, GNN_FEATURES);
        json_array_append_new(types, json_pack("{ss si}", "name", gnn_store_type(store, type)->name, "features",
                                               features ? gnn_array_describe(features)->width : 0));
    }
    for (int k = 0; k < gnn_store_n_relations(store); k++) {
        const gnn_relation *r = gnn_store_relation(store, k);
        json_array_append_new(relations, json_pack("{ss ss ss}", "src", gnn_store_type(store, r->src_type)->name,
                                                   "name", r->name, "dst", gnn_store_type(store, r->dst_type)->name));
    }
    return json_pack("{so so}", "types", types, "relations", relations);
}

void gnn_node_describe_run(const gnn_trainer *t, json_t *about)
{
    gnn_json_put(about, "features", GNN_JSON_INTEGER(t->data.features[t->data.type].width));
    if (!gnn_graph_is_plain(&t->data.graph)) gnn_json_put(about, "schema", gnn_node_schema_json(t->data.store));
    gnn_about_add_nodes(t, about);
    t->objective->describe_run(t, about);
}

void gnn_node_describe_start(const gnn_trainer *t, json_t *event)
{
    gnn_json_put(event, "nodes", GNN_JSON_INTEGER(t->data.graph.n_nodes));
    gnn_json_put(event, "edges", GNN_JSON_INTEGER(t->data.graph.n_edges));
    t->objective->describe_start(t, event);
    gnn_json_put(event, "plan", plan_json(t));
}

void gnn_node_describe_result(const gnn_trainer *t, const gnn_pass_result *test, json_t *summary)
{
    gnn_json_put(summary, "test_classes",
                 test->score.n ? gnn_scorer_classes_json(&t->scorer, t->task.names) : json_null());
    gnn_json_put(summary, "label_kind", json_string(gnn_label_kind_name(t->task.kind)));
}
