/* The external sort against qsort, from nothing to several levels of merging, and the reels that hold its runs. */
#include <stdio.h>
#include <unistd.h>

#include "base/random.h"
#include "ingest/sort.h"
#include "tests/check.h"

enum { CAPACITY = 8192 }; /* keys that fit in memory, which makes a merge take 4 runs */

static int compare_keys(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static gnn_status expect_next(void *context, uint64_t *keys, int64_t n_keys, gnn_error *err)
{
    (void)err;
    const uint64_t **next = context;
    assert_memory_equal(keys, *next, (size_t)n_keys * sizeof *keys);
    *next += n_keys;
    return GNN_OK;
}

static void check_sort(int64_t n_keys, int key_bits, int64_t capacity)
{
    char scratch[] = "sort-XXXXXX";
    uint64_t *keys = gnn_calloc((size_t)n_keys, sizeof *keys);
    require(keys && mkdtemp(scratch), "cannot set up");
    for (int64_t i = 0; i < n_keys; i++) keys[i] = gnn_key_fold((gnn_key)n_keys, (uint64_t)i) >> (64 - key_bits);

    gnn_error err;
    gnn_job job = {.scratch = scratch, .n_threads = 3};
    gnn_sorter *sorter;
    assert_ok(gnn_sorter_create(&job, "sorting", key_bits, n_keys, (size_t)capacity * 16, &sorter, &err));
    for (int64_t i = 0; i < n_keys; i += 777)
        assert_ok(gnn_sorter_add(sorter, keys + i, gnn_min(777, n_keys - i), &err));
    qsort(keys, (size_t)n_keys, sizeof *keys, compare_keys);
    const uint64_t *next = keys;
    assert_ok(gnn_sorter_drain(sorter, expect_next, &next, &err));
    assert_int_equal(next - keys, n_keys);
    assert_int_equal(job.spilled_bytes > 0, n_keys > capacity);
    gnn_sorter_destroy(sorter);
    gnn_free(keys);
    assert_int_equal(rmdir(scratch), 0);
}

static void sorts_any_number_of_runs(void **state)
{
    (void)state;
    static const int64_t runs[] = {0, 1, 2, 3, 4, 5, 16, 17};
    for (size_t i = 0; i < GNN_COUNT_OF(runs); i++)
        for (int extra = 0; extra < 2; extra++) check_sort(runs[i] * CAPACITY + extra, 40, CAPACITY);
}

static void sorts_keys_of_any_width(void **state)
{
    (void)state;
    static const int widths[] = {1, 2, 11, 12, 33, 54, 63, 64};
    for (size_t i = 0; i < GNN_COUNT_OF(widths); i++) {
        check_sort(150000, widths[i], 150000);
        check_sort(30000, widths[i], CAPACITY);
    }
}

/* Returns the bytes on the disk for each key. */
static double check_reel(const uint64_t *keys, int64_t n_keys, int key_bits)
{
    gnn_error err;
    gnn_job job = {.scratch = ".", .n_threads = 3};
    gnn_reel *reel;
    assert_ok(
        gnn_reel_create(&job, &(gnn_reel_options){key_bits, GNN_BLOCK_KEYS, .resident_bytes = 1000}, &reel, &err));
    assert_ok(gnn_reel_append(reel, keys, 1, &err));
    assert_ok(gnn_reel_append(reel, keys + 1, n_keys - 1, &err));
    assert_ok(gnn_reel_end_run(reel, &err));

    static uint64_t batch[GNN_KEY_BATCH];
    for (int pass = 0; pass < 2; pass++) {
        gnn_stretch run = {.ahead_bytes = GNN_MIB, .last_use = pass};
        const uint64_t *next = keys;
        assert_ok(gnn_reel_find_run(reel, &run, &err));
        for (int64_t n = 1; n; expect_next(&next, batch, n, &err))
            assert_ok(gnn_reel_read(reel, &run, GNN_BATCH_BLOCKS, batch, &n, &err));
        assert_int_equal(next - keys, n_keys);
    }
    gnn_reel_destroy(reel);
    return (double)job.spilled_bytes / (double)n_keys;
}

static void a_reel_keeps_any_keys_and_shrinks_sorted_ones(void **state)
{
    (void)state;
    static uint64_t keys[400001];
    const int64_t n = GNN_COUNT_OF(keys);
    for (int64_t i = 0; i < n; i++) keys[i] = gnn_key_fold(1, (uint64_t)i);
    assert_true(check_reel(keys, n, 64) < 8.01);
    for (int64_t i = 0; i < n; i++) keys[i] >>= 24;
    assert_true(check_reel(keys, n, 40) < 5.01);
    qsort(keys, (size_t)n, sizeof *keys, compare_keys);
    assert_true(check_reel(keys, n, 40) < 3); /* Their entropy is 2.85 bytes. */
    for (int64_t i = 0; i < n; i++) keys[i] = (uint64_t)i * 0x0101010101;
    assert_true(check_reel(keys, n, 52) < 4.01);
}

static void a_spill_is_addressed_past_4_gib(void **state)
{
    (void)state;
    gnn_error err;
    gnn_job job = {.scratch = "."};
    gnn_spill *spill;
    const int64_t far = (int64_t)5 << 30;
    char found[4];
    assert_ok(gnn_spill_create(&job, 0, &spill, &err));
    assert_ok(gnn_spill_write(spill, far, "far", sizeof found, &err));
    assert_ok(gnn_spill_write(spill, (uint32_t)far, "low", sizeof found, &err));
    assert_ok(gnn_spill_read(spill, &(gnn_stretch){.offset = far, .end = far + 4}, found, sizeof found, &err));
    assert_string_equal(found, "far");
    gnn_spill_destroy(spill);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_any_number_of_runs),
        cmocka_unit_test(sorts_keys_of_any_width),
        cmocka_unit_test(a_reel_keeps_any_keys_and_shrinks_sorted_ones),
        cmocka_unit_test(a_spill_is_addressed_past_4_gib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
