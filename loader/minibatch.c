#include "loader/minibatch.h"

#include <string.h>
#include <time.h>

#include "base/budget.h"

gnn_pool *gnn_pool_create(void)
{
    gnn_pool *p = gnn_calloc(1, sizeof *p);
    if (!p) return NULL;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&p->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&p->lock, NULL);
    return p;
}

static void destroy_pool(gnn_pool *p)
{
    pthread_cond_destroy(&p->changed);
    pthread_mutex_destroy(&p->lock);
    gnn_free(p);
}

static void destroy_minibatch(gnn_minibatch *b)
{
    for (int32_t i = 0; i < b->n_buffers; i++) gnn_buffer_free(&b->buffers[i]);
    gnn_free(b->buffers);
    gnn_free(b->fields);
    gnn_free(b);
}

gnn_minibatch *gnn_pool_take(gnn_pool *p)
{
    gnn_minibatch *b = p->idle;
    if (b) p->idle = b->next_idle, p->n_idle--;
    else if (!(b = gnn_calloc(1, sizeof *b))) return NULL;
    *b = (gnn_minibatch){b->fields, b->buffers, .n_buffers = b->n_buffers, .max_bytes = SIZE_MAX, .pool = p};
    p->n_taken++;
    return b;
}

void gnn_pool_keep(gnn_pool *p, int64_t n_kept)
{
    pthread_mutex_lock(&p->lock);
    gnn_minibatch *idle = p->idle;
    p->idle = NULL, p->n_idle = 0, p->n_kept = n_kept;
    pthread_mutex_unlock(&p->lock);
    for (gnn_minibatch *next; idle; idle = next) next = idle->next_idle, destroy_minibatch(idle);
}

void gnn_pool_abandon(gnn_pool *p)
{
    if (!p) return;
    gnn_pool_keep(p, 0);
    pthread_mutex_lock(&p->lock);
    p->is_orphan = true;
    bool is_unused = !p->n_taken;
    pthread_mutex_unlock(&p->lock);
    if (is_unused) destroy_pool(p);
}

void gnn_minibatch_free(gnn_minibatch *b)
{
    if (!b) return;
    gnn_pool *p = b->pool;
    pthread_mutex_lock(&p->lock);
    if (p->n_taken-- + p->n_idle <= p->n_kept) b->next_idle = p->idle, p->idle = b, p->n_idle++;
    else destroy_minibatch(b); /* Under the lock, so that no thread starts another before its memory is back. */
    bool is_unused = p->is_orphan && !p->n_taken;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    if (is_unused) destroy_pool(p);
}

static gnn_status make_room(gnn_minibatch *b, gnn_error *err)
{
    if (b->n_fields < b->n_buffers) return GNN_OK;
    size_t n = 2 * (size_t)b->n_buffers + 16;
    gnn_field *fields = gnn_realloc(b->fields, n, sizeof *fields);
    if (fields) b->fields = fields;
    gnn_buffer *buffers = fields ? gnn_realloc(b->buffers, n, sizeof *buffers) : NULL;
    if (!buffers) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    memset(buffers + b->n_buffers, 0, (n - (size_t)b->n_buffers) * sizeof *buffers);
    b->buffers = buffers, b->n_buffers = (int32_t)n;
    return GNN_OK;
}

gnn_status gnn_minibatch_add(gnn_minibatch *b, const char *name, gnn_owner_of owner, gnn_element element, int64_t n,
                             int64_t width, void *data, gnn_error *err)
{
    static const size_t element_bytes[] = {
        [GNN_ELEMENT_I64] = 8, [GNN_ELEMENT_F32] = 4,  [GNN_ELEMENT_F64] = 8,
        [GNN_ELEMENT_F16] = 2, [GNN_ELEMENT_BF16] = 2, [GNN_ELEMENT_BOOL] = 1,
    };
    gnn_field f = {name, owner.type, owner.relation, element, .n_dims = 1, .shape = {n}};
    if (element == GNN_ELEMENT_TEXT) f.bytes = (size_t)width;
    else f.bytes = (size_t)n * element_bytes[element];
    if (element != GNN_ELEMENT_TEXT && width != GNN_VECTOR) f.n_dims = 2, f.shape[1] = width, f.bytes *= (size_t)width;
    memcpy(data, &f.data, sizeof f.data);
    b->bytes += gnn_round_up(f.bytes, 4 * GNN_KIB);
    if (b->only_counts) return GNN_OK;
    if (b->bytes > b->max_bytes)
        return gnn_fail(err, GNN_ENOMEM,
                        "a batch needs %s or more, far above the usual, and the budget has room for %s",
                        gnn_size_text(b->bytes).text, gnn_size_text(b->max_bytes).text);
    gnn_status rc = make_room(b, err);
    if (!rc) rc = gnn_buffer_reserve(&b->buffers[b->n_fields], f.bytes, 1, err);
    if (rc) return rc;
    f.data = b->buffers[b->n_fields].data;
    memcpy(data, &f.data, sizeof f.data);
    b->fields[b->n_fields++] = f;
    return GNN_OK;
}

gnn_status gnn_minibatch_put(gnn_minibatch *b, const char *name, gnn_owner_of owner, const int64_t *values, int64_t n,
                             gnn_error *err)
{
    int64_t *out;
    gnn_status rc = gnn_minibatch_add(b, name, owner, GNN_ELEMENT_I64, n, GNN_VECTOR, &out, err);
    if (out && n) memcpy(out, values, (size_t)n * sizeof *out);
    return rc;
}

const gnn_field *gnn_minibatch_fields(const gnn_minibatch *b, int32_t *n)
{
    *n = b->n_fields;
    return b->fields;
}

const gnn_field *gnn_minibatch_find(const gnn_minibatch *b, const char *name)
{
    for (int32_t i = 0; i < b->n_fields; i++)
        if (!strcmp(b->fields[i].name, name)) return &b->fields[i];
    return NULL;
}
