/* What an open store holds. It is immutable, and any number of threads may read it. gnnstream.h opens and closes it. */
#ifndef GNN_STORE_STORE_H
#define GNN_STORE_STORE_H

#include "base/progress.h"
#include "store/schema.h"

typedef struct gnn_array gnn_array; /* Lives as long as its store. Its rows are read through store/reader.h. */

const char *gnn_store_path(const gnn_store *s);
/* A hash of the schema and of every chunk's checksum: equal for stores of equal contents. */
uint64_t gnn_store_fingerprint(const gnn_store *s);
/* Equal for stores that give the same ids the same numbers, in every type. */
uint64_t gnn_store_nodes_fingerprint(const gnn_store *s);

int gnn_store_n_types(const gnn_store *s);
int gnn_store_n_relations(const gnn_store *s);
const gnn_node_type *gnn_store_type(const gnn_store *s, int type);
const gnn_relation *gnn_store_relation(const gnn_store *s, int relation);

/* NULL when there is no such array. One with a name from schema.h has the type and shape given there. */
const gnn_array *gnn_store_array(const gnn_store *s, gnn_owner_kind kind, int owner, const char *name);
/* A table by edge id of the relation or, if it is a reverse, of the one whose ids it shares. */
const gnn_array *gnn_store_edge_table(const gnn_store *s, int relation, const char *name);
const gnn_array_spec *gnn_array_describe(const gnn_array *a);
size_t gnn_array_row_bytes(const gnn_array *a);

/* Whether it holds rows for click prediction, as store/clicks.h describes them, rather than a graph. */
bool gnn_store_has_clicks(const gnn_store *s);

/* Adds nodes, edges, format_version, store_bytes, fingerprint and schema to a JSON object. */
gnn_status gnn_store_summarize(const gnn_store *s, json_t *summary, gnn_error *err);

/* Reads everything, checking checksums and the invariants of schema.h. Holds a reader, 24 MiB and 12 bytes a node. */
gnn_status gnn_store_verify(const gnn_store *s, const gnn_observer *observer, gnn_error *err);

#endif
