/* Reads a table of nodes, by row or keyed, and refuses a key that is no node's or that comes twice. */
#include <inttypes.h>
#include <string.h>

#include "ingest/build.h"

typedef struct node_scan {
    gnn_type_build *type;
    gnn_node_row_fn *visit;
    void *context;
    gnn_buffer seen; /* a bit by id */
    int64_t n_rows;
    int64_t repeated; /* -1, or the id that came twice */
    gnn_short_text id, places[2];
} node_scan;

gnn_short_text gnn_build_user_id(const gnn_type_build *t, const gnn_stream *s, int64_t row, int64_t id)
{
    return s->id ? s->id(s, row) : gnn_integer_text(id + t->data->first_id);
}

static gnn_status check_key(node_scan *scan, const gnn_stream *s, int64_t row, int64_t *key, gnn_error *err)
{
    const gnn_node_set *d = scan->type->data;
    if (*key < 0 && s->id)
        return gnn_fail_row(err, s, row, "node %s is in no edge of %s, and in no table of nodes", s->id(s, row).text,
                            d->n_nodes_from);
    gnn_node id;
    gnn_status rc = gnn_build_take_id(scan->type, s, row, *key, &id, err);
    if (rc) return rc;
    *key = id;
    uint8_t *byte = (uint8_t *)scan->seen.data + id / 8, bit = (uint8_t)(1 << id % 8);
    if (!(*byte & bit)) {
        *byte |= bit;
        return GNN_OK;
    }
    scan->repeated = id;
    scan->id = gnn_build_user_id(scan->type, s, row, id);
    scan->places[1] = s->place(s, row);
    return GNN_EINPUT; /* described once its first row is found */
}

static gnn_status visit_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    node_scan *scan = context;
    gnn_status rc = GNN_OK;
    for (int64_t row = 0; row < n && !rc; row++) {
        int64_t *start = gnn_row_at(s, cells, row), id = s->keyed ? *start : first + row;
        if (s->keyed) rc = check_key(scan, s, row, &id, err);
        if (!rc) rc = scan->visit(scan->context, s, row, id, start + s->keyed, err);
    }
    scan->n_rows = first + n;
    return rc;
}

static gnn_status find_first(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first, (void)err;
    node_scan *scan = context;
    for (int64_t row = 0; row < n; row++) {
        if (*(int64_t *)gnn_row_at(s, cells, row) != scan->repeated + scan->type->data->first_id) continue;
        scan->places[0] = s->place(s, row);
        return GNN_EINPUT;
    }
    return GNN_OK;
}

static gnn_status fail_repeat(node_scan *scan, gnn_stream *s, const char *stage, gnn_error *err)
{
    gnn_stream_rewind(s);
    gnn_status rc =
        gnn_stream_scan(s, &(gnn_scan){stage, .visit = find_first, .context = scan}, scan->type->job->observer, err);
    if (rc && !*scan->places[0].text) return rc;
    bool like_mask = s->width == 1 && !s->id && scan->repeated <= 1;
    return gnn_fail(err, GNN_EINPUT, "%s: %s: node %s is listed twice, first at %s%s", s->name, scan->places[1].text,
                    scan->id.text, scan->places[0].text, like_mask ? " (a mask must be an array of type bool)" : "");
}

gnn_status gnn_build_scan_nodes(gnn_type_build *t, gnn_stream *s, const char *stage, gnn_node_row_fn *visit,
                                void *context, int64_t *n_rows, gnn_error *err)
{
    const gnn_node_set *d = t->data;
    node_scan scan = {t, visit, context, .repeated = -1};
    gnn_scan all = {stage, s->keyed ? NULL : d->n_nodes_from, d->n_nodes, visit_rows, &scan};
    gnn_status rc = s->keyed ? gnn_buffer_alloc(&scan.seen, (size_t)d->n_nodes / 8 + 1, 1, err) : GNN_OK;
    if (!rc) rc = gnn_stream_scan(s, &all, t->job->observer, err);
    gnn_buffer_free(&scan.seen);
    if (n_rows) *n_rows = scan.n_rows;
    return scan.repeated < 0 ? rc : fail_repeat(&scan, s, stage, err);
}
