/* Stores of events for tests, written without ingest. Link gnn_test_events. */
#ifndef GNN_TESTS_SAMPLER_EVENTS_H
#define GNN_TESTS_SAMPLER_EVENTS_H

#include "sampler/timeline.h"
#include "tests/store/fixture.h"

/* Its ends are numbered as a timeline numbers them. */
typedef struct test_event {
    gnn_node src, dst;
    int64_t time;
} test_event;

typedef struct test_events {
    int64_t n_nodes[2]; /* the second is 0 for one type */
    int src_type;       /* of two */
    bool undirected;
    const test_event *events; /* in order of time */
    int64_t n_events;
    int time_digits;
    const char *splits; /* NULL, or for each event '0', '1', '2' or '-' */
    int32_t event_width, node_widths[2];
    gnn_dtype dtype;     /* of the features: GNN_F32 or GNN_BF16 */
    const char *omitted; /* NULL, or an array to leave out */
    const char *spoilt;  /* NULL, or an array of the relations whose last value gets all its bits set */
    int n_extra_types, n_extra_relations;
} test_events;

typedef struct test_timeline {
    gnn_test_path folder;
    gnn_store *store;
    gnn_reader *reader;
    gnn_timeline timeline;
} test_timeline;

/* Feature `column` of an event or a node. */
float test_feature(int64_t row, int64_t column);

/* Writes and verifies the store, and returns what gnn_timeline_open does. Close `t` either way. */
gnn_status test_timeline_open(test_timeline *t, const test_events *e, gnn_error *err);
/* Places everything anew with a reader of that engine, at this fraction of the way from the least to the whole. */
void test_timeline_place(test_timeline *t, gnn_engine engine, double fraction);
void test_timeline_close(test_timeline *t);

#endif
