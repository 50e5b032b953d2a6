#include "ingest/layout_list.h"

#include <string.h>
#include <sys/stat.h>

#include "ingest/arrays.h"

static const gnn_layout *const layouts[] = {
    NULL,
    &gnn_layout_ogb,
    &gnn_layout_npy,
    &gnn_layout_mag240m,
    &gnn_layout_igb,
    &gnn_layout_graphbolt,
    &gnn_layout_tgl,
    &gnn_layout_jodie,
    &gnn_layout_dyglib,
    &gnn_layout_tgb,
    &gnn_layout_spara,
    &gnn_layout_mtx,
    &gnn_layout_schema,
    &gnn_layout_edges, /* any file, so only where no other fits */
};

_Static_assert(GNN_COUNT_OF(layouts) == GNN_FORMAT_CRITEO, "it follows the layouts");

static gnn_short_text name_of(size_t format)
{
    const char *name = GNN_LAYOUT_NAMES;
    while (format--) name = strchrnul(name, '|') + 1;
    return gnn_excerpt(name, strcspn(name, "|"));
}

gnn_status gnn_layout_choose(const char *source, int format, const gnn_layout **out, gnn_error *err)
{
    struct stat info;
    size_t found = (size_t)format;
    if (!gnn_is_array_name(source) && !gnn_is_pipe(source) && !gnn_names_shards(source) && stat(source, &info))
        return gnn_fail_errno(err, "%s: cannot open", source);
    for (size_t i = 1; !format && i < GNN_COUNT_OF(layouts); i++) {
        if ((found && layouts[i] == &gnn_layout_edges) || !layouts[i]->recognises(source)) continue;
        if (found)
            return gnn_fail(err, GNN_EUSAGE, "%s fits several layouts; choose with --format %s or --format %s", source,
                            name_of(found).text, name_of(i).text);
        found = i;
    }
    *out = layouts[found];
    if (found) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: not a data set in a known layout; name its file of edges, or list its files in a schema .yml",
                    source);
}
