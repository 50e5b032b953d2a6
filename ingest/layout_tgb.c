/* The Temporal Graph Benchmark's edge lists. Their headers vary, so the set's name gives the columns, by position. */
#include <fnmatch.h>

#include "ingest/layout_list.h"

#define PATTERN "t@(gbl|gbn|kgl|hgl)-*_edgelist?(_v[0-9]).csv?(.gz|.zst)"

static const struct {
    const char *names, *columns;
    bool bipartite;
    const char *left_out;
} sets[] = {
    {"tgbl-@(wiki|subreddit|lastfm|uci|enron)_*", GNN_JODIE_COLUMNS, true, NULL},
    {"tgbl-@(review|coin)_*", "time,src,dst,weight", false, NULL},
    {"tgbl-comment_*", "time,src,dst,feature,feature", false, NULL},
    {"tgbl-flight_*", "time,src,dst,_,_", false, "the call signs, aircraft types and airports' data"},
    {"tgbn-@(trade|genre)_*", "time,src,dst,weight", false, "the nodes' labels over time"},
    {"tkgl-*", "time,src,dst,label", false, "the inverse relations that TGB's loader adds"},
    {"thgl-*", "time,src,dst,label", false, "the nodes' types"},
};

static bool recognises(const char *source)
{
    return gnn_path_matches(source, PATTERN);
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_path path;
    gnn_status rc = gnn_path_match(&path, source, PATTERN, err);
    if (rc) return rc;
    size_t i = 0;
    while (i < GNN_COUNT_OF(sets) && fnmatch(sets[i].names, gnn_path_base(path.text), FNM_EXTMATCH)) i++;
    const bool known = i < GNN_COUNT_OF(sets);
    if (!known && !d->options->edge_columns)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s: not a TGB set whose columns are known; give them, as in --columns time,src,dst,weight",
                        path.text);
    const bool bipartite = d->options->bipartite || (known && sets[i].bipartite);
    rc = bipartite ? gnn_describe_bipartite(d, "user", "item", err) : gnn_describe_plain(d, err);
    if (rc) return rc;
    for (int type = 0; type < d->n_types; type++) d->types[type]->any_ids = true;
    gnn_describe_table(&d->relations[0]->edges, path.text, known ? sets[i].columns : "");
    if (known && sets[i].left_out) gnn_note(d->observer, "%s: %s are left out", path.text, sets[i].left_out);
    return GNN_OK;
}

const gnn_layout gnn_layout_tgb = {recognises, find_graph, gnn_no_named_splits};
