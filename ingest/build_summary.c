/* What a build saw, for each type and relation and for the whole graph, and the advice that follows from it. */
#include <inttypes.h>

#include "ingest/build.h"
#include "store/store.h"

typedef struct count {
    const char *key;
    int64_t value;
    enum { SUMMED, LARGEST, OWN } whole; /* how it counts towards the whole graph's */
} count;

/* Takes `entry` over. */
static gnn_status add_entry(json_t *summary, const char *list, json_t *entry, const count *counts, size_t n,
                            gnn_error *err)
{
    int failed = json_array_append_new(json_object_get(summary, list), entry);
    for (const count *c = counts; c < counts + n && !failed; c++) {
        int64_t so_far = json_integer_value(json_object_get(summary, c->key));
        failed = json_object_set_new(entry, c->key, json_integer(c->value));
        if (c->whole != OWN)
            failed |= json_object_set_new(
                summary, c->key, json_integer(c->whole == SUMMED ? so_far + c->value : gnn_max(so_far, c->value)));
    }
    return failed ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
}

static gnn_status add_type(const gnn_type_build *t, bool any_features, json_t *summary, gnn_error *err)
{
    const gnn_node_set *d = t->data;
    const int64_t dim = gnn_build_feature_dim(t);
    const count counts[] = {
        {"nodes", d->n_nodes, OWN},
        {"isolated_nodes", t->n_isolated, SUMMED},
        {"feature_dim", dim, LARGEST},
        {"nodes_without_features", any_features && !dim ? d->n_nodes : t->n_without_features, SUMMED},
        {"classes", t->n_classes, LARGEST},
        {"targets", d->label_kind ? gnn_value_count(d->streams[GNN_ROLE_LABELS]) : 0, LARGEST},
        {"labelled_nodes", t->n_labelled, SUMMED},
        {"train_nodes", t->n_in_split[0], SUMMED},
        {"valid_nodes", t->n_in_split[1], SUMMED},
        {"test_nodes", t->n_in_split[2], SUMMED},
        {"train_nodes_without_in_edges", t->n_lone_seeds, SUMMED},
    };
    json_t *entry = json_pack(
        "{ss ss? sb ss?}", "name", d->name, "label_kind", t->n_labelled ? gnn_label_kind_name(d->label_kind) : NULL,
        "text_ids", d->id_texts.spill != NULL, "features_from", t->fill_from ? t->fill_from->data->name : NULL);
    if (entry && d->id_texts.spill) json_object_set_new(summary, "text_ids", json_true());
    if (entry && t->n_labelled) json_object_set(summary, "label_kind", json_object_get(entry, "label_kind"));
    return add_entry(summary, "types", entry, counts, GNN_COUNT_OF(counts), err);
}

static gnn_status add_relation(const gnn_relation_build *r, json_t *summary, gnn_error *err)
{
    const gnn_edge_set *d = r->data;
    const count counts[] = {
        {"edges", r->n_stored, OWN},
        {"listed_edges", r->n_listed, SUMMED},
        {"duplicates", r->n_duplicates, SUMMED},
        {"merged_duplicates", r->n_merged, SUMMED},
        {"self_loops", r->n_loops, SUMMED},
        {"withheld_edges", r->n_withheld, SUMMED},
        {"edge_feature_dim", d->values[GNN_EDGE_FEATURES].width, LARGEST},
        {"train_edges", r->n_in_split[0], SUMMED},
        {"valid_edges", r->n_in_split[1] + r->held[0][GNN_HELD_EDGES].n_rows, SUMMED},
        {"test_edges", r->n_in_split[2] + r->held[1][GNN_HELD_EDGES].n_rows, SUMMED},
    };
    json_t *entry = json_pack(
        "{ss ss ss sb sb sb sb}", "name", d->name, "src_type", r->src->data->name, "dst_type", r->dst->data->name,
        "reversed", r->reverse.build != NULL, "timed", d->values[GNN_EDGE_TIME].stream != NULL, "weighted",
        d->values[GNN_EDGE_WEIGHT].stream != NULL, "labelled", d->values[GNN_EDGE_LABEL].stream != NULL);
    return add_entry(summary, "relations", entry, counts, GNN_COUNT_OF(counts), err);
}

static void advise(const gnn_build *b, const gnn_type_build *t)
{
    const int64_t n_seeds = t->n_in_split[0];
    const char *joint = b->n_types > 1 ? " of type " : "", *name = b->n_types > 1 ? t->data->name : "";
    bool directed = false;
    for (int i = 0; i < b->n_relations; i++) directed |= b->relations[i].src == t && !b->relations[i].undirected;
    if (t->n_labelled && !n_seeds)
        gnn_note(b->job->observer, "there are no training nodes%s%s; see --train and --split", joint, name);
    if (directed && t->n_lone_seeds * 10 > n_seeds)
        gnn_note(b->job->observer,
                 "%" PRId64 " of %" PRId64
                 " training nodes%s%s have no in-edges; if each edge stands for both directions, add --undirected",
                 t->n_lone_seeds, n_seeds, joint, name);
}

gnn_status gnn_build_summarize(const gnn_build *b, const char *path, json_t *summary, gnn_error *err)
{
    bool any_features = false;
    for (int i = 0; i < b->n_types; i++) {
        advise(b, &b->types[i]);
        any_features |= b->types[i].data->streams[GNN_ROLE_FEATURES] != NULL;
    }
    gnn_store *store;
    gnn_status rc = gnn_store_open(path, &store, err);
    if (rc) return rc;
    rc = gnn_store_summarize(store, summary, err);
    gnn_store_close(store);

    json_int_t peak_bytes =
        gnn_max(b->job->peak_disk_bytes, json_integer_value(json_object_get(summary, "store_bytes")));
    json_t *start = json_pack("{sn sb s[] s[] sI sI}", "label_kind", "text_ids", false, "types", "relations",
                              "spilled_bytes", (json_int_t)b->job->spilled_bytes, "peak_disk_bytes", peak_bytes);
    if (json_object_update_new(summary, start)) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int i = 0; i < b->n_types && !rc; i++) rc = add_type(&b->types[i], any_features, summary, err);
    for (int i = 0; i < b->n_relations && !rc; i++) rc = add_relation(&b->relations[i], summary, err);
    return rc;
}
