/* A roster is the rows that the user asks for, in the user's order: nodes or pairs of nodes, with or without times. */
#ifndef GNN_TRAIN_PREDICT_ROSTER_H
#define GNN_TRAIN_PREDICT_ROSTER_H

#include "store/reader.h"

#define GNN_MAX_ENDS 2

/* In the order of --header. */
typedef enum gnn_id_header { GNN_ID_HEADER_AUTO, GNN_ID_HEADER_YES, GNN_ID_HEADER_NO } gnn_id_header;

/* How the times of rows become the store's. */
typedef struct gnn_roster_clock {
    int digits;           /* of the store's times. A finer one rounds up, which keeps "strictly before" exact. */
    int64_t last_time;    /* of the store's events */
    const char *fallback; /* --time, for rows that have none; without it they are one step after last_time */
} gnn_roster_clock;

typedef struct gnn_roster_request {
    const char *path; /* or NULL for every node of types[0], by ascending id */
    gnn_id_header header;
    const char *columns; /* --columns */
    int n_ends, types[GNN_MAX_ENDS];
    const gnn_roster_clock *clock; /* or NULL if rows have no times */

    const gnn_store *store;
    gnn_reader *reader;
    const char *scratch;
    const gnn_observer *observer;
    /* Unless NULL, is told the roster's size before any id is looked up, and may refuse it. */
    gnn_status (*admit)(void *context, int64_t n_rows, size_t bytes, gnn_error *err);
    void *context;
} gnn_roster_request;

/* Start from the zero value, and free it after a failure too. */
typedef struct gnn_roster {
    int64_t n_rows;
    int n_ends, types[GNN_MAX_ENDS];
    gnn_buffer nodes[GNN_MAX_ENDS]; /* gnn_node by row, each within its type */
    gnn_buffer times;               /* int64_t by row; empty if the file has no times */
    gnn_buffer time_texts;          /* those as written, one after another, each with its NUL */
    int64_t fallback;               /* for a row whose text is empty */
    char *fallback_text;            /* NULL if rows have no times */
} gnn_roster;

/* Fails with GNN_EINPUT at the first id that the store lacks. */
gnn_status gnn_roster_read(gnn_roster *r, const gnn_roster_request *request, gnn_error *err);
void gnn_roster_free(gnn_roster *r);

static inline gnn_node gnn_roster_node(const gnn_roster *r, int end, int64_t row)
{
    return ((const gnn_node *)r->nodes[end].data)[row];
}

static inline int64_t gnn_roster_time(const gnn_roster *r, int64_t row)
{
    return r->times.data ? ((const int64_t *)r->times.data)[row] : r->fallback;
}

/* The text of the next row's time, or NULL if there are no times. *cursor starts at 0. */
const char *gnn_roster_next_time(const gnn_roster *r, size_t *cursor);

#endif
