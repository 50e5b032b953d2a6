/* An edge with values, as it waits in a spill between being read and being written. */
#ifndef GNN_INGEST_EVENTS_H
#define GNN_INGEST_EVENTS_H

#include "ingest/build.h"

typedef struct gnn_edge_event {
    uint64_t key;      /* the time, with its sign bit flipped so that keys sort as times do */
    gnn_node src, dst; /* ids */
    float weight;
    int32_t label;
    int64_t split; /* as in gnn_tag */
} gnn_edge_event;

static inline uint64_t gnn_time_key(int64_t time)
{
    return (uint64_t)time ^ (uint64_t)1 << 63;
}

static inline int64_t gnn_event_time(const gnn_edge_event *e)
{
    return (int64_t)(e->key ^ (uint64_t)1 << 63);
}

/* A sampler of events looks only backwards in time. Without times, nothing would hide an edge that is held out. */
static inline bool gnn_event_is_stored(const gnn_relation_build *r, const gnn_edge_event *e)
{
    return e->split <= GNN_ROLE_TRAIN || r->data->values[GNN_EDGE_TIME].stream;
}

/* These set the key, in units of 10^-digits, or the split from a cell in a row of the stream's latest read. */
gnn_status gnn_event_take_time(gnn_edge_event *e, const gnn_stream *s, int64_t row, gnn_cell_type type,
                               const void *cell, int digits, gnn_error *err);
gnn_status gnn_event_take_split(gnn_edge_event *e, const gnn_stream *s, int64_t row, gnn_cell_type type,
                                const void *cell, gnn_error *err);

#endif
