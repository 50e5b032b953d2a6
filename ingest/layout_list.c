#include "ingest/layout_list.h"

#include <sys/stat.h>

#include "ingest/arrays.h"

static const gnn_layout *const layouts[] = {NULL, &gnn_layout_ogb, &gnn_layout_npy, &gnn_layout_edges};

gnn_status gnn_layout_choose(const char *source, int format, const gnn_layout **out, gnn_error *err)
{
    struct stat info;
    if (!gnn_is_array_name(source) && !gnn_is_pipe(source) && !gnn_names_shards(source) && stat(source, &info))
        return gnn_fail_errno(err, "%s: cannot open", source);
    *out = layouts[format];
    for (size_t i = 1; !format && i < GNN_COUNT_OF(layouts); i++) {
        if (!layouts[i]->recognises(source)) continue;
        if (*out) return gnn_fail(err, GNN_EUSAGE, "%s fits several layouts; choose with --format", source);
        *out = layouts[i];
    }
    if (*out) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: not a data set: it holds neither raw/ nor edges.npy", source);
}
