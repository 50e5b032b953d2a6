/* For the targets whose input describes a data set. */
#ifndef GNN_TESTS_FUZZ_LAYOUT_H
#define GNN_TESTS_FUZZ_LAYOUT_H

#include <assert.h>
#include <string.h>

#include "ingest/layout_list.h"
#include "tests/fuzz/fuzz.h"

/* A description holds together, and a refusal names a file. The seeds list themselves as their tables. */
static inline bool fuzz_layout(const gnn_layout *layout, const char *path)
{
    gnn_description d = {.options = &(gnn_ingest_options){0}};
    gnn_error err = {""};
    gnn_status rc = layout->find_graph(path, &d, &err);
    if (!rc) rc = layout->find_splits(path, NULL, &d, &err);
    assert(rc ? rc != GNN_ENOMEM && strchr(err.message, '/') : d.n_relations > 0);
    for (int i = 0; !rc && i < d.n_relations; i++) {
        const gnn_relation_files *r = d.relations[i];
        assert(*r->edges.path.text && r->count.value >= 0 && gnn_max(r->src_type, r->dst_type) < d.n_types);
    }
    for (int i = 0; !rc && i < d.n_types; i++) assert(*d.types[i]->name && d.types[i]->count.value >= 0);
    gnn_description_free(&d);
    return !rc;
}

#endif
