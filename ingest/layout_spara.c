/* The CSC arrays that Spara distributes: the sources of node v's edges are indices[indptr[v]] up to indices[indptr[v +
 * 1]]. */
#include <inttypes.h>
#include <string.h>

#include "ingest/layout_list.h"
#include "ingest/row_reader.h"

#define PATTERN "indptr?(_*).npy"

enum { INDICES, INDPTR };
enum { N_OFFSETS, END }; /* the state: how many offsets have been read, and the latest */

static bool recognises(const char *source)
{
    return gnn_path_matches(source, PATTERN);
}

static gnn_status next_offset(gnn_pair_stream *p, gnn_error *err)
{
    gnn_row_reader *c = &p->in[INDPTR];
    const int64_t *offset, n_edges = p->base.n_rows;
    gnn_status rc = gnn_row_reader_next(c, &offset, err);
    if (rc) return rc;
    if (!offset) return gnn_fail(err, GNN_EINPUT, "%s: holds no offsets", c->stream->name);
    const bool first = !p->state[N_OFFSETS]++, last = p->state[N_OFFSETS] == c->stream->n_rows;
    if (*offset < (last ? n_edges : p->state[END]) || *offset > (first ? 0 : n_edges))
        return gnn_fail_row(err, c->stream, c->at,
                            "%" PRId64 " is out of place: offsets ascend from 0 to the %" PRId64 " rows of %s", *offset,
                            n_edges, p->base.name);
    p->state[END] = *offset;
    return GNN_OK;
}

static gnn_status next_edge(gnn_pair_stream *p, int64_t index, int64_t pair[2], gnn_error *err)
{
    const int64_t *src;
    gnn_status rc = gnn_row_reader_next(&p->in[INDICES], &src, err);
    while (!rc && index >= p->state[END]) rc = next_offset(p, err);
    if (!rc) pair[0] = *src, pair[1] = p->state[N_OFFSETS] - 2;
    return rc;
}

/* Checks all the offsets at once: reading edges stops short of those of the last isolated nodes. */
static gnn_status open_edges(const gnn_file *file, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    (void)options;
    gnn_status rc = gnn_pair_stream_open(file->path.text, next_edge, out, err);
    gnn_pair_stream *p = (gnn_pair_stream *)*out;
    if (!rc) rc = gnn_row_reader_open(&p->in[INDICES], file->path.text, (gnn_row_shape){.n_columns = 1}, err);
    if (!rc) rc = gnn_row_reader_open(&p->in[INDPTR], file->other.text, (gnn_row_shape){.n_columns = 1}, err);
    if (rc) return rc;
    p->base.n_rows = p->in[INDICES].stream->n_rows;
    while (!rc && p->state[N_OFFSETS] < gnn_max(p->in[INDPTR].stream->n_rows, 1)) rc = next_offset(p, err);
    gnn_stream_rewind(&p->base);
    return rc;
}

static gnn_status find_graph(const char *source, gnn_description *d, gnn_error *err)
{
    gnn_path indptr, other;
    gnn_status rc = gnn_path_match(&indptr, source, PATTERN, err);
    if (!rc && !recognises(indptr.text)) rc = gnn_fail(err, GNN_EINPUT, "%s: is not named like indptr_sym.npy", source);
    if (!rc) rc = gnn_describe_plain(d, err);
    if (rc) return rc;
    const gnn_path folder = gnn_path_parent(indptr.text);
    gnn_type_files *t = d->types[0];
    gnn_file *edges = &d->relations[0]->edges;
    *edges = (gnn_file){.open = open_edges, .other = indptr};
    gnn_path_find(&t->of[GNN_ROLE_FEATURES].path, "%s/feat.npy", folder.text);
    gnn_path_find(&t->of[GNN_ROLE_LABELS].path, "%s/label.npy", folder.text);
    if (gnn_path_find(&other, "%s/edge_weight.npy", folder.text))
        gnn_note(d->observer, "%s is not used: it holds counts for Spara's partitioner", other.text);

    gnn_row_reader offsets;
    rc = gnn_row_reader_open(&offsets, indptr.text, (gnn_row_shape){.n_columns = 1}, err);
    if (!rc) t->count = (gnn_count){indptr, true, gnn_max(offsets.stream->n_rows - 1, 0)};
    gnn_row_reader_close(&offsets);
    return rc ? rc
              : gnn_path_need(&edges->path, folder.text,
                              gnn_path_of("indices%s", gnn_path_base(indptr.text) + strlen("indptr")).text, err);
}

static gnn_status find_splits(const char *source, const char *scheme, gnn_description *d, gnn_error *err)
{
    static const char *const names[GNN_N_SPLITS] = {"train", "valid", "test"};
    const gnn_path folder = gnn_path_parent(d->relations[0]->edges.path.text);
    for (int i = 0; i < GNN_N_SPLITS; i++)
        gnn_path_find(&d->types[0]->of[GNN_ROLE_TRAIN + i].path, "%s/%s_idx.npy", folder.text, names[i]);
    return gnn_no_named_splits(source, scheme, d, err);
}

const gnn_layout gnn_layout_spara = {recognises, find_graph, find_splits};
