/* DyGLib's processed data: events in ml_NAME.csv, whose nodes and edges count from 1, and features with a row 0 of
 * padding. */
#include <inttypes.h>
#include <string.h>

#include "ingest/layout_list.h"
#include "ingest/row_reader.h"

#define PATTERN "ml_*.csv"
#define HEADER ",u,i,ts,label,idx"

enum { N_COLUMNS = 6 };

/* Other files start with ml_ too, such as MovieLens'. */
static bool recognises(const char *source)
{
    char line[sizeof HEADER + 4];
    gnn_path path;
    gnn_error ignored;
    if (!gnn_path_matches(source, PATTERN)) return false;
    return gnn_path_match(&path, source, PATTERN, &ignored) ||
           (gnn_peek_line(path.text, line, sizeof line) && !strcmp(line, HEADER));
}

/* An event's features are in row idx, and are read in order. */
static gnn_status check_order(const char *path, gnn_error *err)
{
    gnn_row_reader c;
    const int64_t *idx;
    gnn_status rc = gnn_row_reader_open(&c, path, (gnn_row_shape){N_COLUMNS, N_COLUMNS - 1, true}, err);
    for (int64_t n = 1; !rc && !(rc = gnn_row_reader_next(&c, &idx, err)) && idx; n++)
        if (*idx != n)
            rc = gnn_fail_row(err, c.stream, c.at,
                              "idx is %" PRId64 ", but must count the events from 1 to match their features", *idx);
    gnn_row_reader_close(&c);
    return rc;
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_path path;
    gnn_status rc = gnn_path_match(&path, source, PATTERN, err);
    if (!rc) rc = gnn_describe_plain(d, err);
    if (rc) return rc;
    gnn_file *of_nodes = &d->types[0]->of[GNN_ROLE_FEATURES], *of_edges = &d->relations[0]->features;
    const int stem = (int)(strlen(path.text) - strlen(".csv"));
    d->types[0]->first_id = 1;
    gnn_describe_table(&d->relations[0]->edges, path.text, "_,src,dst,time,label,_");
    of_nodes->skip_rows = gnn_path_find(&of_nodes->path, "%.*s_node.npy", stem, path.text);
    of_edges->skip_rows = gnn_path_find(&of_edges->path, "%.*s.npy", stem, path.text);
    return of_edges->skip_rows ? check_order(path.text, err) : GNN_OK;
}

const gnn_layout gnn_layout_dyglib = {recognises, find_graph, gnn_no_named_splits};
