/* Reads a timeline's events and features. Scratch is on the stack, so that threads can share what is whole. */
#include "sampler/timeline.h"

#include <assert.h>
#include <inttypes.h>

enum {
    PIECE_ROWS = 4096,   /* of one gather */
    AHEAD_STRIDE = 32,   /* rows; no more than a line of an event's column holds */
    AHEAD_SHARE = 4,     /* of a cache */
    RUN_EVENTS = 1 << 20 /* of a scan: whole chunks of each column */
};

static gnn_status check_range(const gnn_timeline *l, int64_t first, int64_t n, gnn_error *err)
{
    if (first >= 0 && n >= 0 && first <= l->n_events - n) return GNN_OK;
    return gnn_fail(err, GNN_ERANGE, "%s: has %" PRId64 " events, and not %" PRId64 " from event %" PRId64, l->path,
                    l->n_events, n, first);
}

/* Turns one end of events [first, first + n) from numbers within its type into the timeline's nodes. */
static gnn_status number_ends(const gnn_timeline *l, int type, int64_t first, int64_t n, gnn_node *ends, gnn_error *err)
{
    int64_t first_node = l->first_of_type[type], n_nodes = l->first_of_type[type + 1] - first_node;
    for (int64_t i = 0; i < n; i++) {
        if (ends[i] >= n_nodes)
            return gnn_fail(err, GNN_ECORRUPT,
                            "%s: the store is damaged: event %" PRId64 " joins node %" PRIu32 " of %" PRId64, l->path,
                            first + i, ends[i], n_nodes);
        ends[i] += (gnn_node)first_node;
    }
    return GNN_OK;
}

/* Touches the lines from row `first` on, so that a reader who goes in order waits once for many batches. */
static gnn_status read_ahead(const gnn_timeline *l, gnn_reader *r, int slot, int64_t first, gnn_error *err)
{
    int64_t rows[PIECE_ROWS], unused[PIECE_ROWS], n = 0;
    int64_t n_ahead = (int64_t)(l->cache_bytes[slot] / AHEAD_SHARE / gnn_array_row_bytes(l->arrays[slot]));
    for (int64_t row = first; row < gnn_min(first + n_ahead, l->n_events) && n < PIECE_ROWS; row += AHEAD_STRIDE)
        rows[n++] = row;
    return n ? gnn_cache_gather(l->caches[slot], r, rows, n, unused, NULL, err) : GNN_OK;
}

static gnn_status read_column(const gnn_timeline *l, gnn_reader *r, int slot, int64_t first, int64_t n, void *out,
                              gnn_error *err)
{
    assert(l->caches[slot]);
    int64_t rows[PIECE_ROWS], n_misses = 0;
    size_t row_bytes = gnn_array_row_bytes(l->arrays[slot]);
    gnn_status rc = GNN_OK;
    for (int64_t done = 0; done < n && !rc; done += PIECE_ROWS) {
        int64_t n_piece = gnn_min(PIECE_ROWS, n - done);
        for (int64_t i = 0; i < n_piece; i++) rows[i] = first + done + i;
        rc =
            gnn_cache_gather(l->caches[slot], r, rows, n_piece, (char *)out + (size_t)done * row_bytes, &n_misses, err);
    }
    return rc || !n_misses ? rc : read_ahead(l, r, slot, first + n, err);
}

gnn_status gnn_timeline_events(const gnn_timeline *l, gnn_reader *r, int64_t first, int64_t n, gnn_node *src,
                               gnn_node *dst, int64_t *times, gnn_error *err)
{
    gnn_status rc = check_range(l, first, n, err);
    if (!rc && src) rc = read_column(l, r, GNN_TIMELINE_EVENT_SRC, first, n, src, err);
    if (!rc && src) rc = number_ends(l, l->src_type, first, n, src, err);
    if (!rc && dst) rc = read_column(l, r, GNN_TIMELINE_EVENT_DST, first, n, dst, err);
    if (!rc && dst) rc = number_ends(l, l->dst_type, first, n, dst, err);
    if (!rc && times) rc = read_column(l, r, GNN_TIMELINE_EVENT_TIMES, first, n, times, err);
    return rc;
}

/* A run of a scan, whose ends are loaded and whose times are passing. */
typedef struct run {
    int64_t first;
    gnn_node *src, *dst;
    gnn_events_fn *visit;
    void *context;
} run;

static gnn_status visit_times(void *context, int64_t first, int64_t n, const void *times, gnn_error *err)
{
    const run *u = context;
    return u->visit(u->context, first, n, u->src + (first - u->first), u->dst + (first - u->first), times, err);
}

static gnn_status scan_run(const gnn_timeline *l, gnn_reader *r, run *u, int64_t n, gnn_error *err)
{
    gnn_status rc = gnn_array_load(r, l->arrays[GNN_TIMELINE_EVENT_SRC], u->first, n, u->src, err);
    if (!rc) rc = number_ends(l, l->src_type, u->first, n, u->src, err);
    if (!rc) rc = gnn_array_load(r, l->arrays[GNN_TIMELINE_EVENT_DST], u->first, n, u->dst, err);
    if (!rc) rc = number_ends(l, l->dst_type, u->first, n, u->dst, err);
    return rc ? rc : gnn_array_scan(r, l->arrays[GNN_TIMELINE_EVENT_TIMES], u->first, n, visit_times, u, err);
}

gnn_status gnn_timeline_scan(const gnn_timeline *l, gnn_reader *r, int64_t first, int64_t n, gnn_events_fn *visit,
                             void *context, gnn_error *err)
{
    gnn_status rc = check_range(l, first, n, err);
    if (rc || !n) return rc;
    gnn_buffer ends = {0};
    int64_t room = gnn_min(n, RUN_EVENTS);
    rc = gnn_buffer_alloc(&ends, (size_t)room, 2 * sizeof(gnn_node), err);
    for (int64_t at = first, n_run; at < first + n && !rc; at += n_run) {
        n_run = gnn_min(RUN_EVENTS - at % RUN_EVENTS, first + n - at);
        rc = scan_run(l, r, &(run){at, ends.data, (gnn_node *)ends.data + room, visit, context}, n_run, err);
    }
    gnn_buffer_free(&ends);
    return rc;
}

/* Spreads n stored rows at the start of `out` to rows of `width` floats. Going backwards, it overwrites only what it
 * has read. */
static void widen(const gnn_array_spec *stored, int64_t n, int64_t width, float *out)
{
    const int64_t n_values = stored->width;
    if (stored->dtype == GNN_F32 && n_values == width) return;
    for (int64_t i = n - 1; i >= 0; i--) {
        float *row = out + i * width;
        memset(row + n_values, 0, (size_t)(width - n_values) * sizeof *row);
        if (stored->dtype == GNN_F32) {
            memmove(row, out + i * n_values, (size_t)n_values * sizeof *row);
            continue;
        }
        for (int64_t j = n_values - 1; j >= 0; j--) {
            uint16_t half;
            memcpy(&half, (const char *)out + (size_t)(i * n_values + j) * sizeof half, sizeof half);
            row[j] = stored->dtype == GNN_F16 ? gnn_f16_to_float(half) : gnn_bf16_to_float(half);
        }
    }
}

static gnn_status read_features(const gnn_timeline *l, gnn_reader *r, int slot, const int64_t *rows, int64_t n,
                                int64_t width, float *out, int64_t *n_misses, gnn_error *err)
{
    if (!n || !width) return GNN_OK;
    if (!l->arrays[slot]) {
        memset(out, 0, (size_t)(n * width) * sizeof *out);
        return GNN_OK;
    }
    assert(l->caches[slot]);
    gnn_status rc = gnn_cache_gather(l->caches[slot], r, rows, n, out, n_misses, err);
    if (!rc) widen(gnn_array_describe(l->arrays[slot]), n, width, out);
    return rc;
}

gnn_status gnn_timeline_event_features(const gnn_timeline *l, gnn_reader *r, const int64_t *events, int64_t n,
                                       float *out, int64_t *n_misses, gnn_error *err)
{
    return read_features(l, r, GNN_TIMELINE_EVENT_FEATURES, events, n, l->n_event_features, out, n_misses, err);
}

/* Moves each row i to places[i], and uses up that list. */
static void permute(float *rows, int64_t width, int32_t *places, int32_t n)
{
    for (int32_t i = 0; i < n; i++)
        while (places[i] != i) {
            int32_t other = places[i];
            for (int64_t j = 0; j < width; j++) {
                float value = rows[i * width + j];
                rows[i * width + j] = rows[other * width + j];
                rows[other * width + j] = value;
            }
            places[i] = places[other];
            places[other] = other;
        }
}

/* Reads the nodes type by type, then restores their order. */
static gnn_status read_node_piece(const gnn_timeline *l, gnn_reader *r, const gnn_node *nodes, int32_t n, float *out,
                                  int64_t *n_misses, gnn_error *err)
{
    int64_t rows[PIECE_ROWS], width = l->n_node_features;
    int32_t places[PIECE_ROWS] = {0}, n_listed = 0;
    for (int32_t i = 0; i < n; i++)
        if (nodes[i] >= l->n_nodes) return gnn_timeline_fail_node(l, nodes[i], err);
    for (int type = 0; type < l->n_types; type++) {
        int32_t first = n_listed;
        for (int32_t i = 0; i < n; i++) {
            if (gnn_timeline_type(l, nodes[i]) != type) continue;
            rows[n_listed] = nodes[i] - l->first_of_type[type];
            places[n_listed++] = i;
        }
        gnn_status rc = read_features(l, r, GNN_TIMELINE_NODE_FEATURES + type, rows + first, n_listed - first, width,
                                      out + first * width, n_misses, err);
        if (rc) return rc;
    }
    permute(out, width, places, n_listed);
    return GNN_OK;
}

gnn_status gnn_timeline_node_features(const gnn_timeline *l, gnn_reader *r, const gnn_node *nodes, int64_t n,
                                      float *out, int64_t *n_misses, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t done = 0; done < n && l->n_node_features && !rc; done += PIECE_ROWS)
        rc = read_node_piece(l, r, nodes + done, (int32_t)gnn_min(PIECE_ROWS, n - done),
                             out + done * l->n_node_features, n_misses, err);
    return rc;
}

gnn_status gnn_timeline_fail_node(const gnn_timeline *l, gnn_node node, gnn_error *err)
{
    return gnn_fail(err, GNN_ERANGE, "%s: has %" PRId64 " nodes, and no node %" PRIu32, l->path, l->n_nodes, node);
}
