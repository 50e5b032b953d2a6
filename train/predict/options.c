#include <string.h>

#include "base/parallel.h"
#include "train/predict/saved.h"

#define AT(field) offsetof(gnn_predict_options, field)

const gnn_option gnn_predict_option_table[] = {
    {"out", GNN_OPT_TEXT, AT(out), "F.csv|F.npy", "the result (required); F.npy comes with F.ids.csv", 0, 0},
    {"force", GNN_OPT_FLAG, AT(force), "", "replace those files", 0, 0},
    {"store", GNN_OPT_TEXT, AT(store), "STORE", "any store with the same features (default: the run's)", 0, 0},
    {"last", GNN_OPT_FLAG, AT(last), "", "use the latest checkpoint's weights, not the best", 0, 0},
    {"nodes", GNN_OPT_TEXT, AT(nodes), "FILE", "the ids to predict, as text or .npy; rows follow their order", 0, 0},
    {"pairs", GNN_OPT_TEXT, AT(pairs), "FILE", "the rows (src, dst, and if temporal a time) to score", 0, 0},
    {"rows", GNN_OPT_TEXT, AT(rows), "FILE", "clicks: new examples to score, in the form that was ingested", 0, 0},
    {"time", GNN_OPT_TEXT, AT(time), "T", "temporal: of rows that have none (default: after the last event)", 0, 0},
    {"type", GNN_OPT_TEXT, AT(type), "NAME", "of the nodes (default: the labelled, or the sources)", 0, 0},
    {"columns", GNN_OPT_TEXT, AT(columns), "LIST", "the file's columns, as in src,dst,_,time or id=2,time=ts", 0, 0},
    {"header", GNN_OPT_CHOICE, AT(header), "auto|yes|no", "whether the file of nodes or pairs has a header", 0, 0},
    {"split", GNN_OPT_CHOICE, AT(split), "all|train|valid|test", "without --nodes: by ascending id (default all)", 0,
     0},
    {"embeddings", GNN_OPT_FLAG, AT(embeddings), "", "write the last hidden layer's output, or a link run's embedding",
     0, 0},
    {"table", GNN_OPT_FLAG, AT(table), "", "write the rows that the run learned as its nodes' inputs", 0, 0},
    {"logits", GNN_OPT_FLAG, AT(logits), "", "write the model's raw outputs", 0, 0},
    {"top", GNN_OPT_TEXT, AT(top), "K|all",
     "labels in a CSV row (default: all, or the best 5 of over 256); links: destinations for each source", 0, 0},
    {"new-only", GNN_OPT_FLAG, AT(new_only), "", "links, with --top: leave out the store's edges", 0, 0},
    {"mode", GNN_OPT_CHOICE, AT(mode), "sampled|exact", "as in validation, or over all neighbours", 0, 0},
    {"exact", GNN_OPT_FLAG, AT(exact), "", "the same as --mode exact", 0, 0},
    {"fanout", GNN_OPT_TEXT, AT(fanout), "20,20,20", "sampled: neighbours a layer (default: as in validation)", 0, 0},
    {"batch-size", GNN_OPT_INT, AT(batch_size), "N", "sampled: nodes a step; temporal: events (default: the run's)", 1,
     1 << 30},
    {"devices", GNN_OPT_TEXT, AT(machine.devices), "auto|cpu|cuda:N,...", "auto takes every GPU, or else the CPU", 0,
     0},
    {"sampler", GNN_OPT_CHOICE, AT(machine.sampler), "auto|cpu|gpu|pinned", "sampled: as for gnn-train", 0, 0},
    {"precision", GNN_OPT_CHOICE, AT(machine.precision), "fp32|tf32|bf16", "of matrix products on GPUs (default fp32)",
     0, 0},
    {"threads", GNN_OPT_INT, AT(machine.threads), "N", "default: every CPU", 1, GNN_MAX_THREADS},
    {"memory", GNN_OPT_SIZE, AT(machine.memory), "SIZE", "all host memory (default: what is available)", 0, 0},
    {"host-cache", GNN_OPT_CACHE, AT(machine.host_cache), "SIZE|N%", "sampled: features kept in RAM", 0, 0},
    {"gpu-cache", GNN_OPT_CACHE, AT(machine.gpu_cache), "SIZE|N%", "sampled: features kept on each GPU", 0, 0},
    {"scratch", GNN_OPT_TEXT, AT(machine.scratch), "FOLDER", "for rows that memory cannot hold (default: --out's)", 0,
     0},
    {"io", GNN_OPT_CHOICE, AT(machine.io), "auto|uring|pread|mmap", "how the store is read", 0, 0},
    {0},
};

static const char *first_for_sampling(const gnn_predict_options *o)
{
    return o->fanout                   ? "fanout"
           : o->batch_size             ? "batch-size"
           : o->machine.sampler        ? "sampler"
           : o->machine.host_cache.set ? "host-cache"
           : o->machine.gpu_cache.set  ? "gpu-cache"
                                       : NULL;
}

static const char *first_for_model(const gnn_predict_options *o)
{
    return o->embeddings ? "embeddings"
           : o->logits   ? "logits"
           : o->pairs    ? "pairs"
           : o->top      ? "top"
           : o->new_only ? "new-only"
           : o->time     ? "time"
           : o->exact    ? "exact"
           : o->mode     ? "mode"
                         : first_for_sampling(o);
}

gnn_status gnn_predict_check_options(const gnn_predict_options *o, gnn_error *err)
{
    if (!o->out) return gnn_fail(err, GNN_EUSAGE, "--out is required: it names a .csv or .npy file for the result");
    if (o->nodes && o->split) return gnn_fail(err, GNN_EUSAGE, "--nodes and --split both choose the nodes; give one");
    if (o->table && first_for_model(o))
        return gnn_fail(err, GNN_EUSAGE, "--table writes learned rows and runs no model, so --%s does not apply",
                        first_for_model(o));
    if (o->pairs && (o->nodes || o->embeddings || o->type))
        return gnn_fail(err, GNN_EUSAGE, "--pairs scores pairs, and --%s is about single nodes; give one",
                        o->nodes  ? "nodes"
                        : o->type ? "type"
                                  : "embeddings");
    if ((o->header || o->columns) && !o->nodes && !o->pairs)
        return gnn_fail(err, GNN_EUSAGE, "--%s describes the file of --nodes or --pairs",
                        o->header ? "header" : "columns");
    if (o->embeddings && o->logits)
        return gnn_fail(err, GNN_EUSAGE, "--embeddings and --logits both choose the columns; give one");
    if (o->machine.scratch && !strcmp(o->machine.scratch, "none"))
        return gnn_fail(err, GNN_EUSAGE, "--scratch: results that memory cannot hold need a folder, not none");
    if (gnn_predict_is_exact(o) && first_for_sampling(o))
        return gnn_fail(err, GNN_EUSAGE, "--%s applies only to --mode sampled", first_for_sampling(o));
    return GNN_OK;
}

static const char *find_static_option(const gnn_saved *s, const gnn_predict_options *o)
{
    if (o->split) return "--split: a temporal run's splits are of events; list the rows with --pairs or --nodes";
    if (o->exact || o->mode) return "--mode exact: a node's past has no limit, so a temporal model always samples it";
    if (o->fanout) return "--fanout: a temporal model samples as its run did";
    if (o->machine.sampler) return "--sampler: temporal models sample on the CPU";
    if (o->machine.gpu_cache.set) return "--gpu-cache: temporal models keep no rows on GPUs";
    if (s->scores_pairs && o->top) return "--top: the run scores pairs, and has no labels to rank";
    return NULL;
}

static gnn_status check_link_options(const gnn_saved *s, const gnn_predict_options *o, gnn_error *err)
{
    if ((o->pairs != NULL) + (o->top != NULL) + o->embeddings != 1)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s predicts links: give one of --pairs to score, --top for the best destinations, or "
                        "--embeddings for nodes",
                        s->file.path);
    if (!o->embeddings && (o->split || o->type))
        return gnn_fail(err, GNN_EUSAGE, "--%s applies to a link run only with --embeddings",
                        o->split ? "split" : "type");
    if (o->type && strcmp(o->type, s->end_types[0]) != 0 && strcmp(o->type, s->end_types[1]) != 0)
        return gnn_fail(err, GNN_EUSAGE, "--type: %s embeds the ends of links from '%s' to '%s', and not '%s'",
                        s->file.path, s->end_types[0], s->end_types[1], o->type);
    return o->time ? gnn_fail(err, GNN_EUSAGE, "--time applies only to temporal runs") : GNN_OK;
}

static gnn_status check_click_options(const gnn_predict_options *o, gnn_error *err)
{
    static const char others[] =
        " pairs time type columns embeddings table top new-only mode exact fanout sampler gpu-cache ";
    if (o->rows && (o->nodes || o->split))
        return gnn_fail(err, GNN_EUSAGE, "--rows and --%s both choose the examples; give one",
                        o->nodes ? "nodes" : "split");
    return gnn_refuse_among(gnn_predict_option_table, o, others, GNN_WIDE_DEEP, err);
}

gnn_status gnn_saved_check_options(const gnn_saved *s, const gnn_predict_options *o, gnn_error *err)
{
    if (s->scores_clicks) return check_click_options(o, err);
    if (o->rows)
        return gnn_fail(err, GNN_EUSAGE,
                        "--rows applies only to runs of --model " GNN_WIDE_DEEP "; try --nodes or --store");
    if (o->table && !gnn_saved_tables(s))
        return gnn_fail(err, GNN_EUSAGE,
                        "--table: %s learned no rows for its nodes; --embeddings writes what its model computes",
                        s->file.path);
    if (o->table && !s->is_temporal) return GNN_OK;
    if (o->new_only && (!o->top || !gnn_saved_is_static_links(s)))
        return gnn_fail(err, GNN_EUSAGE, "--new-only applies only to --top, with a static run that predicts links");
    if (gnn_saved_is_static_links(s)) return check_link_options(s, o, err);
    const char *conflict = s->is_temporal ? find_static_option(s, o) : NULL;
    if (conflict) return gnn_fail(err, GNN_EUSAGE, "%s", conflict);
    if (o->pairs && !s->scores_pairs)
        return gnn_fail(err, GNN_EUSAGE, "--pairs: %s predicts the labels of nodes, not links", s->file.path);
    if (s->scores_pairs && !o->pairs && !o->embeddings && !o->table)
        return gnn_fail(err, GNN_EUSAGE, "%s predicts links: give --pairs to score, or --embeddings for nodes",
                        s->file.path);
    const char *timed = o->time ? "time" : o->columns ? "columns" : NULL;
    if (s->is_temporal || !timed) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--%s applies only to temporal runs, and %s is of a static model", timed,
                    s->file.path);
}
