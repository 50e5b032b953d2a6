/* Compares what a build will write with the free space. How far duplicates merge and features compress is not known in
 * advance, so there are two figures: a build is refused by the least it can need, and warned by what it usually does.
 */
#include <sys/statvfs.h>

#include "ingest/build.h"

static int64_t node_bytes(const gnn_build *b)
{
    bool has_classes = b->data->streams[GNN_ROLE_LABELS] && !b->data->label_kind;
    size_t each = 2 * sizeof(int64_t) + sizeof(gnn_node); /* its id, its offset and its entry in by_id */
    return b->data->n_nodes * (int64_t)(each + (has_classes ? sizeof(int32_t) : 0) + (size_t)gnn_build_row_bytes(b, GNN_ROLE_LABELS)) + b->data->id_texts.bytes + b->data->id_texts.n * (int64_t)sizeof(int64_t);
}

/* 0 when the source does not tell. */
static int64_t declared_edges(const gnn_dataset *d)
{
    const gnn_stream *edges = d->streams[GNN_ROLE_EDGES];
    return d->n_edges_from ? d->n_edges : edges->counted ? edges->n_rows : 0;
}

gnn_status gnn_build_check_disk(const gnn_build *b, const char *path, gnn_error *err)
{
    struct statvfs disk;
    if (statvfs(b->job->scratch, &disk)) return gnn_fail_errno(err, "%s: cannot find the free disk space", path);
    if (!disk.f_blocks) return GNN_OK; /* A file system of no fixed size. */
    size_t room = disk.f_bavail * disk.f_frsize + (size_t)gnn_job_disk_bytes(b->job);

    bool edges_read = b->pairs, undirected = b->options->undirected;
    int64_t most_edges = edges_read ? b->n_stored : declared_edges(b->data) * (undirected ? 2 : 1);
    int64_t source_bytes = most_edges * (int64_t)sizeof(gnn_node);
    int64_t feature_bytes = b->data->n_nodes * gnn_build_row_bytes(b, GNN_ROLE_FEATURES);
    int64_t least = node_bytes(b) + (edges_read || !undirected ? source_bytes : 0) +
                    (gnn_build_bucket_rows(b, GNN_ROLE_FEATURES) < b->data->n_nodes ? feature_bytes : 0);
    bool runs_spill = most_edges > (int64_t)(gnn_build_sort_bytes(b) / (2 * sizeof(uint64_t)));
    int64_t usual = node_bytes(b) + source_bytes + gnn_max(feature_bytes, runs_spill ? source_bytes / 2 : 0);

    if ((size_t)least > room)
        return gnn_fail(err, GNN_EIO,
                        "%s: needs about %s of disk space, and at least %s, but its file system has %s free", path,
                        gnn_size_text((size_t)usual).text, gnn_size_text((size_t)least).text, gnn_size_text(room).text);
    if ((size_t)usual > room && !edges_read)
        gnn_note(b->job->observer, "%s may need %s of disk space, but its file system has %s free", path,
                 gnn_size_text((size_t)usual).text, gnn_size_text(room).text);
    return GNN_OK;
}
