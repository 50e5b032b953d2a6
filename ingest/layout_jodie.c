/* JODIE's tables of events. The header has five names, however many features follow. */
#include <string.h>
#include <sys/stat.h>

#include "ingest/layout_list.h"

#define HEADER "user_id,item_id,timestamp,state_label"

static bool recognises(const char *source)
{
    char line[sizeof HEADER + 3];
    struct stat info;
    return !stat(source, &info) && S_ISREG(info.st_mode) && !gnn_layout_tgb.recognises(source) &&
           gnn_peek_line(source, line, sizeof line) && !strncmp(line, HEADER, strlen(HEADER));
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    if (!d->options->bipartite && !d->options->edge_columns)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s does not say whether user 0 and item 0 are one node; add --bipartite if they are two, as "
                        "in JODIE's own data sets, or else --columns " GNN_JODIE_COLUMNS,
                        source);
    gnn_status rc = d->options->bipartite ? gnn_describe_bipartite(d, "user", "item", err) : gnn_describe_plain(d, err);
    for (int i = 0; i < d->n_types; i++) d->types[i]->any_ids = true;
    if (!rc) gnn_describe_table(&d->relations[0]->edges, source, GNN_JODIE_COLUMNS);
    return rc;
}

const gnn_layout gnn_layout_jodie = {recognises, find_graph, gnn_no_named_splits};
