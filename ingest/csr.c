#include "ingest/csr.h"

enum { PIECE_KEYS = 8192 };

gnn_status gnn_csr_open(gnn_csr *c, const gnn_relation_build *r, bool reversed, gnn_error *err)
{
    *c = (gnn_csr){reversed ? &r->reverse : &r->owner, reversed ? r->dst : r->src, reversed ? r->src : r->dst,
                   !r->undirected, .previous = UINT64_MAX};
    gnn_status rc =
        r->n_loops ? gnn_buffer_alloc(&c->loops, (size_t)c->dst->data->n_nodes, sizeof(uint32_t), err) : GNN_OK;
    if (!rc) rc = gnn_build_begin(c->owner, GNN_SOURCES, GNN_U32, 1, &c->sources, err);
    return rc ? rc : gnn_build_begin(c->owner, GNN_OFFSETS, GNN_I64, 1, &c->offsets, err);
}

static void mark(const gnn_type_build *t, gnn_node number)
{
    ((uint64_t *)t->linked.data)[number / 64] |= (uint64_t)1 << number % 64;
}

/* Gives `offset` to each node up to `dst` that has none yet. */
static gnn_status reach(gnn_csr *c, int64_t dst, int64_t offset, gnn_error *err)
{
    const int64_t capacity = GNN_COUNT_OF(c->waiting);
    gnn_status rc = GNN_OK;
    while (c->n_offsets <= dst && !rc) {
        c->waiting[c->n_offsets++ % capacity] = offset;
        if (c->n_offsets % capacity == 0) rc = gnn_writer_append(c->offsets, c->waiting, capacity, err);
    }
    return rc;
}

static gnn_status add_piece(gnn_csr *c, const uint64_t *keys, int64_t n, gnn_error *err)
{
    const int bits = c->owner->build->id_bits;
    uint32_t *loops = c->loops.data;
    gnn_node sources[PIECE_KEYS];
    int64_t n_repeats = 0;
    for (int64_t i = 0; i < n; i++) {
        gnn_node dst = gnn_key_dst(keys[i], bits);
        sources[i] = gnn_key_src(keys[i], bits);
        n_repeats += keys[i] == (i ? keys[i - 1] : c->previous);
        if (sources[i] == dst && loops) loops[dst]++;
        if (dst < c->n_offsets) continue;
        mark(c->dst, dst);
        gnn_status rc = reach(c, dst, c->n_edges + i, err);
        if (rc) return rc;
    }
    for (int64_t i = 0; c->marks_sources && i < n; i++) mark(c->src, sources[i]);
    c->previous = keys[n - 1];
    c->n_repeats += n_repeats;
    c->n_edges += n;
    return gnn_writer_append(c->sources, sources, n, err);
}

gnn_status gnn_csr_add(void *csr, uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t done = 0; done < n_keys && !rc; done += PIECE_KEYS)
        rc = add_piece(csr, keys + done, gnn_min(PIECE_KEYS, n_keys - done), err);
    return rc;
}

gnn_status gnn_csr_close(gnn_csr *c, gnn_status rc, gnn_error *err)
{
    if (!rc) rc = gnn_writer_finish(c->sources, err);
    if (!rc) rc = reach(c, c->dst->data->n_nodes, c->n_edges, err);
    if (!rc) rc = gnn_writer_append(c->offsets, c->waiting, c->n_offsets % (int64_t)GNN_COUNT_OF(c->waiting), err);
    if (!rc) rc = gnn_writer_finish(c->offsets, err);
    if (!rc && c->loops.data)
        rc = gnn_build_write(c->owner, GNN_LOOPS, GNN_U32, c->loops.data, c->dst->data->n_nodes, err);
    gnn_buffer_free(&c->loops);
    return rc;
}
