/* Compares what a build will write with the free space. How far duplicates merge and features compress is not known in
 * advance, so there are two figures: a build is refused by the least it can need, and warned by what it usually does.
 */
#include <sys/statvfs.h>

#include "ingest/build.h"

typedef struct estimate {
    int64_t least, usual;
    int64_t passing; /* what is on the disk only until the features are written */
} estimate;

static void add_type(const gnn_type_build *t, estimate *e, int64_t *feature_bytes)
{
    const gnn_node_set *d = t->data;
    bool has_classes = d->streams[GNN_ROLE_LABELS] && !d->label_kind;
    size_t each = sizeof(int64_t) + sizeof(gnn_node) + (has_classes ? sizeof(int32_t) : 0); /* ids, by_id and labels */
    int64_t bytes = d->n_nodes * ((int64_t)each + gnn_build_row_bytes(t, GNN_ROLE_LABELS)) + d->id_texts.bytes +
                    d->id_texts.n * (int64_t)sizeof(int64_t);
    bytes += d->timed.n_rows * (int64_t)(sizeof(gnn_node) + sizeof(int64_t) + sizeof(int32_t));
    int64_t features = d->n_nodes * gnn_build_row_bytes(t, GNN_ROLE_FEATURES);
    e->least += bytes + (gnn_build_bucket_rows(t, GNN_ROLE_FEATURES) < d->n_nodes ? features : 0);
    e->usual += bytes;
    *feature_bytes += features;
    if (t->fill_from)
        *feature_bytes +=
            d->n_nodes * gnn_build_feature_dim(t) * (int64_t)gnn_dtype_bytes(gnn_build_feature_dtype(t->owner.build));
}

static void add_relation(const gnn_relation_build *r, bool edges_read, estimate *e)
{
    enum { EVENT_BYTES = 32, ENTRY_BYTES = 40 }; /* in the spill of events, and in the sort by destination */
    const gnn_edge_set *d = r->data;
    int64_t n_listed = edges_read          ? r->n_listed
                       : d->n_edges_from   ? d->n_edges
                       : d->edges->counted ? d->edges->n_rows
                                           : 0;
    int64_t n_stored = edges_read ? r->n_stored * (r->reverse.build ? 2 : 1) : n_listed * (r->undirected ? 2 : 1);
    int64_t bytes = n_stored * (int64_t)sizeof(gnn_node);
    int64_t offset_bytes =
        (r->dst->data->n_nodes + (r->reverse.build ? r->src->data->n_nodes : 0)) * (int64_t)sizeof(int64_t);
    if (r->has_events) {
        int64_t both = (d->values[GNN_EDGE_TIME].stream ? 8 : 0) + (d->values[GNN_EDGE_WEIGHT].stream ? 4 : 0);
        bytes += n_stored * (8 + both) + n_listed * (8 + both + gnn_build_edge_row_bytes(r));
        e->passing += n_listed * EVENT_BYTES + n_stored * ENTRY_BYTES / 2;
    } else if (n_stored > (int64_t)(gnn_build_sort_bytes(r->build) / (2 * sizeof(uint64_t)))) e->passing += bytes / 2;
    e->least += offset_bytes + (edges_read || (!r->undirected && !d->values[GNN_EDGE_SPLIT].stream) ? bytes : 0);
    e->usual += offset_bytes + bytes;
}

gnn_status gnn_build_check_disk(const gnn_build *b, const char *path, gnn_error *err)
{
    struct statvfs disk;
    if (statvfs(b->job->scratch, &disk)) return gnn_fail_errno(err, "%s: cannot find the free disk space", path);
    if (!disk.f_blocks) return GNN_OK; /* A file system of no fixed size. */
    size_t room = disk.f_bavail * disk.f_frsize + (size_t)gnn_job_disk_bytes(b->job);

    const bool edges_read = b->pairs;
    estimate e = {0};
    int64_t feature_bytes = 0;
    for (int i = 0; i < b->n_types; i++) add_type(&b->types[i], &e, &feature_bytes);
    for (int i = 0; i < b->n_relations; i++) add_relation(&b->relations[i], edges_read, &e);
    const int64_t least = e.least, usual = e.usual + gnn_max(feature_bytes, e.passing);

    if ((size_t)least > room)
        return gnn_fail(err, GNN_EIO,
                        "%s: needs about %s of disk space, and at least %s, but its file system has %s free", path,
                        gnn_size_text((size_t)usual).text, gnn_size_text((size_t)least).text, gnn_size_text(room).text);
    bool fills = false; /* which only the second check knows */
    for (int i = 0; i < b->n_types; i++) fills |= b->types[i].fill_from != NULL;
    if ((size_t)usual > room && (!edges_read || fills))
        gnn_note(b->job->observer, "%s may need %s of disk space, but its file system has %s free", path,
                 gnn_size_text((size_t)usual).text, gnn_size_text(room).text);
    return GNN_OK;
}
