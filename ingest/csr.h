/* Writes a relation's offsets, sources and loops from its edges in their final order, and marks the nodes they touch.
 */
#ifndef GNN_INGEST_CSR_H
#define GNN_INGEST_CSR_H

#include "ingest/build.h"

/* The zero value may be closed. */
typedef struct gnn_csr {
    const gnn_owner *owner;
    gnn_type_build *src, *dst;
    bool marks_sources; /* not where each source is also a destination */
    gnn_array_writer *sources, *offsets;
    gnn_buffer loops;
    int64_t n_edges, n_offsets;
    int64_t n_repeats; /* edges with the key of the one before */
    uint64_t previous;
    int64_t waiting[1024]; /* the latest offsets */
} gnn_csr;

/* `reversed` writes the relation that --undirected adds. */
gnn_status gnn_csr_open(gnn_csr *c, const gnn_relation_build *r, bool reversed, gnn_error *err);
/* A gnn_keys_fn, for keys dst << id_bits | src by number, in order of dst. */
gnn_status gnn_csr_add(void *csr, uint64_t *keys, int64_t n_keys, gnn_error *err);
/* Finishes the arrays, unless `rc` tells of a failure, which it passes on. */
gnn_status gnn_csr_close(gnn_csr *c, gnn_status rc, gnn_error *err);

#endif
