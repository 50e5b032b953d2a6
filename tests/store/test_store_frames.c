/* Sparse features shrink, dense ones stay raw, and every way of reading gives the rows that were written or an error.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/random.h"
#include "store/open_reader.h"
#include "store/spool.h"
#include "tests/store/shop.h"

static const gnn_engine engines[] = {GNN_IO_AUTO, GNN_IO_PREAD, GNN_IO_MMAP};

typedef struct shape {
    gnn_dtype dtype;
    int32_t width;
    int64_t n_rows;
    double density, late_density; /* of the first and second half of the rows */
    bool binary;
    const char *compressed; /* a digit for each chunk */
} shape;

static size_t row_bytes_of(const shape *s)
{
    return (size_t)s->width * gnn_dtype_bytes(s->dtype);
}

static gnn_buffer make_rows(const shape *s)
{
    gnn_error err;
    gnn_buffer rows = {0};
    assert_ok(gnn_buffer_alloc(&rows, (size_t)s->n_rows, row_bytes_of(s), &err));
    size_t n = (size_t)s->n_rows * (size_t)s->width, value_bytes = gnn_dtype_bytes(s->dtype);
    for (size_t i = 0; i < n; i++) {
        if (gnn_unit(gnn_key_fold(1, i)) >= (i < n / 2 ? s->density : s->late_density)) continue;
        uint32_t finite = s->binary ? 0x3c003c00 : (uint32_t)gnn_key_fold(2, i) & 0xbfffbfff;
        memcpy((char *)rows.data + i * value_bytes, &finite, value_bytes);
    }
    return rows;
}

static void write_store(const char *path, const shape *s, const char *rows, int64_t rows_per_append)
{
    gnn_error err;
    gnn_writer *w;
    gnn_array_writer *a;
    gnn_buffer ids = {0}, by_id = {0};
    assert_ok(gnn_buffer_alloc(&ids, (size_t)s->n_rows, sizeof(int64_t), &err));
    assert_ok(gnn_buffer_alloc(&by_id, (size_t)s->n_rows, sizeof(gnn_node), &err));
    for (int64_t v = 0; v < s->n_rows; v++) ((int64_t *)ids.data)[v] = ((gnn_node *)by_id.data)[v] = (gnn_node)v;
    assert_ok(gnn_writer_create(path, true, &w, &err));
    gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_IDS, GNN_I64, s->n_rows, 1, ids.data);
    gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_BY_ID, GNN_U32, s->n_rows, 1, by_id.data);
    gnn_array_spec spec = {.name = GNN_FEATURES, .dtype = s->dtype, .width = s->width};
    assert_ok(gnn_writer_begin(w, &spec, &a, &err));
    for (int64_t at = 0; at < s->n_rows; at += rows_per_append)
        assert_ok(
            gnn_writer_append(a, rows + (size_t)at * row_bytes_of(s), gnn_min(rows_per_append, s->n_rows - at), &err));
    assert_ok(gnn_writer_finish(a, &err));
    assert_ok(gnn_writer_publish(w, &(gnn_node_type){.name = "node", .n_nodes = s->n_rows}, 1, NULL, 0, &err));
    gnn_writer_destroy(w);
    gnn_buffer_free(&ids);
    gnn_buffer_free(&by_id);
}

static const gnn_array *open_features(const char *path, gnn_store **store)
{
    gnn_error err;
    assert_ok(gnn_store_open(path, store, &err));
    return gnn_store_array(*store, GNN_OF_TYPE, 0, GNN_FEATURES);
}

static void expect_rows(const gnn_array *a, const char *written, const int64_t *rows, int64_t n, const char *got)
{
    for (int64_t i = 0; i < n; i++)
        require(!memcmp(got + (size_t)i * a->row_bytes, written + (size_t)rows[i] * a->row_bytes, a->row_bytes),
                "row %ld of width %d", rows[i], a->spec.width);
}

enum { N_LISTS = 3, MAX_ROWS = 3000 };

/* An empty list, a thin one and a thick one, which overlap and have repeats. */
static void make_lists(int64_t n_rows, gnn_row_list *lists)
{
    static int64_t rows[N_LISTS][MAX_ROWS];
    const int64_t counts[N_LISTS] = {0, 40, MAX_ROWS};
    for (int k = 0; k < N_LISTS; k++) {
        lists[k] = (gnn_row_list){.rows = rows[k], .n = gnn_min(counts[k], n_rows)};
        for (int64_t i = 0; i < lists[k].n; i++)
            rows[k][i] = i % 7 == 6 ? rows[k][i - 1] : i * (n_rows - 1) / (lists[k].n - 1);
    }
}

static void expect_fetches(gnn_reader *r, const gnn_array *a, const char *written)
{
    gnn_error err;
    gnn_buffer packs[N_LISTS] = {0};
    gnn_row_list lists[N_LISTS];
    make_lists(a->spec.n_rows, lists);
    for (int k = 0; k < N_LISTS; k++) {
        assert_ok(gnn_buffer_alloc(&packs[k], (size_t)lists[k].n, a->row_bytes, &err));
        lists[k].out = packs[k].data;
    }
    int64_t n_allocations = gnn_allocation_count();
    assert_ok(gnn_reader_fetch(r, a, lists, N_LISTS, &err));
    assert_int_equal(gnn_allocation_count(), n_allocations);
    for (int k = 0; k < N_LISTS; k++) {
        expect_rows(a, written, lists[k].rows, lists[k].n, packs[k].data);
        gnn_buffer_free(&packs[k]);
    }
}

/* Loads a range that cuts frames, then gathers rows in no order from around a cache. */
static void expect_loads_and_gathers(gnn_reader *r, const gnn_array *a, const char *written)
{
    gnn_error err;
    gnn_buffer out = {0};
    gnn_table *t;
    int64_t n_rows = a->spec.n_rows, rows[60], n = gnn_min(GNN_COUNT_OF(rows), n_rows);
    assert_ok(gnn_buffer_alloc(&out, (size_t)n_rows, a->row_bytes, &err));
    assert_ok(gnn_array_load(r, a, 1, n_rows - 2, out.data, &err));
    assert_int_equal(memcmp(out.data, written + a->row_bytes, (size_t)(n_rows - 2) * a->row_bytes), 0);
    assert_ok(gnn_table_open(r, a, n_rows / 3, n_rows / 3, NULL, &t, &err));
    for (int64_t i = 0; i < n; i++) rows[i] = i ? (int64_t)gnn_below(gnn_key_fold(3, i), n_rows) : n_rows - 1;
    assert_ok(gnn_reader_gather(r, t, rows, n, out.data, &err));
    expect_rows(a, written, rows, n, out.data);
    gnn_table_close(t);
    gnn_buffer_free(&out);
}

static void expect_chunks(const gnn_array *a, const char *compressed)
{
    assert_int_equal(a->n_chunks, strlen(compressed));
    assert_int_equal(a->compressed, strchr(compressed, '1') != NULL);
    for (int64_t i = 0; i < a->n_chunks; i++) {
        require(a->chunks[i].compressed == (compressed[i] == '1'), "chunk %ld of width %d", i, a->spec.width);
        assert_in_range(gnn_chunk_stored_bytes(a, i), 1, gnn_chunk_bytes(a, i) / (compressed[i] == '1' ? 3 : 1));
    }
}

static void rows_come_back_on_every_engine(void **state)
{
    static const shape shapes[] = {
        {GNN_F32, 1433, 1301, 0.01, 0.01, true, "111"}, {GNN_F32, 500, 4501, 0.1, 0.1, false, "111"},
        {GNN_F16, 745, 4501, 0.35, 0.35, true, "111"},  {GNN_BF16, 3, 1100001, 0.05, 0.05, false, "111"},
        {GNN_F32, 1, 1100001, 0, 0, false, "11"},       {GNN_F32, 131072, 19, 0.01, 0.01, false, "111"},
        {GNN_F32, 131073, 9, 0.01, 0.01, false, "000"}, /* too wide for a frame */
        {GNN_F32, 100, 20001, 0.02, 1, false, "100"},   {GNN_F32, 100, 18001, 1, 0.02, false, "011"},
        {GNN_F32, 100, 9000, 0.4, 0.4, false, "00"},    {GNN_F16, 128, 20000, 1, 1, false, "00"},
    };
    const place *p = *state;
    gnn_error err;
    for (const shape *s = shapes; s < shapes + GNN_COUNT_OF(shapes); s++) {
        gnn_buffer rows = make_rows(s);
        gnn_store *store;
        write_store(p->store.text, s, rows.data, s->n_rows);
        const gnn_array *a = open_features(p->store.text, &store);
        expect_chunks(a, s->compressed);
        assert_ok(gnn_store_verify(store, NULL, &err));
        for (size_t e = 0; e < GNN_COUNT_OF(engines); e++) {
            gnn_reader *r;
            assert_ok(gnn_reader_open(store, engines[e], NULL, &r, &err));
            assert_int_equal(gnn_reader_maps(r, a), engines[e] == GNN_IO_MMAP && !a->compressed);
            expect_loads_and_gathers(r, a, rows.data);
            if (!gnn_reader_maps(r, a)) expect_fetches(r, a, rows.data);
            gnn_reader_close(r);
        }
        gnn_store_close(store);
        gnn_buffer_free(&rows);
    }
}

static const shape mixed = {GNN_F32, 100, 40001, 0.02, 1, false, "11000"};

static void spooled_rows_come_back_decoded(void **state)
{
    const place *p = *state;
    const char *folder = getenv("GNN_BUILD") ? getenv("GNN_BUILD") : "."; /* $TMPDIR may be in memory. */
    if (!gnn_spool_capacity(folder)) skip();
    gnn_error err;
    gnn_store *store;
    gnn_spool *spool;
    gnn_buffer rows = make_rows(&mixed), pack = {0};
    write_store(p->store.text, &mixed, rows.data, mixed.n_rows);
    const gnn_array *a = open_features(p->store.text, &store);
    assert_ok(gnn_spool_create(folder, N_LISTS, 0, N_LISTS, a->row_bytes, &spool, &err));
    for (size_t e = 0; e < GNN_COUNT_OF(engines); e++) {
        gnn_reader *r;
        gnn_row_list lists[N_LISTS];
        make_lists(mixed.n_rows, lists);
        assert_ok(gnn_reader_open(store, engines[e], NULL, &r, &err));
        assert_ok(gnn_spool_fetch(spool, r, a, lists, N_LISTS, (int)e, NULL, &err));
        for (int k = 0; k < N_LISTS; k++) {
            assert_ok(gnn_spool_load(spool, ((int)e + k) % N_LISTS, (size_t)lists[k].n * a->row_bytes, &pack, &err));
            expect_rows(a, rows.data, lists[k].rows, lists[k].n, pack.data);
        }
        gnn_reader_close(r);
    }
    gnn_spool_destroy(spool);
    gnn_store_close(store);
    gnn_buffer_free(&pack);
    gnn_buffer_free(&rows);
}

static void cuts_between_appends_leave_no_trace(void **state)
{
    const place *p = *state;
    gnn_store *whole, *cut;
    gnn_buffer rows = make_rows(&mixed);
    write_store(p->store.text, &mixed, rows.data, mixed.n_rows);
    expect_chunks(open_features(p->store.text, &whole), mixed.compressed);
    write_store(p->store.text, &mixed, rows.data, 37);
    const gnn_array *a = gnn_store_array(whole, GNN_OF_TYPE, 0, GNN_FEATURES), *b = open_features(p->store.text, &cut);
    assert_int_equal(gnn_store_fingerprint(whole), gnn_store_fingerprint(cut));
    for (int64_t i = 0; i < a->n_chunks; i++) {
        size_t bytes = gnn_chunk_stored_bytes(a, i);
        assert_int_equal(gnn_chunk_stored_bytes(b, i), bytes);
        assert_int_equal(memcmp(whole->map + a->chunks[i].offset, cut->map + b->chunks[i].offset, bytes), 0);
    }
    gnn_store_close(whole);
    gnn_store_close(cut);
    gnn_buffer_free(&rows);
}

static void one_row_costs_one_small_read(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *store;
    gnn_reader *r;
    gnn_buffer rows = make_rows(&mixed);
    char out[400];
    write_store(p->store.text, &mixed, rows.data, mixed.n_rows);
    const gnn_array *a = open_features(p->store.text, &store);
    assert_ok(gnn_reader_open(store, GNN_IO_AUTO, NULL, &r, &err));
    gnn_row_list list = {.rows = (int64_t[]){9001}, .n = 1, .out = out};
    assert_ok(gnn_reader_fetch(r, a, &list, 1, &err));
    expect_rows(a, rows.data, list.rows, 1, out);
    assert_int_equal(gnn_reader_counts(r).n_reads, 1);
    assert_in_range(gnn_reader_counts(r).read_bytes, 1, 2 * GNN_BLOCK_BYTES);
    gnn_reader_close(r);
    gnn_store_close(store);
    gnn_buffer_free(&rows);
}

static void flip(int fd, int64_t bit)
{
    gnn_error err;
    unsigned char byte = 0;
    assert_ok(gnn_read_at(fd, "store", &byte, 1, bit / 8, NULL, &err));
    byte ^= 1 << bit % 8;
    assert_ok(gnn_write_at(fd, "store", &byte, 1, bit / 8, &err));
}

enum { SMALL_ROWS = 10, SMALL_WIDTH = 256 };

/* Tells whether damage is reported, alike by a fetch and a load. If it is not, the rows must be intact. */
static bool is_noticed(gnn_reader *r, const gnn_array *a, const void *written)
{
    gnn_error err;
    float fetched[SMALL_ROWS][SMALL_WIDTH], loaded[SMALL_ROWS][SMALL_WIDTH];
    gnn_node nodes[SMALL_ROWS];
    for (gnn_node v = 0; v < SMALL_ROWS; v++) nodes[v] = v;
    gnn_status rc =
        gnn_reader_fetch(r, a, &(gnn_row_list){.nodes = nodes, .n = SMALL_ROWS, .out = (char *)fetched}, 1, &err);
    assert_int_equal(gnn_array_load(r, a, 0, SMALL_ROWS, loaded, &err), rc);
    if (rc) {
        assert_fails(rc, GNN_ECORRUPT, "of type/0/features do not decompress");
        return true;
    }
    assert_memory_equal(fetched, written, sizeof fetched);
    assert_memory_equal(loaded, written, sizeof loaded);
    return false;
}

static void every_flipped_bit_is_noticed_or_harmless(void **state)
{
    const place *p = *state;
    const shape small = {GNN_F32, SMALL_WIDTH, SMALL_ROWS, 0.01, 0.01, false, "1"};
    gnn_error err;
    gnn_store *store, *damaged;
    gnn_reader *r;
    gnn_buffer rows = make_rows(&small);
    write_store(p->store.text, &small, rows.data, small.n_rows);
    const gnn_array *a = open_features(p->store.text, &store);
    expect_chunks(a, small.compressed);
    assert_ok(gnn_reader_open(store, GNN_IO_AUTO, NULL, &r, &err));
    const int64_t first = a->chunks[0].offset * 8, index = gnn_row_end(a, SMALL_ROWS - 1) * 8;
    int fd = open(p->file.text, O_RDWR), n_noticed = 0;
    for (int64_t bit = first; bit < index; bit++) {
        flip(fd, bit);
        n_noticed += is_noticed(r, a, rows.data);
        flip(fd, bit);
    }
    assert_true(n_noticed > (index - first) * 9 / 10);
    assert_false(is_noticed(r, a, rows.data));
    for (int64_t bit = index; bit < index + 8 * (int64_t)gnn_index_bytes(gnn_frames_in(a, SMALL_ROWS)); bit++) {
        flip(fd, bit);
        assert_fails(gnn_store_open(p->store.text, &damaged, &err), GNN_ECORRUPT, "index of chunk type/0/features/0");
        flip(fd, bit);
    }
    close(fd);
    gnn_reader_close(r);
    gnn_store_close(store);
    gnn_buffer_free(&rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_place(rows_come_back_on_every_engine),           test_in_place(spooled_rows_come_back_decoded),
        test_in_place(cuts_between_appends_leave_no_trace),      test_in_place(one_row_costs_one_small_read),
        test_in_place(every_flipped_bit_is_noticed_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
