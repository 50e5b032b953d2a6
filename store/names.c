/* Translates between nodes and the user's ids. Many ids are found by one binary search each, run in step: a round
 * reads all their midpoints in file order, and each distinct one once. */
#include "store/names.h"

#include <stdlib.h>

#include "store/open_reader.h"
#include "store/texts.h"

static const gnn_array *of_type(const gnn_store *s, int type, const char *name)
{
    return gnn_store_array(s, GNN_OF_TYPE, type, name);
}

bool gnn_ids_are_text(const gnn_store *s, int type)
{
    return of_type(s, type, GNN_ID_ENDS) != NULL;
}

static gnn_status read_id_texts(gnn_reader *r, int type, const int64_t *ranks, int64_t n, gnn_texts *out,
                                gnn_error *err)
{
    return gnn_texts_read(r, of_type(r->store, type, GNN_ID_TEXT), of_type(r->store, type, GNN_ID_ENDS), ranks, n, out,
                          err);
}

gnn_status gnn_ids_of_nodes(gnn_reader *r, int type, const gnn_node *nodes, int64_t n, gnn_texts *out, gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_status rc = gnn_buffer_alloc(&room, (size_t)n, sizeof(int64_t), err);
    int64_t *ids = room.data;
    for (int64_t i = 0; i < n && !rc; i++) ids[i] = nodes[i];
    if (!rc) rc = gnn_look_up(r, of_type(r->store, type, GNN_IDS), ids, n, err);
    if (!rc)
        rc = gnn_ids_are_text(r->store, type) ? read_id_texts(r, type, ids, n, out, err)
                                              : gnn_texts_of_integers(ids, n, out, err);
    gnn_buffer_free(&room);
    return rc;
}

typedef struct search {
    const char *text; /* NULL for an integer id */
    int64_t id, index;
    uint32_t low, high; /* the id's rank is in [low, high) */
} search;

static int by_id(const void *left, const void *right)
{
    const search *a = left, *b = right;
    return a->text && b->text ? strcmp(a->text, b->text) : (a->id > b->id) - (a->id < b->id);
}

static uint32_t midpoint(const search *s)
{
    return s->low + (s->high - s->low) / 2;
}

/* Halves every range, records the ranks found, and drops the searches that have ended. */
static gnn_status halve(gnn_reader *r, int type, search *searches, int64_t *n, int64_t *probes, gnn_texts *texts,
                        int64_t *ranks, gnn_error *err)
{
    const bool is_text = searches->text != NULL;
    int64_t n_probes = 0, n_left = 0;
    for (int64_t i = 0; i < *n; i++)
        if (!i || midpoint(&searches[i]) != probes[n_probes - 1]) probes[n_probes++] = midpoint(&searches[i]);
    gnn_status rc = is_text ? read_id_texts(r, type, probes, n_probes, texts, err)
                            : gnn_look_up(r, of_type(r->store, type, GNN_BY_ID), probes, n_probes, err);
    if (!rc && !is_text) rc = gnn_look_up(r, of_type(r->store, type, GNN_IDS), probes, n_probes, err);
    for (int64_t i = 0, probe = -1, middle = -1; i < *n && !rc; i++) {
        search s = searches[i];
        probe += midpoint(&s) != middle;
        middle = midpoint(&s);
        int order = by_id(&s, &(search){.text = is_text ? gnn_text_at(texts, probe) : NULL, .id = probes[probe]});
        if (!order) ranks[s.index] = middle;
        else if (order < 0) s.high = (uint32_t)middle;
        else s.low = (uint32_t)middle + 1;
        if (order && s.low < s.high) searches[n_left++] = s;
    }
    *n = n_left;
    return rc;
}

static gnn_status find_ranks(gnn_reader *r, int type, const char *const *ids, int64_t n, int64_t *probes,
                             int64_t *ranks, gnn_error *err)
{
    const bool is_text = gnn_ids_are_text(r->store, type);
    gnn_buffer room = {0};
    gnn_texts texts = {0};
    gnn_status rc = gnn_buffer_alloc(&room, (size_t)n, sizeof(search), err);
    int64_t n_left = 0;
    for (int64_t i = 0; i < n && !rc; i++) {
        search s = {is_text ? ids[i] : NULL, 0, i, 0, (uint32_t)gnn_store_type(r->store, type)->n_nodes};
        ranks[i] = GNN_UNKNOWN_NODE;
        if (s.high && (is_text || gnn_plain_integer(ids[i], strlen(ids[i]), &s.id)))
            ((search *)room.data)[n_left++] = s;
    }
    if (n_left) qsort(room.data, (size_t)n_left, sizeof(search), by_id);
    while (n_left && !rc) rc = halve(r, type, room.data, &n_left, probes, &texts, ranks, err);
    gnn_buffer_free(&room);
    gnn_texts_free(&texts);
    return rc;
}

gnn_status gnn_nodes_of_ids(gnn_reader *r, int type, const char *const *ids, int64_t n, int64_t *nodes, gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_status rc = gnn_buffer_alloc(&room, (size_t)n, sizeof(int64_t), err);
    int64_t *known = room.data, n_known = 0;
    if (!rc) rc = find_ranks(r, type, ids, n, known, nodes, err);
    for (int64_t i = 0; i < n && !rc; i++)
        if (nodes[i] != GNN_UNKNOWN_NODE) known[n_known++] = nodes[i];
    if (!rc) rc = gnn_look_up(r, of_type(r->store, type, GNN_BY_ID), known, n_known, err);
    for (int64_t i = 0; i < n && !rc; i++)
        if (nodes[i] != GNN_UNKNOWN_NODE) nodes[i] = *known++;
    gnn_buffer_free(&room);
    return rc;
}

int32_t gnn_label_count(const gnn_store *s, int type)
{
    return gnn_catalog_label_count(&s->catalog, type);
}

bool gnn_labels_are_named(const gnn_store *s, int type)
{
    return of_type(s, type, GNN_LABEL_ENDS) != NULL;
}

gnn_status gnn_label_names(gnn_reader *r, int type, int32_t first, int32_t n, gnn_texts *out, gnn_error *err)
{
    const gnn_store *s = r->store;
    gnn_buffer room = {0};
    gnn_status rc = gnn_buffer_alloc(&room, (size_t)n, sizeof(int64_t), err);
    int64_t *labels = room.data;
    for (int32_t i = 0; i < n && !rc; i++) labels[i] = (int64_t)first + i;
    if (!rc)
        rc = gnn_labels_are_named(s, type) ? gnn_texts_read(r, of_type(s, type, GNN_LABEL_TEXT),
                                                            of_type(s, type, GNN_LABEL_ENDS), labels, n, out, err)
                                           : gnn_texts_of_integers(labels, n, out, err);
    gnn_buffer_free(&room);
    return rc;
}
