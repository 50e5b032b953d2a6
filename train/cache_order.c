#include "train/cache_order.h"

/* One bin of one type. A last step without rows closes the order. */
typedef struct gnn_order_step {
    int type;
    int64_t first_row, start; /* in the type, and in the order's bytes */
    gnn_misses misses;        /* of this step and all later ones */
} order_step;

/* The bins [next, end) that a type would add next. */
typedef struct offer {
    int next, end;
    double use_per_byte;
} offer;

/* Its best run of bins. A single bin would not do: one that the probes happened to miss would hold back those after it.
 */
static offer best_offer(const gnn_features *f, const gnn_row_use *use, int next)
{
    offer best = {next, GNN_USE_BINS, -1};
    for (int end = next + 1; end <= GNN_USE_BINS; end++) {
        double bytes = (double)(gnn_use_bin_start(f, end) - gnn_use_bin_start(f, next)) * (double)f->row_bytes;
        double use_per_byte = bytes > 0 ? (use->rows_from[next] - use->rows_from[end]) / bytes : -1;
        if (use_per_byte >= best.use_per_byte) best.end = end, best.use_per_byte = use_per_byte;
    }
    return best;
}

static void take_offer(gnn_cache_order *o, int type, const gnn_row_use *use, offer taken)
{
    const gnn_features *f = &o->data->features[type];
    for (int bin = taken.next; bin < taken.end; bin++) {
        double n = use->rows_from[bin] - use->rows_from[bin + 1], bytes = n * (double)f->row_bytes;
        int64_t first_row = gnn_use_bin_start(f, bin);
        o->steps[o->n_steps++] =
            (order_step){type, first_row, o->bytes, {bytes, n * f->is_fetched, bytes * f->is_fetched}};
        o->bytes += (gnn_use_bin_start(f, bin + 1) - first_row) * (int64_t)f->row_bytes;
    }
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    for (int64_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

gnn_status gnn_cache_order_make(gnn_cache_order *o, const gnn_data *d, const gnn_row_use *use, gnn_error *err)
{
    *o = (gnn_cache_order){.data = d, .steps = gnn_calloc((size_t)d->n_types * GNN_USE_BINS + 1, sizeof *o->steps)};
    if (!o->steps) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    offer offers[GNN_MAX_TYPES] = {0};
    for (int type = 0; type < d->n_types; type++) {
        offers[type] = best_offer(&d->features[type], &use[type], 0);
        o->grain_bytes = common_divisor(o->grain_bytes, (int64_t)d->features[type].row_bytes);
    }
    o->grain_bytes = gnn_max(1, o->grain_bytes);
    for (;;) {
        int best = 0;
        for (int type = 1; type < d->n_types; type++)
            if (offers[type].use_per_byte > offers[best].use_per_byte) best = type;
        if (offers[best].use_per_byte < 0 || !d->n_types) break;
        take_offer(o, best, &use[best], offers[best]);
        offers[best] = best_offer(&d->features[best], &use[best], offers[best].end);
    }
    o->steps[o->n_steps].start = o->bytes;
    for (int k = o->n_steps - 1; k >= 0; k--) {
        gnn_misses *m = &o->steps[k].misses, later = o->steps[k + 1].misses;
        *m = (gnn_misses){m->bytes + later.bytes, m->n_fetched + later.n_fetched,
                          m->fetched_bytes + later.fetched_bytes};
    }
    return GNN_OK;
}

void gnn_cache_order_free(gnn_cache_order *o)
{
    gnn_free(o->steps);
    o->steps = NULL;
}

/* The step that holds this byte, which is before the end. */
static const order_step *step_at(const gnn_cache_order *o, int64_t byte)
{
    int low = 0;
    for (int high = o->n_steps; high - low > 1;) {
        int middle = (low + high) / 2;
        if (o->steps[middle].start <= byte) low = middle;
        else high = middle;
    }
    return &o->steps[low];
}

int64_t gnn_cache_order_floor(const gnn_cache_order *o, int64_t bytes)
{
    if (bytes >= o->bytes) return o->bytes;
    const order_step *s = step_at(o, bytes);
    return bytes - (bytes - s->start) % (int64_t)o->data->features[s->type].row_bytes;
}

void gnn_cache_order_rows(const gnn_cache_order *o, int64_t bytes, int64_t n_rows[GNN_MAX_TYPES])
{
    memset(n_rows, 0, GNN_MAX_TYPES * sizeof *n_rows);
    for (const order_step *s = o->steps; s < o->steps + o->n_steps && s->start < bytes; s++)
        n_rows[s->type] =
            s->first_row + (gnn_min(bytes, s[1].start) - s->start) / (int64_t)o->data->features[s->type].row_bytes;
}

gnn_misses gnn_cache_order_misses(const gnn_cache_order *o, int64_t bytes)
{
    if (bytes >= o->bytes) return (gnn_misses){0};
    const order_step *s = step_at(o, bytes);
    gnn_misses a = s[0].misses, b = s[1].misses;
    double within = (double)(bytes - s->start) / (double)(s[1].start - s->start);
    return (gnn_misses){a.bytes + within * (b.bytes - a.bytes), a.n_fetched + within * (b.n_fetched - a.n_fetched),
                        a.fetched_bytes + within * (b.fetched_bytes - a.fetched_bytes)};
}
