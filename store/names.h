/* The user's words for what a store numbers: node ids and label names, always as text. An integer id's text is its
 * plain decimal form.
 *
 * Nothing is loaded whole. A call holds its texts and up to 64 bytes for each, and reads its rows in file order, so
 * large calls are cheap for each id: a caller with a budget passes as many at a time as fit. */
#ifndef GNN_STORE_NAMES_H
#define GNN_STORE_NAMES_H

#include "store/reader.h"

#define GNN_UNKNOWN_NODE (-1)

/* Texts that a call returns. The zero value is empty, and the next call reuses the memory. */
typedef struct gnn_texts {
    gnn_buffer bytes, starts;
} gnn_texts;

static inline const char *gnn_text_at(const gnn_texts *t, int64_t i)
{
    return (const char *)t->bytes.data + ((const int64_t *)t->starts.data)[i];
}

void gnn_texts_free(gnn_texts *t);

bool gnn_ids_are_text(const gnn_store *s, int type);
/* Sets text i to the id of nodes[i]. Nodes may repeat and be in any order. Fails with GNN_ERANGE (no such node). */
gnn_status gnn_ids_of_nodes(gnn_reader *r, int type, const gnn_node *nodes, int64_t n, gnn_texts *out, gnn_error *err);
/* Sets nodes[i] to the node with the id ids[i], or to GNN_UNKNOWN_NODE. */
gnn_status gnn_nodes_of_ids(gnn_reader *r, int type, const char *const *ids, int64_t n, int64_t *nodes, gnn_error *err);

/* How many labels a type has: its classes, or its columns of targets. */
int32_t gnn_label_count(const gnn_store *s, int type);
bool gnn_labels_are_named(const gnn_store *s, int type);
/* Sets text i to the name of label first + i, or to that number where labels have no names. */
gnn_status gnn_label_names(gnn_reader *r, int type, int32_t first, int32_t n, gnn_texts *out, gnn_error *err);

/* Whether text[0..bytes) is the plain decimal form of an int64_t: no plus sign, leading zero or "-0". */
bool gnn_plain_integer(const char *text, size_t bytes, int64_t *value);
/* How many of the first bytes are whole UTF-8 characters other than NUL, as a store's texts must be. */
size_t gnn_valid_text_bytes(const char *text, size_t bytes);

#endif
