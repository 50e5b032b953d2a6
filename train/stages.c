#include "train/stages.h"

gnn_status gnn_ring_open(gnn_ring *ring, const gnn_data *d, gnn_pipeline_shape shape, gnn_error *err)
{
    if (!shape.window) shape.window = 1;
    if (!shape.n_packs) shape.n_packs = shape.n_slots;
    *ring = (gnn_ring){.data = d,
                       .shape = shape,
                       .slots = gnn_calloc((size_t)shape.n_slots, sizeof *ring->slots),
                       .packs = gnn_calloc((size_t)shape.n_packs, sizeof *ring->packs)};
    if (!ring->slots || !ring->packs) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!shape.scratch) return GNN_OK;
    return gnn_spool_create(shape.scratch, shape.n_slots, shape.window, d->feature_array, &ring->spool, err);
}

void gnn_ring_close(gnn_ring *ring)
{
    for (int i = 0; ring->slots && i < ring->shape.n_slots; i++) gnn_sample_free(&ring->slots[i].public.sample);
    for (int i = 0; ring->packs && i < ring->shape.n_packs; i++) {
        gnn_buffer_free(&ring->packs[i].rows);
        gnn_buffer_free(&ring->packs[i].where);
    }
    gnn_spool_destroy(ring->spool);
    gnn_free(ring->slots);
    gnn_free(ring->packs);
}

static int32_t count_below(const gnn_block *g, int64_t node)
{
    int32_t low = 0;
    for (int32_t high = g->n_src; low < high;) {
        int32_t middle = low + (high - low) / 2;
        if (g->src_nodes[middle] < node) low = middle + 1;
        else high = middle;
    }
    return low;
}

gnn_status gnn_stage_sample(gnn_ring *ring, gnn_sampler *sampler, int64_t first, int n, gnn_error *err)
{
    gnn_request requests[GNN_MAX_WINDOW] = {0};
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++)
        rc = gnn_pass_request(&ring->pass, first + k, &gnn_ring_at(ring, first + k)->public.sample, &requests[k], err);
    if (!rc) rc = gnn_sampler_sample_window(sampler, requests, n, ring->pass.training, err);

    const gnn_placement *p = &ring->data->placement;
    bool mapped = gnn_reader_maps(ring->data->reader, ring->data->feature_array);
    for (int k = 0; k < n && !rc; k++) {
        gnn_ring_slot *slot = gnn_ring_at(ring, first + k);
        const gnn_block *g = &slot->public.sample.batch.blocks[0];
        slot->public.n_on_device = count_below(g, p->n_device_rows);
        slot->n_in_memory = mapped ? g->n_src : count_below(g, p->n_device_rows + p->n_host_rows);
    }
    return rc;
}

static gnn_pack *pack_of(const gnn_ring *ring, int64_t batch)
{
    return &ring->packs[batch % ring->shape.n_packs];
}

gnn_status gnn_stage_fetch(gnn_ring *ring, gnn_reader *reader, int64_t first, int n, gnn_error *err)
{
    if (ring->shape.sample_only) return GNN_OK;
    gnn_row_list lists[GNN_MAX_WINDOW];
    for (int k = 0; k < n; k++) {
        const gnn_ring_slot *slot = gnn_ring_at(ring, first + k);
        const gnn_block *g = &slot->public.sample.batch.blocks[0];
        lists[k] = (gnn_row_list){.nodes = g->src_nodes + slot->n_in_memory, .n = g->n_src - slot->n_in_memory};
        if (ring->spool) continue;
        gnn_buffer *rows = &pack_of(ring, first + k)->rows;
        gnn_status rc = gnn_buffer_reserve(rows, (size_t)lists[k].n, ring->data->row_bytes, err);
        if (rc) return rc;
        lists[k].out = rows->data;
    }
    if (ring->spool) return gnn_spool_fetch(ring->spool, reader, lists, n, (int)(first % ring->shape.n_slots), err);
    return gnn_reader_fetch(reader, ring->data->feature_array, lists, n, err);
}

gnn_status gnn_stage_load(gnn_ring *ring, int64_t batch, gnn_error *err)
{
    if (ring->shape.sample_only) return GNN_OK;
    gnn_ring_slot *slot = gnn_ring_at(ring, batch);
    gnn_pack *pack = pack_of(ring, batch);
    const gnn_block *g = &slot->public.sample.batch.blocks[0];
    int32_t skipped = slot->public.n_on_device, n_packed = g->n_src - slot->n_in_memory;
    gnn_status rc = gnn_buffer_reserve(&pack->where, (size_t)(g->n_src - skipped), sizeof(void *), err);
    if (!rc && ring->spool)
        rc = gnn_spool_load(ring->spool, (int)(batch % ring->shape.n_slots), n_packed, &pack->rows, err);
    if (rc) return rc;
    const void **where = pack->where.data;
    slot->public.where = where;
    where += gnn_table_locate(ring->data->features, g->src_nodes + skipped, slot->n_in_memory - skipped, where);
    for (int32_t i = 0; i < n_packed; i++) where[i] = (const char *)pack->rows.data + (size_t)i * ring->data->row_bytes;
    return GNN_OK;
}
