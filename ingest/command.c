/* The options of ingest, and its entry in the library. */
#include "base/command.h"
#include "ingest/clicks.h"
#include "ingest/layout_list.h"

#define AT(field) offsetof(gnn_ingest_options, field)

static const gnn_option table[] = {
    {"undirected", GNN_OPT_FLAG, AT(build.undirected), "", "add each edge's reverse, and merge duplicates", 0, 0},
    {"bipartite", GNN_OPT_FLAG, AT(bipartite), "", "sources and destinations are two types of node", 0, 0},
    {"dry-run", GNN_OPT_FLAG, AT(dry_run), "", "show how the files are understood, and write nothing", 0, 0},
    {"format", GNN_OPT_CHOICE, AT(format), GNN_LAYOUT_NAMES, "the source's layout (auto)", 0, 0},
    {"igb-classes", GNN_OPT_CHOICE, AT(igb_classes), "auto|19|2983", "which of IGB's two sets of labels (auto)", 0, 0},
    {"features", GNN_OPT_TEXT, AT(files[GNN_ROLE_FEATURES]), "FILE", "a row of numbers for each node", 0, 0},
    {"labels", GNN_OPT_TEXT, AT(files[GNN_ROLE_LABELS]), "FILE",
     "each node's class or targets; empty, NaN or -1 for none", 0, 0},
    {"timed-labels", GNN_OPT_TEXT, AT(timed_labels), "FILE", "classes that change: node,time,label and perhaps split",
     0, 0},
    {"communities", GNN_OPT_TEXT, AT(communities), "FILE", "SNAP's; a node's class is the largest that lists it", 0, 0},
    {"top-communities", GNN_OPT_INT, AT(top_communities), "K", "keep only the K largest", 1, GNN_MAX_CLASSES},
    {"train", GNN_OPT_TEXT, AT(files[GNN_ROLE_TRAIN]), "FILE", "the training nodes: ids, or a mask", 0, 0},
    {"valid", GNN_OPT_TEXT, AT(files[GNN_ROLE_VALID]), "FILE", "the validation nodes", 0, 0},
    {"test", GNN_OPT_TEXT, AT(files[GNN_ROLE_TEST]), "FILE", "the test nodes", 0, 0},
    {"split-file", GNN_OPT_TEXT, AT(files[GNN_ROLE_SPLITS]), "FILE", "train, valid or test for each node", 0, 0},
    {"split", GNN_OPT_TEXT, AT(split), "NAME|0.6,0.2,0.2", "one of the folder's splits, or shares of a random one", 0,
     0},
    {"edge-features", GNN_OPT_TEXT, AT(edge_features), "FILE", "a row of numbers for each edge", 0, 0},
    {"holdout", GNN_OPT_TEXT, AT(holdout), "0.85,0.05,0.10", "split the edges for link prediction, by --seed", 0, 0},
    {"holdout-relation", GNN_OPT_TEXT, AT(holdout_relation), "NAME", "the relation that held-out edges are of", 0, 0},
    {"valid-edges", GNN_OPT_TEXT, AT(held_edges[0]), "FILE", "edges held out for validation", 0, 0},
    {"test-edges", GNN_OPT_TEXT, AT(held_edges[1]), "FILE", "edges held out for testing", 0, 0},
    {"valid-negatives", GNN_OPT_TEXT, AT(held_negatives[0]), "FILE", "pairs to rank the validation edges against", 0,
     0},
    {"test-negatives", GNN_OPT_TEXT, AT(held_negatives[1]), "FILE", "and the test edges", 0, 0},
    {"columns", GNN_OPT_TEXT, AT(edge_columns), "COLUMNS", "of the edges: src,dst,time or src=NAME,dst=3,weight=4", 0,
     0},
    {"feature-columns", GNN_OPT_TEXT, AT(feature_columns), "COLUMNS", "id,feature...,label or id=NAME,feature=2..9", 0,
     0},
    {"label-columns", GNN_OPT_TEXT, AT(label_columns), "COLUMNS", "id,_,label or id=NAME,label=NAME,NAME", 0, 0},
    {"split-columns", GNN_OPT_TEXT, AT(split_columns), "COLUMNS", "id,split or id=NAME,split=NAME", 0, 0},
    {"label-kind", GNN_OPT_CHOICE, AT(label_kind), "auto|classes|multilabel|regression", "what the labels are (auto)",
     0, 0},
    {"ids", GNN_OPT_CHOICE, AT(ids), "auto|integer|text", "what the nodes' ids are (auto)", 0, 0},
    {"header", GNN_OPT_TEXT, AT(header), "edges,labels,...|all", "the files that start with a header", 0, 0},
    {"no-header", GNN_OPT_TEXT, AT(no_header), "edges,labels,...|all", "the files that do not", 0, 0},
    {"separator", GNN_OPT_CHOICE, AT(separator), "auto|comma|tab|semicolon|bar|space", "of all text files (auto)", 0,
     0},
    {"comments", GNN_OPT_CHOICE, AT(comments), "auto|yes|no", "whether # and % start comments (auto)", 0, 0},
    {"fill-features", GNN_OPT_CHOICE, AT(build.fill), "mean|none",
     "give types without features their neighbours' mean (mean)", 0, 0},
    {"random-features", GNN_OPT_INT, AT(random_dim), "DIM", "make up features, for benchmarking", 1, GNN_BATCH_CELLS},
    {"random-labels", GNN_OPT_INT, AT(random_classes), "CLASSES", "make up labels, for benchmarking", 2,
     GNN_MAX_CLASSES},
    {"label", GNN_OPT_TEXT, AT(clicks.label), "NAME", "clicks: the column of 0 or 1", 0, 0},
    {"numeric", GNN_OPT_TEXT, AT(clicks.numeric), "A,B,C..F", "clicks: the columns of numbers", 0, 0},
    {"categorical", GNN_OPT_TEXT, AT(clicks.categorical), "A,B,C..F", "clicks: the columns of categories", 0, 0},
    {"id", GNN_OPT_TEXT, AT(clicks.id), "NAME", "clicks: the column that names a row (its number from 0)", 0, 0},
    {"scaling", GNN_OPT_CHOICE, AT(clicks.scaling), "auto|standard|log|none", "clicks: of the numbers (auto)", 0, 0},
    {"min-count", GNN_OPT_INT, AT(clicks.min_count), "N", "clicks: values rarer in training are unknown (1)", 1,
     GNN_MAX_NODES},
    {"like", GNN_OPT_TEXT, AT(clicks.like), "STORE", "clicks: use this store's columns, scaling and categories", 0, 0},
    GNN_BUILD_OPTIONS(gnn_ingest_options),
    {0},
};

static gnn_status refuse_graph_flags(const char *source, const gnn_ingest_options *options, gnn_error *err)
{
    static const char *const for_clicks = "label|numeric|categorical|id|scaling|min-count|like|format|split|separator|"
                                          "comments|dry-run|seed|dtype|memory|threads|force";
    json_t *given = gnn_options_json(table, options);
    gnn_status rc = given ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (void *at = json_object_iter(given); at && !rc; at = json_object_iter_next(given, at))
        if (!gnn_is_one_of(json_object_iter_key(at), for_clicks))
            rc = gnn_fail(err, GNN_EUSAGE, "--%s is for graphs, but %s is read as rows of clicks",
                          json_object_iter_key(at), source);
    json_decref(given);
    return rc;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    gnn_status rc =
        gnn_source_has_clicks(operands[0], options) ? refuse_graph_flags(operands[0], options, err) : GNN_OK;
    return rc ? rc : gnn_ingest(operands[0], operands[1], options, observer, summary, err);
}

gnn_status gnn_invoke_ingest(const gnn_invocation *call, gnn_error *err)
{
    static const gnn_command command = {
        .operands = "SOURCE STORE",
        .about =
            "Builds the store STORE from SOURCE, which is one of:\n"
            "  a data set in a known layout, as it unpacks; --format lists them\n"
            "  a folder of .npy files, a .npz or a .pt, with usual names such as edge_index, x, y and train_mask\n"
            "  a schema .yml, which lists the files of each node type and relation\n"
            "  a FILE of edges, whose ids may be any integers or texts, unless a table without ids makes row i node i\n"
            "  rows of clicks: Criteo's text or .npy files, or any table with --label, --numeric and --categorical\n"
            "A FILE replaces the source's own. It is text (plain, .gz or .zst) or an array: x.npy, x.npz:KEY,\n"
            "x.pt, x.pt:KEY or, with no header, x.bin:float32x128. An index, as in x.npy[:,0], picks a part.\n"
            "It may be shards, as a quoted pattern or a folder of part files, or text from a pipe, with - for stdin.",
        .table = table,
        .run = run,
    };
    return gnn_command_run(&command, &(gnn_ingest_options){0}, call, err);
}
