/* A ledger holds what a plain array would, at any cache size, and within its bounds on disk and memory. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "tests/store/model.h"

typedef struct run {
    model m;
    snapshot sealed, kept, previous;
} run;

static void keep(run *r)
{
    gnn_error err;
    assert_ok(gnn_ledger_keep(r->m.ledger, &err));
    snapshot_copy(&r->previous, &r->kept, &r->m);
    snapshot_copy(&r->kept, &r->sealed, &r->m);
}

static void check_kept(const run *r)
{
    snapshot_check(&r->kept, &r->m);
    snapshot_check(&r->previous, &r->m);
}

static void reopen(run *r)
{
    gnn_error err;
    gnn_ledger_close(r->m.ledger);
    assert_ok(gnn_ledger_open(&r->m.spec, &r->m.ledger, &err));
    if (r->kept.version) assert_ok(gnn_ledger_restore(r->m.ledger, r->kept.version, &err));
    snapshot_copy(&r->sealed, &r->kept, &r->m);
    model_expect(&r->m, &r->kept);
}

static void close_run(run *r)
{
    gnn_error err;
    model_close(&r->m);
    snapshot_free(&r->sealed);
    snapshot_free(&r->kept);
    snapshot_free(&r->previous);
    assert_ok(gnn_ledger_remove(r->m.spec.folder, r->m.spec.name, &err));
    assert_int_equal(measure_folder(r->m.spec.folder).n_files, 0);
}

static void act_at_random(run *r)
{
    model *m = &r->m;
    int64_t choice = model_draw(m, 20);
    if (choice < 5) model_train(m, model_draw(m, 2 * m->spec.n_rows));
    else if (choice < 9) model_train(m, model_draw(m, 5));
    else if (choice < 12) snapshot_seal(&r->sealed, m);
    else if (choice < 14) gnn_ledger_revert(m->ledger), model_expect(m, &r->sealed);
    else if (choice < 15) model_clear(m);
    else if (choice < 16 || m->spec.is_scratch) model_check(m);
    else if (choice < 18) check_kept(r), keep(r);
    else if (choice < 19) snapshot_seal(&r->sealed, m), keep(r);
    else reopen(r);
}

static void test_any_sequence_matches_an_array(void **state)
{
    const struct {
        int64_t n_rows;
        size_t row_bytes;
        int64_t n_cached;
        bool is_scratch;
        int n_acts;
    } cases[] = {{12, 15000, 1, false, 200},   {300, 1000, 40, false, 300},   {300, 1000, 299, false, 200},
                 {300, 1000, 300, false, 300}, {300, 4088, 64, true, 100},    {300, 72, 1000, true, 200},
                 {40000, 8, 18000, false, 60}, {40000, 64, 40000, false, 60}, {3, 1200000, 2, false, 40}};
    for (size_t c = 0; c < GNN_COUNT_OF(cases); c++) {
        run r = {.m = model_open(*state, cases[c].n_rows, cases[c].row_bytes, cases[c].n_cached, cases[c].is_scratch)};
        r.m.spec.is_hot_first = c % 2; /* from the first reopening on */
        for (int i = 0; i < cases[c].n_acts; i++) act_at_random(&r);
        model_check(&r.m);
        check_kept(&r);
        if (cases[c].is_scratch) assert_int_equal(measure_folder(*state).n_files, 0);
        close_run(&r);
    }
}

enum { N_STEPS = 300, BATCH = 50, DEPTH = 3, N_SHARED = 600 };

typedef struct look_ahead {
    gnn_ledger *ledger;
    sem_t has_room, has_batch;
    int64_t rows[DEPTH][BATCH];
    void *where[DEPTH][BATCH];
    gnn_status statuses[DEPTH];
} look_ahead;

static void *pin_ahead(void *context)
{
    look_ahead *a = context;
    gnn_error err;
    for (uint64_t step = 0; step < N_STEPS; step++) {
        sem_wait(&a->has_room);
        int64_t *rows = a->rows[step % DEPTH];
        for (uint64_t i = 0; i < BATCH; i++) rows[i] = (int64_t)gnn_below(gnn_key_fold(gnn_mix(step), i), N_SHARED);
        a->statuses[step % DEPTH] = gnn_ledger_pin(a->ledger, rows, BATCH, a->where[step % DEPTH], &err);
        sem_post(&a->has_batch);
    }
    return NULL;
}

static void take_step(run *r, look_ahead *a, int step)
{
    gnn_error err;
    model *m = &r->m;
    sem_wait(&a->has_batch);
    assert_int_equal(a->statuses[step % DEPTH], GNN_OK);
    for (int i = 0; i < BATCH; i++) {
        void *row = a->where[step % DEPTH][i];
        uint64_t *stamp = &m->stamps[a->rows[step % DEPTH][i]];
        assert_true(has_stamp(row, m->spec.row_bytes, *stamp));
        stamp_row(row, m->spec.row_bytes, *stamp = gnn_key_fold(*stamp, (uint64_t)step));
        gnn_ledger_mark(m->ledger, row);
    }
    if (step % 3 == 0) assert_ok(model_step(m, 10, N_SHARED, &err));
    gnn_ledger_unpin(m->ledger, a->where[step % DEPTH], BATCH);
    sem_post(&a->has_room);
    if (step % 40 == 0) snapshot_seal(&r->sealed, m), keep(r);
}

static void test_one_thread_pins_while_another_trains(void **state)
{
    const int64_t sizes[] = {DEPTH * BATCH + 10, N_SHARED};
    for (size_t k = 0; k < GNN_COUNT_OF(sizes); k++) {
        run r = {.m = model_open(*state, N_SHARED, 520, sizes[k], false)};
        static look_ahead a;
        a.ledger = r.m.ledger;
        sem_init(&a.has_room, 0, DEPTH);
        sem_init(&a.has_batch, 0, 0);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, pin_ahead, &a), 0);
        for (int step = 0; step < N_STEPS; step++) take_step(&r, &a, step);
        pthread_join(thread, NULL);
        model_check(&r.m);
        check_kept(&r);
        close_run(&r);
    }
}

/* Of a million rows, a few are used. Far more than the bound is written, with seals and keeps at several paces. */
static void test_disk_use_follows_the_rows_in_use(void **state)
{
    enum { N_USED = 1000, ROW_BYTES = 400, FILE_BYTES = 2 * N_USED * (ROW_BYTES + 16) + 280 * 1024 };
    gnn_error err;
    run r = {.m = model_open(*state, 1000000, ROW_BYTES, 200, false)};
    json_t *version;
    for (int step = 1; step <= 900; step++) {
        assert_ok(model_step(&r.m, 200, N_USED, &err));
        if (step > 150 && step % (step < 800 ? 20 : 1) == 0) {
            assert_ok(gnn_ledger_seal(r.m.ledger, &version, &err));
            json_decref(version);
        }
        if (step > 300 && step % 60 == 0) assert_ok(gnn_ledger_keep(r.m.ledger, &err));
        assert_in_range(measure_folder(*state).bytes, 0, (step <= 150 ? 1 : step <= 300 ? 2 : 4) * FILE_BYTES);
    }
    gnn_ledger_close(r.m.ledger);
    r.m.ledger = NULL;
    assert_in_range(measure_folder(*state).bytes, N_USED * ROW_BYTES, 2 * FILE_BYTES);
    close_run(&r);
}

static void test_a_seal_writes_only_what_changed(void **state)
{
    for (int64_t n_cached = 500; n_cached <= 2000; n_cached *= 4) {
        run r = {.m = model_open(*state, 2000, 1000, n_cached, false)};
        model_train(&r.m, 1500);
        snapshot_seal(&r.kept, &r.m);
        int64_t bytes = measure_folder(*state).bytes;
        model_check(&r.m);
        snapshot_seal(&r.sealed, &r.m);
        assert_true(json_equal(r.kept.version, r.sealed.version));
        assert_int_equal(measure_folder(*state).bytes, bytes);
        model_train(&r.m, 10);
        snapshot_seal(&r.sealed, &r.m);
        assert_in_range(measure_folder(*state).bytes - bytes, 1000, 10 * 1016 + 2 * 4096);
        close_run(&r);
    }
}

static void test_a_scratch_ledger_that_fits_needs_no_folder(void **state)
{
    gnn_error err;
    gnn_test_path absent = gnn_test_join(*state, "absent");
    for (int64_t n_cached = 1000; n_cached <= 2000; n_cached *= 2) {
        model m = model_open(absent.text, 2000, 2048, n_cached, true);
        for (int step = 0; step < 20; step++) {
            assert_ok(model_step(&m, 500, 1000, &err));
            if (step == 5) model_clear(&m);
            if (step == 10) gnn_ledger_revert(m.ledger), model_expect(&m, &(snapshot){0});
        }
        json_t *version;
        assert_fails(gnn_ledger_seal(m.ledger, &version, &err), GNN_EIO, absent.text);
        model_close(&m);
    }
}

static void test_memory_follows_the_cache_and_the_rows_in_use(void **state)
{
    gnn_ledger_spec big = {*state, "table", false, 100000000, 64, 1000, false};
    assert_in_range(gnn_ledger_bytes(&big), 400000000, 400000000 + 6 * GNN_MIB);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* which fill what they allocate */
    enum { N_PAGES = 16384 };
    gnn_error err;
    run r = {.m = model_open(*state, N_PAGES, 4096, N_PAGES, false)};
    for (int epoch = 0; epoch < 2; epoch++) {
        model_train(&r.m, 50);
        snapshot_seal(&r.sealed, &r.m);
        model_clear(&r.m);
        gnn_ledger_revert(r.m.ledger), model_expect(&r.m, &r.sealed);
    }
    void *first;
    static unsigned char is_resident[N_PAGES];
    assert_ok(gnn_ledger_pin(r.m.ledger, &(int64_t){0}, 1, &first, &err));
    assert_int_equal(mincore(first, (size_t)N_PAGES * 4096, is_resident), 0);
    int n_resident = 0;
    for (int page = 0; page < N_PAGES; page++) n_resident += is_resident[page] & 1;
    assert_in_range(n_resident, 50, 100);
    close_run(&r);
#endif
}

static void test_a_refused_pin_holds_nothing(void **state)
{
    gnn_error err;
    model m = model_open(*state, 100, 64, 4, false);
    model_train(&m, 200);
    void *where[5];
    assert_fails(gnn_ledger_pin(m.ledger, (int64_t[]){1, 100}, 2, where, &err), GNN_ERANGE, "no row 100");
    assert_fails(gnn_ledger_pin(m.ledger, (int64_t[]){1, -1}, 2, where, &err), GNN_ERANGE, "no row -1");
    assert_fails(gnn_ledger_pin(m.ledger, (int64_t[]){0, 1, 2, 3, 4}, 5, where, &err), GNN_ENOMEM, "the 4 rows");
    model_check(&m);
    gnn_ledger *none;
    m.spec.row_bytes = 12;
    assert_fails(gnn_ledger_open(&m.spec, &none, &err), GNN_EUSAGE, "12 bytes");
    model_close(&m);
}

/* A change that is not marked lasts only as long as its row stays in the cache. */
static void test_hot_rows_outlast_a_stream_of_cold_ones(void **state)
{
    for (int is_hot_first = 0; is_hot_first < 2; is_hot_first++) {
        gnn_error err;
        gnn_ledger *l;
        assert_ok(gnn_ledger_open(&(gnn_ledger_spec){*state, "table", true, 1000, 8, 64, is_hot_first}, &l, &err));
        for (int64_t i = 0; i <= 500; i++) {
            void *row;
            assert_ok(gnn_ledger_pin(l, &(int64_t){i % 500 ? 100 + i : 3}, 1, &row, &err));
            assert_int_equal(*(int64_t *)row, i == 500 && is_hot_first);
            *(int64_t *)row = 1;
            gnn_ledger_unpin(l, &row, 1);
        }
        int64_t rows[64];
        void *where[64];
        for (int i = 0; i < 64; i++) rows[i] = 900 + i;
        assert_ok(gnn_ledger_pin(l, rows, 64, where, &err)); /* Hot rows give way if they must. */
        gnn_ledger_close(l);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(test_any_sequence_matches_an_array),
        test_in_folder(test_one_thread_pins_while_another_trains),
        test_in_folder(test_disk_use_follows_the_rows_in_use),
        test_in_folder(test_a_seal_writes_only_what_changed),
        test_in_folder(test_a_scratch_ledger_that_fits_needs_no_folder),
        test_in_folder(test_memory_follows_the_cache_and_the_rows_in_use),
        test_in_folder(test_hot_rows_outlast_a_stream_of_cold_ones),
        test_in_folder(test_a_refused_pin_holds_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
