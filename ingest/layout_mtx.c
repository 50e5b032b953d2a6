/* Matrix Market's coordinate form: a banner, comments, a line of sizes, and then a table with the entry (i, j) as the
 * edge i -> j. To the text reader the banner is a comment, and the sizes are a header. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "ingest/decimal.h"
#include "ingest/layout_list.h"

#define MAGIC "%%MatrixMarket"

enum { BANNER_BYTES = 256 };
enum { ROWS, COLUMNS, ENTRIES, N_SIZES };

static bool recognises(const char *source)
{
    return !gnn_is_folder(source) && gnn_path_matches(source, "*.@(mtx|MTX)?(.gz|.zst)");
}

static gnn_status read_banner(const char *path, bool *weighted, bool *symmetric, gnn_error *err)
{
    static const char *const allowed[] = {MAGIC, "matrix", "coordinate", "real|integer|pattern", "general|symmetric",
                                          ""};
    char line[BANNER_BYTES], *rest;
    gnn_status rc = gnn_first_line(path, line, sizeof line, err);
    for (size_t i = 0; !rc && i < GNN_COUNT_OF(allowed); i++) {
        const char *word = strtok_r(i ? NULL : line, " \t", &rest);
        if (word ? !*allowed[i] || !gnn_is_one_of(word, allowed[i]) : *allowed[i])
            return gnn_fail(err, GNN_EINPUT, "%s: line 1: expected %s in the banner, not '%s'", path,
                            *allowed[i] ? allowed[i] : "no more", gnn_excerpt_text(word ? word : "").text);
        if (word && !strcasecmp(word, "pattern")) *weighted = false;
        if (word && !strcasecmp(word, "symmetric")) *symmetric = true;
    }
    return rc;
}

static gnn_status read_sizes(const char *path, bool symmetric, int64_t sizes[N_SIZES], gnn_error *err)
{
    gnn_stream *s;
    gnn_status rc = gnn_stream_open(
        path, &(gnn_stream_options){.pairs = true, .n_threads = 1, .separator = ' ', .comments = GNN_COMMENTS_YES}, &s,
        err);
    if (rc) return rc;
    bool valid = s->top && s->top->n_fields == N_SIZES;
    const int64_t line = s->top && s->top->line ? s->top->line : 2;
    for (int i = 0; valid && i < N_SIZES; i++) {
        gnn_decimal size = {0};
        valid = !*gnn_decimal_parse(s->top->fields[i], &size) && size.is_integer && size.integer >= 0;
        sizes[i] = size.integer;
    }
    gnn_stream_close(s);
    const char *problem = !valid ? "expected the numbers of rows, columns and entries"
                          : symmetric && sizes[ROWS] != sizes[COLUMNS]           ? "a symmetric matrix must be square"
                          : gnn_max(sizes[ROWS], sizes[COLUMNS]) > GNN_MAX_NODES ? "past the limit of 4294967295 nodes"
                                                                                 : NULL;
    return problem ? gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": %s", path, line, problem) : GNN_OK;
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    bool weighted = true, symmetric = false;
    int64_t sizes[N_SIZES] = {0};
    gnn_status rc = read_banner(source, &weighted, &symmetric, err);
    if (!rc) rc = read_sizes(source, symmetric, sizes, err);
    const bool bipartite = sizes[ROWS] != sizes[COLUMNS] || (d->options->bipartite && !symmetric);
    if (!rc) rc = bipartite ? gnn_describe_bipartite(d, "row", "column", err) : gnn_describe_plain(d, err);
    if (rc) return rc;
    const gnn_path path = gnn_path_of("%s", source);
    for (int i = 0; i <= bipartite; i++) {
        d->types[i]->count = (gnn_count){path, true, sizes[i]};
        d->types[i]->first_id = 1;
    }
    gnn_relation_files *r = d->relations[0];
    gnn_describe_table(&r->edges, source, weighted ? "src,dst,weight" : "src,dst");
    r->count = (gnn_count){path, true, sizes[ENTRIES]};
    r->undirected = symmetric;
    if (symmetric) gnn_note(d->observer, "%s is symmetric, so each edge's reverse is added", source);
    return GNN_OK;
}

const gnn_layout gnn_layout_mtx = {recognises, find_graph, gnn_no_named_splits};
