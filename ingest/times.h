/* Times, read exactly: integers, decimals, and ISO 8601 dates and times, which become seconds since 1970 in UTC. */
#ifndef GNN_INGEST_TIMES_H
#define GNN_INGEST_TIMES_H

#include "ingest/stream.h"

/* units / 10^digits, with as few digits as will do. */
typedef struct gnn_time {
    int64_t units;
    int digits;
    bool is_date;
} gnn_time;

/* Returns NULL, or what is wrong with the text. */
const char *gnn_time_parse(const char *text, gnn_time *out);
/* Reads a text, integer or double cell, from a row of the stream's latest read. A double stands for the shortest
 * decimal that rounds to it. */
gnn_status gnn_time_read(const gnn_stream *s, int64_t row, gnn_cell_type type, const void *cell, gnn_time *out,
                         gnn_error *err);
/* The time in units of 10^-digits, which are no coarser than its own. False if that overflows. */
bool gnn_time_scale(gnn_time time, int digits, int64_t *out);
bool gnn_time_precedes(gnn_time a, gnn_time b);

#endif
