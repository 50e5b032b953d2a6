/* Which inputs each rank's batches have. The ranks take the batches of one order in turn. What is left at its end is
 * shared evenly, so that all have as many batches, none is empty, and no input comes twice. */
#include <inttypes.h>
#include <math.h>

#include "loader/loader.h"
#include "sampler/draw.h"

/* The steps whose batches are all full. Unless they are dropped, one or two follow. */
static int64_t count_full_steps(const gnn_loader *l)
{
    int64_t n_ranks = l->options.world_size, n_each = n_ranks * l->options.batch_size, n_left = l->inputs.n % n_each;
    bool borrows = !l->options.drop_last && n_left && n_left < n_ranks;
    return gnn_max(0, l->inputs.n / n_each - borrows);
}

gnn_status gnn_order_count(gnn_loader *l, gnn_error *err)
{
    const gnn_loader_options *o = &l->options;
    l->length = o->drop_last ? count_full_steps(l) : gnn_ceil_div(l->inputs.n, o->world_size * o->batch_size);
    if (l->length * o->world_size <= l->inputs.n) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE,
                    "%" PRId64 " inputs in batches of %" PRId64 " cannot give each of %" PRId64
                    " ranks as many batches; use --drop-last",
                    l->inputs.n, o->batch_size, o->world_size);
}

gnn_key gnn_maker_key(const gnn_maker *m, gnn_purpose purpose)
{
    return gnn_key_fold(gnn_key_for((uint64_t)m->loader->options.seed, purpose), (uint64_t)m->epoch);
}

gnn_status gnn_order_take(gnn_maker *m, int64_t epoch, int64_t step, gnn_error *err)
{
    const gnn_loader *l = m->loader;
    const gnn_loader_options *o = &l->options;
    m->epoch = epoch, m->number = step * o->world_size + o->rank;
    int64_t n_full = count_full_steps(l) * o->world_size, first = m->number * o->batch_size;
    m->n_inputs = o->batch_size;
    if (m->number >= n_full) {
        int64_t n_left = l->inputs.n - n_full * o->batch_size, n_shares = l->length * o->world_size - n_full;
        int64_t share = m->number - n_full, n_before = share * n_left / n_shares;
        first = n_full * o->batch_size + n_before;
        m->n_inputs = (share + 1) * n_left / n_shares - n_before;
    }
    gnn_status rc = gnn_buffer_reserve(&m->inputs, (size_t)m->n_inputs, sizeof(int64_t), err);
    gnn_key key = gnn_maker_key(m, GNN_FOR_SHUFFLE);
    for (int64_t i = 0; i < m->n_inputs && !rc; i++)
        ((int64_t *)m->inputs.data)[i] = o->shuffle ? gnn_shuffled(key, l->inputs.n, first + i) : first + i;
    return rc;
}

int64_t gnn_negative_count(const gnn_loader *l, int64_t n)
{
    /* Rounded as by PyG's loaders of events and of links. */
    double count = (double)n * l->options.negatives.value;
    return (int64_t)(l->options.kind == GNN_LOAD_TEMPORAL ? nearbyint(count) : ceil(count));
}
