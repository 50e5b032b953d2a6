/* Private to store/: the record that describes a store. It is a short header and the catalog as JSON, whose unknown
 * members are ignored, so that later versions can add to it. */
#ifndef GNN_STORE_MANIFEST_H
#define GNN_STORE_MANIFEST_H

#include "store/catalog.h"

#define GNN_MANIFEST_KEY "gnnstream"

/* The caller frees *out with gnn_free. `path` names the store in messages. */
gnn_status gnn_manifest_encode(const gnn_catalog *c, const char *path, char **out, size_t *bytes, gnn_error *err);
/* Fills and checks an empty catalog, which must be freed after a failure too. */
gnn_status gnn_manifest_decode(const char *record, size_t bytes, const char *path, gnn_catalog *c,
                               uint64_t *fingerprint, gnn_error *err);

/* The catalog as an object of "types", "relations" and "arrays", with how each array is stored or else, for an open
 * store, the sizes of the compressed ones. NULL when memory runs out or a name is not UTF-8. */
json_t *gnn_catalog_to_json(const gnn_catalog *c, bool with_storage);

#endif
