#include "train/shares.h"

#include "base/parallel.h"
#include "nn/devices.h"
#include "sampler/node_set.h"
#include "store/spool.h"
#include "train/embeddings.h"

enum { PIECE_ROWS = 1024 };

/* One type's rows in a pack: those that any share needs from the disk. */
typedef struct missed_rows {
    const gnn_node *nodes;
    int32_t n;
    size_t start; /* in the pack */
} missed_rows;

typedef struct gnn_ring_slot {
    gnn_share *shares;
    missed_rows missed[GNN_MAX_TYPES];
    size_t pack_bytes;
    bool is_kept;
    gnn_buffer merged; /* holds the lists, numbered within their types, unless the one share's own will do */
} gnn_ring_slot;

typedef struct gnn_pack {
    gnn_buffer rows, where[GNN_MAX_DEVICES];
} gnn_pack;

/* Batch i of the pass is in slot i % n_slots, in the spool's file of that number, and in pack i % n_packs. */
typedef struct gnn_ring {
    const gnn_data *data;
    gnn_pipeline_shape shape;
    int n_ranks; /* and so shares in a slot */
    gnn_sampling how;
    gnn_sampler **samplers;
    gnn_ring_slot *slots;
    int first_slot;    /* of this pass, if batches repeat */
    gnn_share *shares; /* of all slots */
    gnn_pack *packs;
    gnn_node_set missed; /* the fetch stage's */
    gnn_spool *spool;
    gnn_lookup lookups[GNN_N_LOOKUPS];
} gnn_ring;

static gnn_ring_slot *slot_of(const gnn_ring *ring, int64_t batch)
{
    return &ring->slots[(ring->first_slot + batch) % ring->shape.n_slots];
}

static gnn_status open_ring(gnn_ring *ring, const gnn_data *d, const gnn_sampling *how, gnn_pipeline_shape shape,
                            gnn_error *err)
{
    if (!shape.window) shape.window = 1;
    if (!shape.n_packs) shape.n_packs = shape.n_slots;
    if (!shape.n_shares) shape.n_shares = 1;
    int n_ranks = shape.n_shares + shape.n_far_shares;
    *ring = (gnn_ring){.data = d,
                       .n_ranks = n_ranks,
                       .shape = shape,
                       .how = *how,
                       .samplers = gnn_calloc((size_t)shape.n_samplers, sizeof(void *)),
                       .slots = gnn_calloc((size_t)shape.n_slots, sizeof *ring->slots),
                       .shares = gnn_calloc((size_t)shape.n_slots * (size_t)n_ranks, sizeof *ring->shares),
                       .packs = gnn_calloc((size_t)shape.n_packs, sizeof *ring->packs)};
    if (!ring->samplers || !ring->slots || !ring->shares || !ring->packs)
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int64_t i = 0; i < shape.n_slots; i++) ring->slots[i].shares = ring->shares + i * n_ranks;
    gnn_status rc = shape.n_shares > 1 ? gnn_node_set_create(&ring->missed, d->graph.n_nodes, err) : GNN_OK;
    if (rc || !shape.scratch) return rc;
    return gnn_spool_create(shape.scratch, shape.n_slots, shape.file_bytes, shape.window, gnn_data_widest_row(d),
                            &ring->spool, err);
}

static void destroy_ring(void *context)
{
    gnn_ring *ring = context;
    const gnn_pipeline_shape *shape = &ring->shape;
    for (int i = 0; ring->samplers && i < shape->n_samplers; i++) gnn_sampler_destroy(ring->samplers[i]);
    for (int i = 0; ring->shares && i < shape->n_slots * ring->n_ranks; i++) {
        gnn_sample_free(&ring->shares[i].sample);
        if (shape->gpu_graph && i % ring->n_ranks < shape->n_shares)
            gnn_gpu_graph_release(shape->gpu_graph, i % ring->n_ranks, &ring->shares[i].on_gpu);
    }
    for (int i = 0; ring->slots && i < shape->n_slots; i++) gnn_buffer_free(&ring->slots[i].merged);
    for (int i = 0; ring->packs && i < shape->n_packs; i++) {
        gnn_buffer_free(&ring->packs[i].rows);
        for (int k = 0; k < shape->n_shares; k++) gnn_buffer_free(&ring->packs[i].where[k]);
    }
    for (int i = 0; i < GNN_N_LOOKUPS; i++) gnn_lookup_free(&ring->lookups[i], shape->tables);
    gnn_node_set_destroy(&ring->missed);
    gnn_spool_destroy(ring->spool);
    gnn_free(ring->slots);
    gnn_free(ring->shares);
    gnn_free(ring->packs);
    gnn_free(ring->samplers);
    gnn_free(ring);
}

/* Shares are numbered through the pass, by rank. */
static int seat_of(const gnn_ring *ring, int64_t number)
{
    return gnn_seat((int)(number % ring->n_ranks), ring->shape.first_rank, ring->n_ranks);
}

static bool is_own(const gnn_ring *ring, int64_t number)
{
    return seat_of(ring, number) < ring->shape.n_shares;
}

static gnn_share *share_at(const gnn_ring *ring, int64_t number)
{
    return &slot_of(ring, number / ring->n_ranks)->shares[seat_of(ring, number)];
}

static gnn_status request_share(gnn_ring *ring, const gnn_stage_job *job, int64_t number, gnn_request *request,
                                gnn_error *err)
{
    int n = ring->n_ranks;
    return gnn_pass_request(job->pass, number / n, (int)(number % n), n, job->reader, &share_at(ring, number)->sample,
                            request, err);
}

static void divide_into_tiers(const gnn_data *d, gnn_share *s, const gnn_block *blocks, const gnn_node *input_nodes,
                              int32_t n_input_nodes)
{
    const gnn_placement *p = &d->placement;
    s->blocks = blocks;
    s->input_nodes = input_nodes;
    s->n_input_nodes = n_input_nodes;
    for (int32_t type = 0, first = 0; type < d->n_types; first += s->tiers[type++].n) {
        const gnn_features *f = &d->features[type];
        const gnn_node *nodes = first ? input_nodes + first : input_nodes;
        int32_t n = gnn_count_below(nodes, n_input_nodes - first, f->first + f->n_rows);
        int64_t first_on_host = f->first + p->n_device_rows[type];
        s->tiers[type] =
            (gnn_tiers){first, n, gnn_count_below(nodes, n, first_on_host),
                        f->is_fetched ? gnn_count_below(nodes, n, first_on_host + p->n_host_rows[type]) : n, NULL};
    }
}

static gnn_status sample_on_host(gnn_ring *ring, const gnn_stage_job *job, int64_t first, int n, gnn_error *err)
{
    gnn_request requests[GNN_MAX_WINDOW] = {0};
    gnn_status rc = GNN_OK;
    int n_sampled = 0;
    for (int k = 0; k < n && !rc; k++) {
        rc = request_share(ring, job, first + k, &requests[n_sampled], err);
        n_sampled += ring->shape.samples_all || is_own(ring, first + k);
    }
    if (!rc)
        rc = gnn_sampler_sample_window(ring->samplers[job->sampler], requests, n_sampled, job->pass->training, err);
    for (int k = 0; k < n && !rc; k++) {
        if (!ring->shape.samples_all && !is_own(ring, first + k)) continue;
        gnn_share *s = share_at(ring, first + k);
        const gnn_batch *b = &s->sample.batch;
        if (b->levels->routes) divide_into_tiers(ring->data, s, b->blocks, b->levels->held, b->levels->n_held);
        else divide_into_tiers(ring->data, s, b->blocks, b->blocks->src_nodes, b->blocks->n_src);
    }
    return rc;
}

/* As for the first epoch, so that a resumed run deals its seeds alike. */
static gnn_status sample_once(gnn_ring *ring, gnn_stage_job job, gnn_error *err)
{
    gnn_pass first = *job.pass;
    first.epoch = 0;
    job.pass = &first;
    ring->first_slot = (int)first.part;
    gnn_ring_slot *slot = slot_of(ring, 0);
    gnn_status rc = slot->is_kept ? GNN_OK : sample_on_host(ring, &job, 0, ring->n_ranks, err);
    slot->is_kept = !rc;
    return rc;
}

/* Does something to each share of one batch, side by side. */
typedef struct share_job {
    gnn_status (*run)(gnn_ring *ring, const gnn_stage_job *stage, int rank, gnn_error *err);
    gnn_ring *ring;
    const gnn_stage_job *stage;
    gnn_status statuses[GNN_MAX_DEVICES];
    gnn_error errors[GNN_MAX_DEVICES];
} share_job;

static void run_share_job(void *context, int64_t rank)
{
    share_job *job = context;
    job->statuses[rank] = job->run(job->ring, job->stage, (int)rank, &job->errors[rank]);
}

static gnn_status for_each_share(share_job *job, gnn_error *err)
{
    int n = job->ring->shape.n_shares;
    gnn_parallel_for(n, n, run_share_job, job);
    for (int rank = 0; rank < n; rank++)
        if (job->statuses[rank]) return *err = job->errors[rank], job->statuses[rank];
    return GNN_OK;
}

static gnn_status sample_on_gpu(gnn_ring *ring, const gnn_stage_job *job, int rank, gnn_error *err)
{
    gnn_share *s = &slot_of(ring, job->first)->shares[rank];
    gnn_request request;
    gnn_status rc = request_share(ring, job, job->first * ring->n_ranks + ring->shape.first_rank + rank, &request, err);
    if (!rc) rc = gnn_gpu_graph_sample(ring->shape.gpu_graph, rank, &request, job->pass->training, &s->on_gpu, err);
    if (!rc) divide_into_tiers(ring->data, s, s->on_gpu.blocks, s->on_gpu.input_nodes, s->on_gpu.blocks->n_src);
    return rc;
}

static gnn_status sample(gnn_ring *ring, gnn_stage_job *job, gnn_error *err)
{
    int64_t first = job->first * ring->n_ranks, end = (job->first + job->n) * ring->n_ranks;
    int most = GNN_MAX_WINDOW - GNN_MAX_WINDOW % ring->n_ranks; /* in whole batches */
    gnn_status rc = GNN_OK;
    if (ring->shape.repeats) rc = sample_once(ring, *job, err);
    else if (ring->shape.gpu_graph)
        rc = for_each_share(&(share_job){.run = sample_on_gpu, .ring = ring, .stage = job}, err);
    else
        for (int64_t at = first; at < end && !rc; at += most)
            rc = sample_on_host(ring, job, at, (int)gnn_min(most, end - at), err);
    for (int64_t at = first; at < end && !rc && ring->shape.gpu_graph; at++)
        if (!is_own(ring, at)) rc = request_share(ring, job, at, &(gnn_request){0}, err);
    for (int64_t at = first; at < end && !rc; at++)
        for (int type = 0; type < ring->data->n_types && is_own(ring, at); type++) {
            const gnn_tiers *tiers = &share_at(ring, at)->tiers[type];
            if (!ring->data->features[type].array) continue;
            job->counts.n_rows += tiers->n;
            job->counts.n_device_rows += tiers->n_on_device;
            job->counts.n_host_rows += tiers->n_in_memory - tiers->n_on_device;
        }
    return rc;
}

static gnn_pack *pack_of(const gnn_ring *ring, int64_t batch)
{
    return &ring->packs[batch % ring->shape.n_packs];
}

/* Lists in `out` the rows of a type that any share lacks, and returns how many they are. */
static int32_t merge_missed(gnn_ring *ring, const gnn_ring_slot *slot, int type, gnn_node *out)
{
    int32_t n = 0;
    for (const gnn_share *s = slot->shares; s < slot->shares + ring->shape.n_shares; s++) {
        const gnn_tiers *tiers = &s->tiers[type];
        if (tiers->n == tiers->n_in_memory) continue;
        const gnn_node *nodes = s->input_nodes + tiers->first + tiers->n_in_memory;
        n = tiers->n - tiers->n_in_memory;
        if (ring->shape.n_shares == 1) memcpy(out, nodes, (size_t)n * sizeof *out);
        else gnn_node_set_add(&ring->missed, nodes, n);
    }
    if (n && ring->shape.n_shares > 1) {
        n = gnn_node_set_list(&ring->missed, out);
        gnn_node_set_clear(&ring->missed);
    }
    gnn_node first = (gnn_node)ring->data->features[type].first;
    for (int32_t i = 0; i < n && first; i++) out[i] -= first;
    return n;
}

static gnn_status list_missed(gnn_ring *ring, gnn_ring_slot *slot, gnn_error *err)
{
    const gnn_data *d = ring->data;
    int64_t n = 0;
    for (const gnn_share *s = slot->shares; s < slot->shares + ring->shape.n_shares; s++)
        for (int type = 0; type < d->n_types; type++) n += s->tiers[type].n - s->tiers[type].n_in_memory;
    if (n > INT32_MAX)
        return gnn_fail(err, GNN_ERANGE, "a batch reaches over 2^31 nodes; lower --batch-size or --fanout");
    bool merges = n && (ring->shape.n_shares > 1 || d->n_types > 1);
    gnn_status rc = merges ? gnn_buffer_reserve(&slot->merged, (size_t)n, sizeof(gnn_node), err) : GNN_OK;
    slot->pack_bytes = 0;
    gnn_node *next = slot->merged.data;
    for (int type = 0; type < d->n_types && !rc; type++) {
        missed_rows *m = &slot->missed[type];
        *m = (missed_rows){.start = slot->pack_bytes};
        if (merges) m->nodes = next, next += m->n = merge_missed(ring, slot, type, next);
        else if (n) m->nodes = slot->shares->input_nodes + slot->shares->tiers[0].n_in_memory, m->n = (int32_t)n;
        slot->pack_bytes += gnn_spool_padded((size_t)m->n * d->features[type].row_bytes);
    }
    return rc;
}

static gnn_status fetch_type(gnn_ring *ring, gnn_reader *reader, int type, int64_t first, int n, gnn_error *err)
{
    gnn_row_list lists[GNN_MAX_WINDOW];
    size_t starts[GNN_MAX_WINDOW];
    bool any = false;
    for (int k = 0; k < n; k++) {
        const missed_rows *m = &slot_of(ring, first + k)->missed[type];
        lists[k] = (gnn_row_list){.nodes = m->nodes, .n = m->n};
        starts[k] = m->start;
        if (m->n && !ring->spool) lists[k].out = (char *)pack_of(ring, first + k)->rows.data + m->start;
        any |= m->n > 0;
    }
    if (!any) return GNN_OK;
    const gnn_array *array = ring->data->features[type].array;
    if (!ring->spool) return gnn_reader_fetch(reader, array, lists, n, err);
    return gnn_spool_fetch(ring->spool, reader, array, lists, n, (int)(first % ring->shape.n_slots), starts, err);
}

static gnn_status fetch(gnn_ring *ring, gnn_reader *reader, int64_t first, int n, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n && !rc; k++) {
        gnn_ring_slot *slot = slot_of(ring, first + k);
        rc = list_missed(ring, slot, err);
        if (!rc && !ring->spool) rc = gnn_buffer_reserve(&pack_of(ring, first + k)->rows, slot->pack_bytes, 1, err);
    }
    for (int type = 0; type < ring->data->n_types && !rc; type++) rc = fetch_type(ring, reader, type, first, n, err);
    return rc;
}

static void locate_in_memory(const gnn_features *f, const gnn_node *nodes, int32_t n, const void **where)
{
    gnn_node rows[PIECE_ROWS];
    for (int64_t at = 0; at < n; at += PIECE_ROWS) {
        int64_t n_rows = gnn_min(PIECE_ROWS, n - at);
        for (int64_t i = 0; i < n_rows; i++) rows[i] = nodes[at + i] - (gnn_node)f->first;
        gnn_table_locate(f->table, rows, n_rows, where + at);
    }
}

static gnn_status list_addresses(gnn_ring *ring, const gnn_stage_job *job, int rank, gnn_error *err)
{
    const gnn_data *d = ring->data;
    const gnn_ring_slot *slot = slot_of(ring, job->first);
    gnn_share *s = &slot->shares[rank];
    gnn_pack *pack = pack_of(ring, job->first);
    int32_t n_addresses = s->n_input_nodes;
    for (int type = 0; type < d->n_types; type++) n_addresses -= s->tiers[type].n_on_device;
    gnn_status rc = gnn_buffer_reserve(&pack->where[rank], (size_t)n_addresses, sizeof(void *), err);
    const void **where = pack->where[rank].data;
    for (int type = 0; type < d->n_types && !rc; type++) {
        const gnn_features *f = &d->features[type];
        gnn_tiers *tiers = &s->tiers[type];
        int32_t n = tiers->n - tiers->n_on_device, n_cached = tiers->n_in_memory - tiers->n_on_device;
        if (f->array) tiers->where = where;
        if (!f->array || !n) continue;
        const gnn_node *nodes = s->input_nodes + tiers->first + tiers->n_on_device, first = (gnn_node)f->first;
        const missed_rows m = slot->missed[type];
        locate_in_memory(f, nodes, n_cached, where);
        for (int32_t i = n_cached, row = 0; i < n; row++) { /* Branch-free: which rows it wants is random. */
            where[i] = (const char *)pack->rows.data + m.start + (size_t)row * f->row_bytes;
            i += m.nodes[row] + first == nodes[i];
        }
        where += n;
    }
    return rc;
}

static gnn_status load(gnn_ring *ring, const gnn_stage_job *job, gnn_error *err)
{
    int64_t batch = job->first;
    gnn_status rc = GNN_OK;
    if (ring->spool)
        rc = gnn_spool_load(ring->spool, (int)(batch % ring->shape.n_slots), slot_of(ring, batch)->pack_bytes,
                            &pack_of(ring, batch)->rows, err);
    if (!rc) rc = for_each_share(&(share_job){.run = list_addresses, .ring = ring, .stage = job}, err);
    if (rc || !ring->shape.tables) return rc;
    gnn_share *shares = slot_of(ring, batch)->shares;
    shares->lookup = &ring->lookups[batch % GNN_N_LOOKUPS];
    return gnn_embeddings_look_up(ring->data, ring->shape.tables, shares, ring->n_ranks, ring->shape.first_rank,
                                  shares->lookup, err);
}

static gnn_status run_stage(void *context, gnn_stage_job *job, gnn_error *err)
{
    if (job->stage == GNN_SAMPLE) return sample(context, job, err);
    return job->stage == GNN_FETCH ? fetch(context, job->reader, job->first, job->n, err) : load(context, job, err);
}

static gnn_status equip(void *context, int sampler, gnn_reader *reader, gnn_error *err)
{
    gnn_ring *ring = context;
    return gnn_sampler_create(&ring->data->graph, &ring->how, reader, &ring->samplers[sampler], err);
}

static void *shares_of(void *context, int64_t batch)
{
    return slot_of(context, batch)->shares;
}

gnn_status gnn_pipeline_create(const gnn_data *d, const gnn_sampling *how, gnn_pipeline_shape shape, gnn_pipeline **out,
                               gnn_error *err)
{
    *out = NULL;
    gnn_ring *ring = gnn_calloc(1, sizeof *ring);
    if (!ring) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = open_ring(ring, d, how, shape, err);
    if (rc) return destroy_ring(ring), rc;
    shape = ring->shape;
    bool reads_edges = !shape.gpu_graph && d->placement.n_host_edges < d->graph.n_edges;
    gnn_stages stages = {.context = ring,
                         .n_stages = shape.sample_only ? 1 : GNN_MAX_STAGES,
                         .n_samplers = shape.n_samplers,
                         .n_slots = shape.n_slots,
                         .n_packs = shape.n_packs,
                         .n_shares = shape.n_shares,
                         .span = {reads_edges ? shape.window : 1, shape.window, 1},
                         .takes_packs = ring->spool ? GNN_LOAD : GNN_FETCH,
                         .max_ready = shape.tables ? GNN_N_LOOKUPS : 0,
                         .equip = shape.gpu_graph ? NULL : equip,
                         .run = run_stage,
                         .batch = shares_of,
                         .destroy = destroy_ring};
    return gnn_pipeline_open(d, &stages, out, err);
}
