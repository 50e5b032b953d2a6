/* Ranks are those of a plain sort, whether the texts fit in memory or pass through many runs. */
#include <stdio.h>

#include "base/random.h"
#include "ingest/dictionary.h"
#include "tests/check.h"
#include "tests/store/fixture.h"

enum { N_TEXTS = 30000, N_OCCURRENCES = 100000 };

/* Texts ascend with their number. Some are as long as can be. */
static const char *text_of(uint64_t number)
{
    static char text[GNN_TEXT_BYTES + 1];
    size_t bytes = number % 997 ? 8 + number % 13 : GNN_TEXT_BYTES;
    memset(text + snprintf(text, sizeof text, "\xc3\xa9%06d", (int)number), 'x', bytes - 8);
    text[bytes] = '\0';
    return text;
}

static uint64_t number_at(int64_t occurrence)
{
    return gnn_below(gnn_key_fold(1, (uint64_t)occurrence), N_TEXTS);
}

static void check_ranks(size_t memory_bytes)
{
    gnn_error err;
    gnn_test_path folder = gnn_test_folder_create();
    gnn_job job = {.scratch = folder.text};
    gnn_spill *ranks;
    gnn_dictionary *d;
    gnn_text_list list = {0};
    static uint32_t expected[N_TEXTS], found[N_OCCURRENCES];
    memset(expected, 0xff, sizeof expected);
    assert_ok(gnn_spill_create(&job, 0, &ranks, &err));
    assert_ok(gnn_dictionary_create(&job, memory_bytes, ranks, &d, &err));
    for (int64_t i = 0; i < N_OCCURRENCES; i++) {
        assert_ok(gnn_dictionary_add(d, text_of(number_at(i)), i % 3 == 0, &err));
        if (i % 3 == 0) expected[number_at(i)] = 0;
    }
    assert_ok(gnn_dictionary_finish(d, &list, &err));

    gnn_stretch unread = {.end = list.bytes};
    uint32_t n = 0;
    for (uint64_t number = 0; number < N_TEXTS; number++) {
        if (expected[number] == GNN_NO_RANK) continue;
        char text[GNN_TEXT_BYTES + 1];
        expected[number] = n++;
        assert_ok(gnn_spill_read(list.spill, &unread, text, strlen(text_of(number)) + 1, &err));
        assert_string_equal(text, text_of(number));
    }
    assert_true(list.n == n && unread.offset == list.bytes);
    assert_ok(gnn_spill_read(ranks, &(gnn_stretch){.end = sizeof found}, found, sizeof found, &err));
    for (int64_t i = 0; i < N_OCCURRENCES; i++) assert_int_equal(found[i], expected[number_at(i)]);
    gnn_dictionary_destroy(d);
    gnn_spill_destroy(list.spill);
    gnn_spill_destroy(ranks);
    gnn_test_folder_remove(folder.text);
}

static void ranks_do_not_depend_on_memory(void **state)
{
    (void)state;
    check_ranks(0);
    check_ranks(GNN_MIB);
    check_ranks(64 * GNN_MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(ranks_do_not_depend_on_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
