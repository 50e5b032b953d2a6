#include "ingest/merge.h"

#include <assert.h>

#include "base/parallel.h"

enum { MAX_AHEAD_BYTES = 4 << 20, PREFETCH_KEYS = 16 };

typedef struct run {
    uint64_t waiting;     /* the key behind its head, loaded early because the next match waits for it */
    uint64_t *next, *end; /* what is left of its block */
} run;

/* One of two, which take turns at being filled and being visited. */
typedef struct batch {
    uint64_t *keys;
    int64_t n_keys;
    gnn_status rc;
    gnn_error err;
} batch;

/* A tournament tree: node i holds the smaller head of nodes 2i and 2i + 1, and run r's own is at n_runs + r. A run that
 * has ended plays UINT64_MAX. */
typedef struct merge {
    gnn_merge_pass *pass;
    int64_t n_runs;
    uint64_t *blocks;
    gnn_stretch stretches[GNN_MAX_FAN_IN];
    run runs[GNN_MAX_FAN_IN];
    uint64_t heads[2 * GNN_MAX_FAN_IN];
    uint32_t owners[2 * GNN_MAX_FAN_IN];
    batch filling, visiting;
    gnn_keys_fn *visit;
    void *context;
} merge;

static gnn_status refill(merge *m, uint32_t owner, gnn_error *err)
{
    uint64_t *block = m->blocks + owner * m->pass->block_keys;
    int64_t n;
    gnn_status rc = gnn_reel_read(m->pass->reel, &m->stretches[owner], 1, block, &n, err);
    if (rc || !n) block[0] = UINT64_MAX;
    m->runs[owner] = (run){0, block, block + gnn_max(n, 1)};
    return rc;
}

static inline gnn_status load_waiting(merge *m, uint32_t owner, gnn_error *err)
{
    run *r = &m->runs[owner];
    gnn_status rc = r->next == r->end ? refill(m, owner, err) : GNN_OK;
    __builtin_prefetch(r->next + PREFETCH_KEYS);
    r->waiting = *r->next++;
    return rc;
}

typedef struct player {
    uint64_t head;
    uint32_t owner;
} player;

/* Enters a run's waiting key, replays its matches up to the root, and returns the winner. */
static inline player advance(merge *m, size_t n_runs, uint32_t owner)
{
    uint64_t head = m->runs[owner].waiting;
    for (size_t node = n_runs + owner; node > 1; node >>= 1) {
        m->heads[node] = head;
        m->owners[node] = owner;
        uint64_t rival = m->heads[node ^ 1];
        owner ^= (owner ^ m->owners[node ^ 1]) & -(uint32_t)(rival < head); /* A branch here would be a coin toss. */
        head = rival < head ? rival : head;
    }
    return (player){m->heads[1] = head, m->owners[1] = owner};
}

static gnn_status fill(merge *m, gnn_error *err)
{
    uint64_t *keys = m->filling.keys;
    size_t n_runs = (size_t)m->n_runs;
    int64_t n = 0;
    for (player p = {m->heads[1], m->owners[1]}; n < GNN_KEY_BATCH && p.head != UINT64_MAX;) {
        keys[n++] = p.head;
        uint32_t owner = p.owner;
        p = advance(m, n_runs, owner);
        gnn_status rc = load_waiting(m, owner, err);
        if (rc) return rc;
    }
    m->filling.n_keys = n;
    return GNN_OK;
}

static void fill_or_visit(void *context, int64_t task)
{
    merge *m = context;
    batch *b = task ? &m->visiting : &m->filling;
    if (!task) b->rc = fill(m, &b->err);
    else if (b->n_keys) b->rc = m->visit(m->context, b->keys, b->n_keys, &b->err);
}

static gnn_status open_runs(merge *m, gnn_error *err)
{
    gnn_merge_pass *pass = m->pass;
    int64_t ahead_bytes = gnn_min(pass->ahead_bytes / m->n_runs, MAX_AHEAD_BYTES);
    for (uint32_t i = 0; i < m->n_runs; i++) {
        m->stretches[i] = (gnn_stretch){.offset = pass->offset, .ahead_bytes = ahead_bytes, .last_use = true};
        gnn_status rc = gnn_reel_find_run(pass->reel, &m->stretches[i], err);
        if (!rc) rc = load_waiting(m, i, err);
        advance(m, (size_t)m->n_runs, i);
        if (!rc) rc = load_waiting(m, i, err);
        if (rc) return rc;
        pass->offset = m->stretches[i].end;
    }
    return GNN_OK;
}

static gnn_status take_turn(merge *m, gnn_error *err)
{
    gnn_merge_pass *pass = m->pass;
    gnn_parallel_for(pass->job->n_threads, 2, fill_or_visit, m);
    batch filled = m->filling, visited = m->visiting;
    if (filled.rc || visited.rc) {
        *err = filled.rc ? filled.err : visited.err;
        return filled.rc ? filled.rc : visited.rc;
    }
    m->filling = visited;
    m->visiting = filled;
    pass->n_done += visited.n_keys;
    return gnn_progress(pass->job->observer, pass->stage, pass->n_done, pass->n_keys, err);
}

gnn_status gnn_merge_runs(gnn_merge_pass *pass, int64_t n_runs, gnn_keys_fn *visit, void *context, gnn_error *err)
{
    assert(n_runs >= 1 && n_runs <= GNN_MAX_FAN_IN);
    gnn_buffer memory = {0};
    gnn_status rc = gnn_buffer_alloc(&memory, (size_t)(2 * GNN_KEY_BATCH + n_runs * pass->block_keys + PREFETCH_KEYS),
                                     sizeof(uint64_t), err);
    if (rc) return rc;
    uint64_t *keys = memory.data;
    merge m = {.pass = pass, .n_runs = n_runs, .blocks = keys + 2 * GNN_KEY_BATCH, .visit = visit, .context = context};
    m.filling.keys = keys;
    m.visiting.keys = keys + GNN_KEY_BATCH;
    rc = open_runs(&m, err);
    for (bool more = true; !rc && more; more = m.visiting.n_keys) rc = take_turn(&m, err);
    gnn_buffer_free(&memory);
    return rc;
}
