/* Describes a store as JSON, for the summaries of gnn-ingest and gnn-info. */
#include <inttypes.h>

#include "store/clicks.h"
#include "store/manifest.h"
#include "store/open_store.h"

gnn_status gnn_store_summarize(const gnn_store *s, json_t *summary, gnn_error *err)
{
    const gnn_catalog *c = &s->catalog;
    json_int_t n_nodes = 0, n_edges = 0;
    for (int i = 0; i < c->n_types; i++) n_nodes += c->types[i].n_nodes;
    for (int i = 0; i < c->n_relations; i++) n_edges += c->relations[i].n_edges;
    json_t *members = json_pack("{sI sI si sI so so}", "nodes", n_nodes, "edges", n_edges, "format_version",
                                GNN_FORMAT_VERSION, "store_bytes", (json_int_t)s->file_bytes, "fingerprint",
                                json_sprintf("%016" PRIx64, s->fingerprint), "schema", gnn_catalog_to_json(c, false));
    if (json_object_update_new(summary, members)) return gnn_no_memory(err, s->path);
    return gnn_store_has_clicks(s) ? gnn_clicks_summarize(s, summary, err) : GNN_OK;
}
