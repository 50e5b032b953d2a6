#include "train/recall.h"

#include <inttypes.h>
#include <stdlib.h>

/* Any other option defines the answer. */
#define NEVER_RECORDED " out force resume "
#define FOR_ONE_COMMAND                                                                                                \
    " time-limit devices parallel partition collective sampler precision threads memory host-cache gpu-cache scratch " \
    "io "
#define LIMITS " epochs max-steps patience target "
#define FREE_TO_CHANGE " log-every checkpoint-every "

static json_t *fingerprint_json(const gnn_store *store)
{
    return json_sprintf("%016" PRIx64, gnn_store_fingerprint(store));
}

json_t *gnn_about_make(const gnn_trainer *t, const gnn_train_options *options)
{
    json_t *texts = gnn_options_json(gnn_train_option_table, options);
    for (const gnn_option *o = gnn_train_option_table; o->name; o++)
        if (gnn_option_is_among(o->name, NEVER_RECORDED)) json_object_del(texts, o->name);
    char path[PATH_MAX];
    json_t *about = json_pack("{si so? so}", "run_version", GNN_RUN_VERSION, "store",
                              json_string(realpath(gnn_store_path(t->data.store), path)), "store_fingerprint",
                              fingerprint_json(t->data.store));
    t->workload->describe_run(t, about);
    if (json_object_set_new(about, "options", texts)) return json_decref(about), NULL;
    return about;
}

static gnn_status recall(const gnn_weights_file *f, const gnn_option *o, const json_t *given, bool has_limits,
                         gnn_train_options *options, gnn_error *err)
{
    const char *then = json_string_value(json_object_get(json_object_get(f->about, "options"), o->name));
    const char *now = json_string_value(json_object_get(given, o->name));
    if (gnn_option_is_among(o->name, NEVER_RECORDED FOR_ONE_COMMAND) ||
        (has_limits && gnn_option_is_among(o->name, LIMITS)))
        return GNN_OK;
    if (!then && !strcmp(o->name, "task")) then = "node"; /* A run need not have recorded that one. */
    if (!now) return then ? gnn_option_set(o, then, options, err) : GNN_OK;
    if (gnn_option_is_among(o->name, FREE_TO_CHANGE) || (then && !strcmp(then, now))) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE,
                    "%s: the run has --%s %s, so it cannot go on with %s; start another from its weights with --init",
                    f->path, o->name, then ? then : "at its default", now);
}

gnn_status gnn_recall_options(const gnn_weights_file *f, gnn_train_options *options, gnn_error *err)
{
    json_t *given = gnn_options_json(gnn_train_option_table, options);
    gnn_status rc = given ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    /* The run's own start stays on record, whatever this command names. */
    options->init = NULL;
    json_object_del(given, "init");
    bool has_limits = options->epochs || options->max_steps || options->patience || options->target.set;
    for (const gnn_option *o = gnn_train_option_table; o->name && !rc; o++)
        rc = recall(f, o, given, has_limits, options, err);
    json_decref(given);
    /* A typed run that records no embeddings has none, even for its types without features. */
    if (json_object_get(f->about, "schema") && !options->embedding_dim.set) options->embedding_dim.set = true;
    return rc;
}

gnn_status gnn_recall_check_store(const gnn_weights_file *f, const char *store_path, gnn_error *err)
{
    gnn_store *store;
    gnn_status rc = gnn_store_open(store_path, &store, err);
    if (rc) return rc;
    json_t *now = fingerprint_json(store), *then = json_object_get(f->about, "store_fingerprint");
    if (!json_equal(now, then))
        rc = gnn_fail(err, GNN_EINPUT,
                      "%s: the store does not match the run: its fingerprint is %s, but %s was trained on %s",
                      store_path, json_string_value(now), f->path, json_string_value(then));
    json_decref(now);
    gnn_store_close(store);
    return rc;
}

static json_t *nodes_json(const gnn_store *store)
{
    return json_sprintf("%016" PRIx64, gnn_store_nodes_fingerprint(store));
}

void gnn_about_add_nodes(const gnn_trainer *t, json_t *about)
{
    if (!t->tables.width) return;
    json_t *names = json_array();
    for (int type = 0; type < gnn_store_n_types(t->data.store); type++)
        if (t->workload != &gnn_static_workload || t->data.features[type].is_embedded)
            json_array_append_new(names, json_string(gnn_store_type(t->data.store, type)->name));
    gnn_json_put(about, GNN_NODES_KEY, nodes_json(t->data.store));
    gnn_json_put(about, GNN_EMBEDDED_KEY, names);
}

gnn_status gnn_recall_check_nodes(const json_t *about, const char *path, const gnn_store *store, gnn_error *err)
{
    json_t *then = json_object_get(about, GNN_NODES_KEY), *now = nodes_json(store);
    bool fits = !then || json_equal(now, then);
    json_decref(now);
    if (fits) return GNN_OK;
    return gnn_fail(
        err, GNN_EINPUT,
        "%s: its nodes are not those that %s learned embeddings for, or other edges or splits have put them "
        "in another order; use the run's store, or train on this one",
        gnn_store_path(store), path);
}
