/* A cache of any size gives the rows that a load gives, and reads only what it lacks. */
#include "base/random.h"
#include "store/cache.h"
#include "store/catalog.h"
#include "tests/check.h"
#include "tests/store/fixture.h"

enum { N_NODES = 3001, DIM = 100, MAX_ROWS = 5000 };

typedef struct table {
    const char *name;
    gnn_dtype dtype;
    int32_t width;
    int64_t n_rows;
} table;

/* Each ends inside a line. The second has two chunks, and the last is compressed. */
static const table tables[] = {{"u32", GNN_U32, 1, 100003},  {"i64", GNN_I64, 1, 530001},
                               {"odd", GNN_U8, 3, 90001},    {"byte", GNN_U8, 1, 200001},
                               {"wide", GNN_F32, 172, 2000}, {GNN_FEATURES, GNN_F32, DIM, N_NODES}};

static gnn_test_path folder;
static gnn_store *store;

static void write_table(gnn_writer *w, const table *t)
{
    size_t bytes = (size_t)(t->n_rows * t->width) * gnn_dtype_bytes(t->dtype);
    uint8_t *rows = gnn_calloc(bytes, 1);
    require(rows, "out of memory");
    for (size_t i = 0; i < bytes; i += t->width == DIM ? 148 : 1) rows[i] = (uint8_t)gnn_key_fold(1, i);
    gnn_test_array_write(w, GNN_OF_TYPE, 0, t->name, t->dtype, t->n_rows, t->width, rows);
    gnn_free(rows);
}

static int set_up(void **state)
{
    (void)state;
    gnn_error err;
    gnn_writer *w;
    static int64_t ids[N_NODES];
    static gnn_node by_id[N_NODES];
    for (int v = 0; v < N_NODES; v++) ids[v] = by_id[v] = (gnn_node)v;
    folder = gnn_test_folder_create();
    gnn_test_path path = gnn_test_join(folder.text, "store");
    assert_ok(gnn_writer_create(path.text, false, &w, &err));
    gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_IDS, GNN_I64, N_NODES, 1, ids);
    gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_BY_ID, GNN_U32, N_NODES, 1, by_id);
    for (size_t t = 0; t < GNN_COUNT_OF(tables); t++) write_table(w, &tables[t]);
    assert_ok(gnn_writer_publish(w, &(gnn_node_type){.name = "node", .n_nodes = N_NODES}, 1, NULL, 0, &err));
    gnn_writer_destroy(w);
    assert_ok(gnn_store_open(path.text, &store, &err));
    assert_true(gnn_store_array(store, GNN_OF_TYPE, 0, GNN_FEATURES)->compressed);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    gnn_store_close(store);
    gnn_test_folder_remove(folder.text);
    return 0;
}

typedef struct subject {
    const gnn_array *array;
    gnn_reader *reader;
    gnn_cache *cache;
    gnn_buffer loaded, got;
} subject;

static subject open_subject(const char *name, gnn_engine engine, double share)
{
    gnn_error err;
    const gnn_array *a = gnn_store_array(store, GNN_OF_TYPE, 0, name);
    subject s = {.array = a};
    assert_ok(gnn_reader_open(store, engine, NULL, &s.reader, &err));
    assert_ok(gnn_cache_open(s.reader, a, (size_t)(share * (double)gnn_cache_whole_bytes(a)), NULL, &s.cache, &err));
    assert_ok(gnn_buffer_alloc(&s.loaded, (size_t)a->spec.n_rows, a->row_bytes, &err));
    assert_ok(gnn_buffer_alloc(&s.got, MAX_ROWS, a->row_bytes, &err));
    assert_ok(gnn_array_load(s.reader, a, 0, a->spec.n_rows, s.loaded.data, &err));
    return s;
}

static void close_subject(subject *s)
{
    gnn_cache_close(s->cache);
    gnn_reader_close(s->reader);
    gnn_buffer_free(&s->loaded);
    gnn_buffer_free(&s->got);
}

/* Returns the misses. */
static int64_t expect_gather(const subject *s, const int64_t *rows, int64_t n)
{
    gnn_error err;
    size_t bytes = s->array->row_bytes;
    int64_t n_misses = 0, n_allocations = gnn_allocation_count();
    assert_ok(gnn_cache_gather(s->cache, s->reader, rows, n, s->got.data, &n_misses, &err));
    assert_int_equal(gnn_allocation_count(), n_allocations);
    for (int64_t i = 0; i < n; i++)
        require(
            !memcmp((char *)s->got.data + (size_t)i * bytes, (char *)s->loaded.data + (size_t)rows[i] * bytes, bytes),
            "row %ld of %s", rows[i], s->array->spec.name);
    return n_misses;
}

/* Runs from anywhere, with repeats of earlier rows, and both ends of the array. */
static void draw_rows(gnn_key key, int64_t n_rows, int run, int64_t *rows, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        gnn_key bits = gnn_key_fold(key, (uint64_t)i);
        if (i % run) rows[i] = (rows[i - 1] + 1) % n_rows;
        else if (i && bits % 4 == 0) rows[i] = rows[gnn_below(bits, (uint64_t)i)];
        else rows[i] = i ? (int64_t)gnn_below(bits, (uint64_t)n_rows) : n_rows - 1;
    }
}

static void test_gathers_match_a_load(void **state)
{
    (void)state;
    static int64_t rows[MAX_ROWS];
    const struct {
        gnn_engine engine;
        double share;
    } ways[] = {{GNN_IO_AUTO, 0}, {GNN_IO_PREAD, 0.3}, {GNN_IO_MMAP, 0.3}, {GNN_IO_AUTO, 0.99}, {GNN_IO_AUTO, 1}};
    const int sizes[] = {0, 1, 300, MAX_ROWS, 65, MAX_ROWS}, runs[] = {1, 1, 1, 20, 3, 2000};
    for (size_t t = 0; t < GNN_COUNT_OF(tables); t++)
        for (size_t w = 0; w < GNN_COUNT_OF(ways); w++) {
            subject s = open_subject(tables[t].name, ways[w].engine, ways[w].share);
            for (size_t k = 0; k < GNN_COUNT_OF(sizes); k++) {
                draw_rows(gnn_key_fold(w, k), tables[t].n_rows, runs[k], rows, sizes[k]);
                int64_t n_misses = expect_gather(&s, rows, sizes[k]);
                if (ways[w].share == 1) assert_int_equal(n_misses, 0);
            }
            close_subject(&s);
        }
}

static void test_rows_in_use_stay_while_others_pass(void **state)
{
    (void)state;
    subject s = open_subject("wide", GNN_IO_AUTO, 0.2);
    int64_t rows[110], n_misses = 0;
    for (int step = 0; step < 100; step++) {
        for (int i = 0; i < 110; i++) rows[i] = i < 100 ? 2 * (i * 37 % 1000) : 2 * (step * 10 + i - 100) + 1;
        n_misses += expect_gather(&s, rows, 110);
    }
    assert_in_range(n_misses, 100 + 1000, 100 + 1000 + 200);
    int64_t n_reads = gnn_reader_counts(s.reader).n_reads;
    assert_int_equal(expect_gather(&s, rows, 110), 0);
    assert_int_equal(gnn_reader_counts(s.reader).n_reads, n_reads);
    close_subject(&s);
}

static void test_a_failure_leaves_the_cache_usable(void **state)
{
    (void)state;
    gnn_error err;
    for (int is_whole = 0; is_whole < 2; is_whole++) {
        subject s = open_subject("u32", GNN_IO_AUTO, is_whole);
        const int64_t absent[] = {100003, -1, INT64_MAX, INT64_MIN};
        for (int64_t k = 0; k < 4; k++) {
            int64_t rows[] = {100002, 1000 * k, absent[k]};
            assert_fails(gnn_cache_gather(s.cache, s.reader, rows, 3, s.got.data, NULL, &err), GNN_ERANGE, "no row");
            expect_gather(&s, rows, 2);
        }
        gnn_reader *stopped;
        assert_ok(gnn_reader_open(store, GNN_IO_AUTO, NULL, &stopped, &err));
        gnn_reader_cancel(stopped);
        const int64_t row = 77777;
        assert_int_equal(gnn_cache_gather(s.cache, stopped, &row, 1, s.got.data, NULL, &err),
                         is_whole ? 0 : GNN_ESTOPPED);
        gnn_reader_close(stopped);
        expect_gather(&s, &row, 1);
        close_subject(&s);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_gathers_match_a_load),
        cmocka_unit_test(test_rows_in_use_stay_while_others_pass),
        cmocka_unit_test(test_a_failure_leaves_the_cache_usable),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
