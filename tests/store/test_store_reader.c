/* Every engine gives the same bytes, at any cache range and row size, also where the system denies something. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "base/random.h"
#include "store/open_store.h"
#include "store/spool.h"
#include "tests/store/shop.h"

/* Byte tables, each of three chunks or more: the two tuned sizes, two odd ones, and one wider than a read. */
static const struct {
    const char *name;
    int32_t row_bytes;
    int64_t n_rows;
} shapes[] = {{"4", 4, 2200000}, {"8", 8, 1100000}, {"3", 3, 2100000}, {"404", 404, 20000}, {"wide", 2500001, 4}};

static const gnn_engine engines[] = {GNN_IO_AUTO, GNN_IO_PREAD, GNN_IO_MMAP};
static gnn_buffer noise; /* Every table is a prefix of this. */

static int write_tables(void **state)
{
    gnn_error err;
    gnn_writer *w;
    place_create(state);
    assert_ok(gnn_buffer_alloc(&noise, 10, GNN_MIB, &err));
    for (size_t i = 0; i < noise.capacity / 8; i++) ((uint64_t *)noise.data)[i] = gnn_key_fold(1, i);
    assert_ok(gnn_writer_create(((const place *)*state)->store.text, false, &w, &err));
    shop_fill(w, NULL);
    for (size_t i = 0; i < GNN_COUNT_OF(shapes); i++)
        gnn_test_array_write(w, GNN_OF_TYPE, 0, shapes[i].name, GNN_U8, shapes[i].n_rows, shapes[i].row_bytes,
                             noise.data);
    assert_ok(shop_publish(w, &err));
    gnn_writer_destroy(w);
    return 0;
}

static int remove_tables(void **state)
{
    gnn_buffer_free(&noise);
    return place_remove(state);
}

typedef struct opened {
    gnn_store *store;
    gnn_reader *reader;
    const gnn_array *array;
    gnn_table *table; /* with no cache */
} opened;

static opened open_table(const place *p, gnn_engine engine, const char *name, const gnn_observer *observer)
{
    gnn_error err;
    opened o;
    assert_ok(gnn_store_open(p->store.text, &o.store, &err));
    assert_ok(gnn_reader_open(o.store, engine, observer, &o.reader, &err));
    o.array = gnn_store_array(o.store, GNN_OF_TYPE, 0, name);
    assert_ok(gnn_table_open(o.reader, o.array, 0, 0, NULL, &o.table, &err));
    return o;
}

static void close_table(opened o)
{
    gnn_table_close(o.table);
    gnn_reader_close(o.reader);
    gnn_store_close(o.store);
}

static bool is_noise(const void *bytes, int64_t first, int64_t n, size_t row_bytes)
{
    return !memcmp(bytes, (const char *)noise.data + (size_t)first * row_bytes, (size_t)n * row_bytes);
}

static void expect_rows(gnn_reader *r, const gnn_table *t, size_t row_bytes, const int64_t *rows, int64_t n)
{
    gnn_error err;
    gnn_buffer out = {0};
    assert_ok(gnn_buffer_alloc(&out, (size_t)n, row_bytes, &err));
    int64_t n_hits = gnn_reader_counts(r).n_hits;
    assert_ok(gnn_reader_gather(r, t, rows, n, out.data, &err));
    for (int64_t i = 0; i < n; i++) {
        require(is_noise((char *)out.data + (size_t)i * row_bytes, rows[i], 1, row_bytes), "gathered row %ld", rows[i]);
        const void *where;
        if (!gnn_table_locate(t, &(gnn_node){(gnn_node)rows[i]}, 1, &where)) continue;
        require(is_noise(where, rows[i], 1, row_bytes), "located row %ld", rows[i]);
        n_hits++;
    }
    assert_int_equal(gnn_reader_counts(r).n_hits, n_hits);
    gnn_buffer_free(&out);
}

/* No rows; sparse ones; dense ones with repeats; a few in no order; and those on each side of every boundary. */
static void expect_patterns(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n_cached)
{
    static int64_t rows[15000];
    gnn_error err;
    gnn_table *t;
    const int64_t n_rows = a->spec.n_rows, counts[] = {0, 600, 15000};
    assert_ok(gnn_table_open(r, a, first, n_cached, NULL, &t, &err));
    for (size_t c = 0; c < GNN_COUNT_OF(counts); c++) {
        int64_t n = gnn_min(counts[c], n_rows + 1);
        for (int64_t i = 0; i < n; i++) rows[i] = (int64_t)((i + gnn_unit(gnn_key_fold(2, i))) * n_rows / n);
        expect_rows(r, t, a->row_bytes, rows, n);
    }
    int64_t n = 0;
    for (; n < gnn_min(100, n_rows); n++) rows[n] = (int64_t)gnn_below(gnn_key_fold(3, n), n_rows);
    const int64_t edges[] = {0, first, first + n_cached, (int64_t)1 << a->shift, n_rows};
    for (size_t e = 0; e < GNN_COUNT_OF(edges); e++)
        for (int64_t row = gnn_max(edges[e] - 1, 0); row <= edges[e] && row < n_rows; row++) rows[n++] = row;
    expect_rows(r, t, a->row_bytes, rows, n);
    gnn_table_close(t);
}

static void engines_agree_at_any_cache_range(void **state)
{
    for (size_t e = 0; e < GNN_COUNT_OF(engines); e++)
        for (size_t i = 0; i < GNN_COUNT_OF(shapes); i++) {
            opened o = open_table(*state, engines[e], shapes[i].name, NULL);
            int64_t n = shapes[i].n_rows;
            assert_true(o.array->n_chunks >= 3);
            expect_patterns(o.reader, o.array, 0, 0);
            expect_patterns(o.reader, o.array, 0, n / 3);
            expect_patterns(o.reader, o.array, n / 3, n / 2);
            expect_patterns(o.reader, o.array, 0, n);
            close_table(o);
        }
}

enum { N_LISTS = 4, MAX_LIST_ROWS = 120000 };

/* An empty list, a sparse one, and two dense ones that overlap. */
static void make_lists(int64_t n_rows, uint64_t seed, gnn_row_list *lists)
{
    static gnn_node nodes[N_LISTS][MAX_LIST_ROWS];
    const int64_t counts[N_LISTS] = {0, 50, MAX_LIST_ROWS, 9000};
    for (int k = 0; k < N_LISTS; k++) {
        lists[k] = (gnn_row_list){.nodes = nodes[k], .n = gnn_min(counts[k], n_rows)};
        for (int64_t i = 0; i < lists[k].n; i++)
            nodes[k][i] = (gnn_node)((i + gnn_unit(gnn_key_fold(seed + k, i))) * n_rows / lists[k].n);
    }
}

static void expect_pack(const gnn_row_list *list, const char *pack, size_t row_bytes)
{
    for (int64_t i = 0; i < list->n; i++)
        require(is_noise(pack + (size_t)i * row_bytes, list->nodes[i], 1, row_bytes), "row %u", list->nodes[i]);
}

static void one_pass_serves_many_lists_at_any_gap(void **state)
{
    gnn_error err;
    gnn_buffer packs[N_LISTS] = {0};
    gnn_row_list lists[N_LISTS];
    for (size_t i = 0; i < 2 * GNN_COUNT_OF(shapes); i++) {
        opened o = open_table(*state, engines[i % 2], shapes[i / 2].name, NULL);
        gnn_read_costs costs;
        assert_ok(gnn_reader_measure(o.reader, o.array, &costs, &err));
        assert_true(costs.seconds_per_byte > 0 && costs.max_gap_bytes >= 4096);
        gnn_reader_adopt(o.reader, &(gnn_read_costs){.max_gap_bytes = i % 2 ? 0 : 65536});
        make_lists(o.array->spec.n_rows, i, lists);
        for (int k = 0; k < N_LISTS; k++) {
            assert_ok(gnn_buffer_alloc(&packs[k], (size_t)lists[k].n, o.array->row_bytes, &err));
            lists[k].out = packs[k].data;
        }
        int64_t before = gnn_reader_counts(o.reader).read_bytes,
                table_bytes = o.array->spec.n_rows * shapes[i / 2].row_bytes;
        assert_ok(gnn_reader_fetch(o.reader, o.array, lists, N_LISTS, &err));
        if (i % 2 == 0) assert_in_range(gnn_reader_counts(o.reader).read_bytes - before, 1, table_bytes * 21 / 20);
        for (int k = 0; k < N_LISTS; k++) expect_pack(&lists[k], packs[k].data, o.array->row_bytes);
        gnn_reader_cancel(o.reader);
        assert_fails(gnn_reader_fetch(o.reader, o.array, lists, N_LISTS, &err), GNN_ESTOPPED, "interrupted");
        close_table(o);
    }
    for (int k = 0; k < N_LISTS; k++) gnn_buffer_free(&packs[k]);
}

static void spooled_rows_come_back(void **state)
{
    gnn_error err;
    gnn_buffer pack = {0};
    gnn_row_list lists[N_LISTS];
    const char *folder = getenv("GNN_BUILD") ? getenv("GNN_BUILD") : "."; /* $TMPDIR may be in memory. */
    if (!gnn_spool_capacity(folder)) skip();
    for (size_t i = 0; i < 2 * GNN_COUNT_OF(shapes); i++) {
        opened o = open_table(*state, engines[i % 2], shapes[i / 2].name, NULL);
        gnn_spool *spool;
        assert_ok(gnn_spool_create(folder, N_LISTS + 1, 100000, N_LISTS, o.array->row_bytes, &spool, &err));
        for (int first = 0; first < N_LISTS; first += 3) { /* The second round wraps, and overwrites. */
            make_lists(o.array->spec.n_rows, (uint64_t)first, lists);
            assert_ok(gnn_spool_fetch(spool, o.reader, o.array, lists, N_LISTS, first, NULL, &err));
            for (int k = 0; k < N_LISTS; k++) {
                assert_ok(gnn_spool_load(spool, (first + k) % (N_LISTS + 1), (size_t)lists[k].n * o.array->row_bytes,
                                         &pack, &err));
                expect_pack(&lists[k], pack.data, o.array->row_bytes);
            }
        }
        gnn_spool_destroy(spool);
        close_table(o);
    }
    gnn_buffer_free(&pack);
}

static void near_rows_share_a_read_and_nothing_is_allocated(void **state)
{
    gnn_error err;
    opened o = open_table(*state, GNN_IO_AUTO, "4", NULL);
    gnn_table *t;
    assert_ok(gnn_table_open(o.reader, o.array, 0, 10, NULL, &t, &err));
    const int64_t rows[] = {3, 9, 10, 10, 1035, 2061}; /* The last two gaps are 4096 and 4100 bytes. */
    uint32_t out[6];
    gnn_read_counts before = gnn_reader_counts(o.reader);
    int64_t n_allocations = gnn_allocation_count();
    assert_ok(gnn_reader_gather(o.reader, t, rows, 6, out, &err));
    gnn_read_counts after = gnn_reader_counts(o.reader);
    assert_int_equal(gnn_allocation_count(), n_allocations);
    assert_true(after.n_hits == 2 && after.n_misses == 4 && after.n_reads == before.n_reads + 2);
    assert_in_range(after.read_bytes - before.read_bytes, 4108, 3 * 4096);
    gnn_table_close(t);
    close_table(o);
}

static void missing_rows_are_refused_and_the_reader_goes_on(void **state)
{
    for (size_t e = 0; e < GNN_COUNT_OF(engines); e++) {
        gnn_error err;
        opened o = open_table(*state, engines[e], "4", NULL);
        gnn_table *t;
        uint32_t out[3];
        assert_fails(gnn_table_open(o.reader, o.array, 1, 2200000, NULL, &t, &err), GNN_ERANGE, "no row 2200000");
        assert_fails(gnn_array_load(o.reader, o.array, -1, 1, out, &err), GNN_ERANGE, "no row -1");
        assert_ok(gnn_table_open(o.reader, o.array, 10, 10, NULL, &t, &err));
        assert_fails(gnn_reader_gather(o.reader, t, (int64_t[]){1, 15, INT64_MAX}, 3, out, &err), GNN_ERANGE,
                     "type/0/4 has 2200000 rows");
        assert_fails(gnn_reader_gather(o.reader, t, (int64_t[]){INT64_MIN}, 1, out, &err), GNN_ERANGE, "no row -");
        expect_rows(o.reader, t, 4, (int64_t[]){1, 15, 2199999}, 3);
        gnn_table_close(t);
        close_table(o);
    }
}

typedef struct tour {
    opened o;
    int64_t next, stop_at;
} tour;

static gnn_status visit_and_gather(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    tour *t = context;
    if (first >= t->stop_at) return gnn_fail(err, GNN_ESTOPPED, "enough");
    assert_int_equal(first, t->next);
    expect_rows(t->o.reader, t->o.table, 404, &first, 1);
    assert_true(is_noise(rows, first, n, 404));
    t->next += n;
    return GNN_OK;
}

static void scan_visits_rows_in_order_and_can_stop(void **state)
{
    for (size_t e = 0; e < GNN_COUNT_OF(engines); e++) {
        gnn_error err;
        tour t = {open_table(*state, engines[e], "404", NULL), 7, 5000};
        assert_fails(gnn_array_scan(t.o.reader, t.o.array, 7, 19990, visit_and_gather, &t, &err), GNN_ESTOPPED,
                     "enough");
        t.stop_at = INT64_MAX;
        assert_ok(gnn_array_scan(t.o.reader, t.o.array, t.next, 19997 - t.next, visit_and_gather, &t, &err));
        assert_int_equal(t.next, 19997);
        close_table(t.o);
    }
}

/* Stands a sparse file and an array of 2^33 rows, whose last chunk lies past 8 GiB, in for an open store's own. */
static void rows_and_offsets_pass_32_bits(void **state)
{
    const int64_t n_rows = (int64_t)1 << 33, far = ((int64_t)1 << 33) + 4096;
    static gnn_chunk chunks[1 << 14];
    chunks[GNN_COUNT_OF(chunks) - 1].offset = far;
    const gnn_array a = {
        .spec.n_rows = n_rows, .row_bytes = 8, .shift = 19, .n_chunks = GNN_COUNT_OF(chunks), .chunks = chunks};
    gnn_error err;
    gnn_store s = {.path = "sparse", .direct_fd = -1, .alignment = 4096, .file_bytes = far + (4 << 20)};
    s.fd = open(gnn_test_join(((const place *)*state)->folder.text, "sparse").text, O_RDWR | O_CREAT, 0600);
    assert_ok(gnn_write_at(s.fd, s.path, "the last", 8, s.file_bytes - 8, &err));
    s.map = mmap(NULL, (size_t)s.file_bytes, PROT_READ, MAP_SHARED, s.fd, 0);
    for (size_t e = 0; e < GNN_COUNT_OF(engines); e++) {
        gnn_reader *r;
        gnn_table *t;
        char out[16];
        assert_ok(gnn_reader_open(&s, engines[e], NULL, &r, &err));
        assert_ok(gnn_table_open(r, &a, 0, 0, NULL, &t, &err));
        assert_ok(gnn_reader_gather(r, t, (int64_t[]){UINT32_MAX, n_rows - 1}, 2, out, &err));
        assert_memory_equal(out, "\0\0\0\0\0\0\0\0the last", 16);
        gnn_table_close(t);
        gnn_reader_close(r);
    }
    munmap((void *)s.map, (size_t)s.file_bytes);
    close(s.fd);
}

static void file_cut_while_open_is_an_error(void **state)
{
    gnn_error err;
    place p = *(const place *)*state;
    p.store = gnn_test_join(p.folder.text, "cut");
    shop_write(p.store.text, NULL);
    opened readers[] = {open_table(&p, GNN_IO_AUTO, GNN_IDS, NULL), open_table(&p, GNN_IO_PREAD, GNN_IDS, NULL)};
    assert_int_equal(truncate(gnn_test_join(p.store.text, "data.mdb").text, readers[0].array->chunks[0].offset + 1), 0);
    for (size_t i = 0; i < GNN_COUNT_OF(readers); i++) {
        int64_t out[2];
        assert_fails(gnn_reader_gather(readers[i].reader, readers[i].table, (int64_t[]){2, 0}, 2, out, &err), GNN_EIO,
                     "ends early");
        close_table(readers[i]);
    }
}

/* From now on, this process's `call` fails with `code` whenever its third argument has one of `bits`, or always if 0.
 */
static void deny(unsigned call, unsigned bits, unsigned code)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, bits != 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {GNN_COUNT_OF(rules), rules};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void keep_note(void *context, const char *text)
{
    snprintf(context, sizeof(gnn_error), "%s", text);
}

static void read_after_a_note(const place *p, const char *text)
{
    gnn_error note = {""};
    opened o = open_table(p, GNN_IO_AUTO, "404", &(gnn_observer){.context = note.message, .note = keep_note});
    require(strstr(note.message, text), "the note was \"%s\"", note.message);
    expect_patterns(o.reader, o.array, 0, 100);
    close_table(o);
}

static void read_without_uring_or_direct(const place *p)
{
    gnn_error err;
    gnn_reader *r;
    opened o = open_table(p, GNN_IO_AUTO, "404", NULL);
    deny(SYS_io_uring_enter, 0, EPERM);
    expect_patterns(o.reader, o.array, 0, 0); /* A ring that stops working costs only speed. */
    deny(SYS_io_uring_setup, 0, EPERM);
    assert_fails(gnn_reader_open(o.store, GNN_IO_URING, NULL, &r, &err), GNN_EIO, "io_uring is not available");
    assert_ok(gnn_reader_open(o.store, GNN_IO_AUTO, NULL, &r, &err));
    assert_int_equal(gnn_reader_engine(r), GNN_IO_PREAD);
    read_after_a_note(p, o.store->direct_fd < 0 ? "O_DIRECT" : "reading with pread threads");
    deny(SYS_openat, O_DIRECT, EINVAL);
    read_after_a_note(p, "O_DIRECT is not available (Invalid argument)");
}

static void denials_are_told_and_survived(void **state)
{
    assert_int_equal(run_in_child(read_without_uring_or_direct, *state), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(engines_agree_at_any_cache_range),
        cmocka_unit_test(one_pass_serves_many_lists_at_any_gap),
        cmocka_unit_test(spooled_rows_come_back),
        cmocka_unit_test(near_rows_share_a_read_and_nothing_is_allocated),
        cmocka_unit_test(missing_rows_are_refused_and_the_reader_goes_on),
        cmocka_unit_test(scan_visits_rows_in_order_and_can_stop),
        cmocka_unit_test(rows_and_offsets_pass_32_bits),
        cmocka_unit_test(file_cut_while_open_is_an_error),
        cmocka_unit_test(denials_are_told_and_survived),
    };
    return cmocka_run_group_tests(tests, write_tables, remove_tables);
}
