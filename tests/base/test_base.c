#include <math.h>

#include "base/dtype.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/parallel.h"
#include "base/random.h"
#include "tests/check.h"

static gnn_error err;

static gnn_size parse_size(gnn_option_kind kind, const char *text, gnn_status expected)
{
    gnn_size size = {0};
    assert_int_equal(gnn_option_set(&(gnn_option){.name = "size", .kind = kind}, text, &size, &err), expected);
    return size;
}

static void sizes_are_powers_of_1024_or_shares(void **state)
{
    (void)state;
    assert_int_equal(gnn_size_bytes(parse_size(GNN_OPT_SIZE, "512M", GNN_OK), 0), 536870912);
    assert_int_equal(gnn_size_bytes(parse_size(GNN_OPT_SIZE, "1.5GiB", GNN_OK), 0), 1610612736);
    assert_int_equal(gnn_size_bytes(parse_size(GNN_OPT_SIZE, "2kb", GNN_OK), 0), 2048);
    assert_int_equal(gnn_size_bytes(parse_size(GNN_OPT_CACHE, "0", GNN_OK), 100), 0);
    assert_int_equal(gnn_size_bytes(parse_size(GNN_OPT_CACHE, "25%", GNN_OK), 4000), 1000);
    const char *wrong[] = {"", "G", "-1G", "2X", "1G%", "101%", "nan", "inf", "1e30", "2 G"};
    for (size_t i = 0; i < GNN_COUNT_OF(wrong); i++) parse_size(GNN_OPT_CACHE, wrong[i], GNN_EUSAGE);
    parse_size(GNN_OPT_SIZE, "10%", GNN_EUSAGE);
}

static void sizes_that_overflow_are_refused(void **state)
{
    (void)state;
    gnn_buffer b = {0};
    assert_fails(gnn_buffer_alloc(&b, SIZE_MAX / 2, 4, &err), GNN_ENOMEM, "out of memory");
    assert_fails(gnn_buffer_reserve(&b, (size_t)1 << 62, 4, &err), GNN_ENOMEM, "out of memory");
    assert_null(b.data);
}

static void every_finite_f16_converts_exactly(void **state)
{
    (void)state;
    for (int bits = 0; bits < 0x7c00; bits++) {
        int exponent = bits >> 10, fraction = bits & 1023;
        double wanted = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
        assert_true(gnn_f16_to_float((uint16_t)bits) == wanted);
        assert_true(gnn_f16_to_float((uint16_t)(bits | 0x8000)) == -wanted);
    }
}

/* Dropout's draws: the top bits of neighbouring columns, and of neighbouring nodes, must be independent. */
static void draws_of_neighbouring_counters_and_keys_are_independent(void **state)
{
    (void)state;
    enum { N_NODES = 2048, N_COLUMNS = 256, N_CELLS = 512 };
    double counts[N_CELLS] = {0}, expected = (double)N_NODES * N_COLUMNS / N_CELLS, chi_square = 0;
    gnn_key key = gnn_key_for(0, GNN_FOR_DROPOUT);
    for (uint64_t node = 0; node < 2 * N_NODES; node += 2)
        for (uint32_t j = 0; j < 2 * N_COLUMNS; j += 2) {
            gnn_key row = gnn_key_fold(key, node), next_row = gnn_key_fold(key, node + 1);
            counts[(gnn_random32(row, j) >> 29) * 64 + (gnn_random32(row, j + 1) >> 29) * 8 +
                   (gnn_random32(next_row, j) >> 29)]++;
        }
    for (int i = 0; i < N_CELLS; i++) chi_square += (counts[i] - expected) * (counts[i] - expected) / expected;
    assert_in_range(chi_square, 511 - 4 * 32, 511 + 4 * 32); /* Four standard deviations. */
}

enum { N_OUTER = 9, N_INNER = 50, N_ROUNDS = 200 };

static void count_visit(void *context, int64_t task)
{
    ((int *)context)[task]++;
}

static void run_inner_loop(void *context, int64_t task)
{
    gnn_parallel_for(3, N_INNER, count_visit, (int *)context + task * N_INNER);
}

static void loops_that_run_at_once_do_each_task_once(void **state)
{
    (void)state;
    int visits[N_OUTER * N_INNER] = {0};
    for (int round = 0; round < N_ROUNDS; round++) gnn_parallel_for(1 + round % 5, N_OUTER, run_inner_loop, visits);
    for (int i = 0; i < N_OUTER * N_INNER; i++) assert_int_equal(visits[i], N_ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024_or_shares),
        cmocka_unit_test(loops_that_run_at_once_do_each_task_once),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(every_finite_f16_converts_exactly),
        cmocka_unit_test(draws_of_neighbouring_counters_and_keys_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
