/* Compares a relation's CSR with its tables by edge id. Each side adds up a hash of every edge that it holds, so both
 * are read in order and nothing is held whole. */
#include "base/random.h"
#include "store/open_store.h"

/* An array of width 1 that is read in ascending order, a chunk at a time. One that is absent holds zeros. */
typedef struct column {
    const gnn_array *array;
    gnn_buffer piece;
    int64_t first, n_rows;
} column;

enum { SRC, DST, TIME, WEIGHT, ID, VALID, TEST, N_COLUMNS, OFFSETS = DST };

typedef struct side {
    gnn_reader *reader;
    column columns[N_COLUMNS];
    uint64_t sum;
    gnn_status rc; /* the first failure, after which all values are 0 */
    gnn_error *err;
} side;

static uint64_t value_at(side *s, int index, int64_t row)
{
    column *c = &s->columns[index];
    if (!c->array || s->rc) return 0;
    const size_t bytes = c->array->row_bytes;
    if (row >= c->first + c->n_rows) {
        c->first = row;
        c->n_rows = gnn_min((int64_t)(GNN_CHUNK_BYTES / bytes), c->array->spec.n_rows - row);
        if (!c->piece.data) s->rc = gnn_buffer_alloc(&c->piece, (size_t)c->n_rows, bytes, s->err);
        if (!s->rc) s->rc = gnn_array_load(s->reader, c->array, row, c->n_rows, c->piece.data, s->err);
        if (s->rc) return 0;
    }
    row -= c->first;
    return bytes == sizeof(uint32_t) ? ((const uint32_t *)c->piece.data)[row] : ((const uint64_t *)c->piece.data)[row];
}

static void add_edge(side *s, int64_t row, uint64_t id, uint64_t src, uint64_t dst)
{
    uint64_t hash = gnn_mix(gnn_mix(id + 1) ^ (src << 32 | dst));
    s->sum += gnn_mix(gnn_mix(hash ^ value_at(s, TIME, row)) ^ value_at(s, WEIGHT, row));
}

static void add_csr(side *s)
{
    for (int64_t dst = 0, edge = 0; dst + 1 < s->columns[OFFSETS].array->spec.n_rows && !s->rc; dst++)
        for (const int64_t end = (int64_t)value_at(s, OFFSETS, dst + 1); edge < end && !s->rc; edge++)
            add_edge(s, edge, value_at(s, ID, edge), value_at(s, SRC, edge), (uint64_t)dst);
}

/* Whether the split's list has this id next. */
static bool take_listed(side *s, int list, int64_t *n_taken, int64_t id)
{
    const gnn_array *a = s->columns[list].array;
    const bool listed = a && *n_taken < a->spec.n_rows && value_at(s, list, *n_taken) == (uint64_t)id;
    *n_taken += listed;
    return listed;
}

static void add_tables(side *s, const gnn_relation *r)
{
    const bool timed = s->columns[TIME].array;
    int64_t n_valid = 0, n_test = 0;
    for (int64_t id = 0; id < s->columns[SRC].array->spec.n_rows && !s->rc; id++) {
        if (!timed && (take_listed(s, VALID, &n_valid, id) || take_listed(s, TEST, &n_test, id))) continue;
        const uint64_t src = value_at(s, SRC, id), dst = value_at(s, DST, id);
        if (!r->is_reverse) add_edge(s, id, (uint64_t)id, src, dst);
        if (r->is_reverse || (r->undirected && src != dst)) add_edge(s, id, (uint64_t)id, dst, src);
    }
}

static void free_side(side *s)
{
    for (int i = 0; i < N_COLUMNS; i++) gnn_buffer_free(&s->columns[i].piece);
}

gnn_status gnn_store_verify_events(const gnn_store *store, gnn_reader *reader, int relation, gnn_error *err)
{
    static const char *const in_csr[N_COLUMNS] = {GNN_SOURCES, GNN_OFFSETS, GNN_TIMES, GNN_WEIGHTS, GNN_EDGE_IDS};
    static const char *const by_id[N_COLUMNS] = {GNN_EDGE_SRC, GNN_EDGE_DST, GNN_EDGE_TIMES, GNN_EDGE_WEIGHTS,
                                                 NULL,         GNN_VALID,    GNN_TEST};
    side csr = {reader, .err = err}, tables = csr;
    for (int i = 0; i < N_COLUMNS; i++) {
        if (in_csr[i]) csr.columns[i].array = gnn_store_array(store, GNN_OF_RELATION, relation, in_csr[i]);
        if (by_id[i]) tables.columns[i].array = gnn_store_edge_table(store, relation, by_id[i]);
    }
    if (!tables.columns[SRC].array) return GNN_OK;
    add_csr(&csr);
    free_side(&csr);
    tables.rc = csr.rc;
    add_tables(&tables, gnn_store_relation(store, relation));
    free_side(&tables);
    if (tables.rc || tables.sum == csr.sum) return tables.rc;
    return gnn_damaged(err, store->path, "the edges of relation %d do not match its tables by edge id", relation);
}
