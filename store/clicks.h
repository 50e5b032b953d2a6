/* A store of clicks is a table, with no relation.
 *
 * GNN_EXAMPLE_TYPE has the rows in file order, with GNN_CATEGORIES and any of GNN_FEATURES (already scaled), GNN_LABELS
 * (0 or 1) and the splits. In GNN_CATEGORY_TYPE, node f is the unknown value of field f, and has the field's name as
 * its id. The others follow by falling count in the training rows, with ids like "NAME=VALUE". */
#ifndef GNN_STORE_CLICKS_H
#define GNN_STORE_CLICKS_H

#include "base/text.h"
#include "store/store.h"

/* Reads GNN_COLUMNS, and checks it against the arrays. It is an object of "format", "scaling", "numeric" and
 * "categorical" (lists of names), and any of "label", "id", "means" and "deviations". The caller releases it. */
gnn_status gnn_clicks_columns(const gnn_store *s, json_t **out, gnn_error *err);
/* Equal for stores that number the same categories alike and scale alike, so that one's model can score the other. */
uint64_t gnn_clicks_fingerprint(const gnn_store *s);

/* Adds "clicks" to a summary: the columns and the counts. */
gnn_status gnn_clicks_summarize(const gnn_store *s, json_t *summary, gnn_error *err);
/* That object as lines for people. */
void gnn_clicks_describe(const json_t *clicks, gnn_text *out);

#endif
