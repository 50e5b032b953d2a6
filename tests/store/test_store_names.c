/* Ids and label names come back as they were written, and ids lead back to their nodes. */
#include <math.h>
#include <stdio.h>

#include "store/names.h"
#include "tests/store/shop.h"

enum { N = 30000 };

typedef struct opened {
    gnn_store *store;
    gnn_reader *reader;
    gnn_texts texts;
} opened;

static opened open_graph(const place *p, const gnn_test_graph *g, gnn_engine engine)
{
    gnn_error err;
    opened o = {0};
    gnn_test_store_write(p->store.text, g);
    assert_ok(gnn_store_open(p->store.text, &o.store, &err));
    assert_ok(gnn_reader_open(o.store, engine, NULL, &o.reader, &err));
    return o;
}

static void close_graph(opened *o)
{
    gnn_texts_free(&o->texts);
    gnn_reader_close(o->reader);
    gnn_store_close(o->store);
}

static void check_round_trip(const place *p, const char *const *ids, bool as_text, gnn_engine engine)
{
    gnn_error err;
    static gnn_node nodes[2 * N];
    static const char *asked[2 * N];
    static int64_t found[2 * N];
    opened o = open_graph(p, &(gnn_test_graph){.n_nodes = N, .ids = as_text ? ids : NULL}, engine);
    assert_ok(gnn_store_verify(o.store, NULL, &err));
    assert_int_equal(gnn_ids_are_text(o.store, 0), as_text);
    for (int i = 0; i < 2 * N; i++) asked[i] = ids[nodes[i] = (gnn_node)i * 7919 % N];
    assert_ok(gnn_ids_of_nodes(o.reader, 0, nodes, GNN_COUNT_OF(nodes), &o.texts, &err));
    for (int i = 0; i < 2 * N; i++) assert_string_equal(gnn_text_at(&o.texts, i), asked[i]);
    const char *unknown[] = {"", "-1", "30000", "05", "\xf4\x8f\xbf\xbf"};
    memcpy(asked, unknown, sizeof unknown);
    assert_ok(gnn_nodes_of_ids(o.reader, 0, asked, GNN_COUNT_OF(asked), found, &err));
    for (int i = 0; i < 2 * N; i++) assert_int_equal(found[i], i < 5 ? GNN_UNKNOWN_NODE : (int64_t)nodes[i]);
    assert_ok(gnn_ids_of_nodes(o.reader, 0, nodes, 0, &o.texts, &err));
    assert_fails(gnn_ids_of_nodes(o.reader, 0, &(gnn_node){N}, 1, &o.texts, &err), GNN_ERANGE, "no row 30000");
    close_graph(&o);
}

static void ids_round_trip(void **state)
{
    static char numbers[N][8], longest[GNN_TEXT_BYTES + 1];
    static const char *ids[N];
    for (int i = 0; i < N; i++) ids[i] = numbers[i], snprintf(numbers[i], sizeof numbers[i], "%d", i);
    check_round_trip(*state, ids, false, GNN_IO_AUTO);
    const char *odd[] = {"007", "a,\"b\"\n", "=1+1", "Zoë", memset(longest, 'x', GNN_TEXT_BYTES)};
    memcpy(ids + 100, odd, sizeof odd);
    check_round_trip(*state, ids, true, GNN_IO_AUTO);
    check_round_trip(*state, ids, true, GNN_IO_MMAP);
}

static void labels_have_names_or_numbers(void **state)
{
    gnn_error err;
    gnn_test_graph g = {.n_nodes = 1, .label_kind = GNN_LABELS_REGRESSION, .n_targets = 3};
    g.targets = (const float[]){0.5f, NAN, -2};
    const char *names[] = {"größe", "", "<b>"};
    for (int named = 0; named < 2; named++) {
        g.label_names = named ? names : NULL;
        opened o = open_graph(*state, &g, GNN_IO_PREAD);
        assert_ok(gnn_store_verify(o.store, NULL, &err));
        assert_int_equal(gnn_store_type(o.store, 0)->label_kind, GNN_LABELS_REGRESSION);
        assert_int_equal(gnn_label_count(o.store, 0), 3);
        assert_ok(gnn_label_names(o.reader, 0, 1, 2, &o.texts, &err));
        assert_string_equal(gnn_text_at(&o.texts, 0), named ? "" : "1");
        assert_string_equal(gnn_text_at(&o.texts, 1), named ? "<b>" : "2");
        close_graph(&o);
    }
}

static void expect_wrong(const place *p, gnn_test_graph g, const char *message)
{
    gnn_error err;
    g.n_nodes = 2;
    opened o = open_graph(p, &g, GNN_IO_PREAD);
    assert_fails(gnn_store_verify(o.store, NULL, &err), GNN_ECORRUPT, message);
    close_graph(&o);
}

static void verify_finds_wrong_texts_and_targets(void **state)
{
    expect_wrong(*state, (gnn_test_graph){.ids = (const char *[]){"a", "a"}}, "out of order");
    expect_wrong(*state, (gnn_test_graph){.ids = (const char *[]){"a", ""}}, "empty id");
    expect_wrong(*state, (gnn_test_graph){.ids = (const char *[]){"a", "\xc0\xaf"}}, "not UTF-8");
    gnn_test_graph g = {.label_kind = GNN_LABELS_MULTILABEL, .targets = (const float[]){1, 2}, .n_targets = 1};
    expect_wrong(*state, g, "row 1 of type/0/targets is not 0 or 1");
}

/* Two nodes with two timed labels. The array named `changed` has n_rows, if any, and the last of them is -1. */
static gnn_status write_timed_labels(const place *p, const char *changed, int64_t n_rows, gnn_error *err)
{
    static const char *const names[] = {GNN_IDS,         GNN_BY_ID,        GNN_TIMED_NODES,
                                        GNN_TIMED_TIMES, GNN_TIMED_LABELS, GNN_TIMED_SPLITS};
    static const gnn_dtype dtypes[] = {GNN_I64, GNN_U32, GNN_U32, GNN_I64, GNN_I32, GNN_U8};
    gnn_writer *w;
    gnn_status rc = gnn_writer_create(p->store.text, true, &w, err);
    for (size_t i = 0; i < GNN_COUNT_OF(names) && !rc; i++) {
        const bool is_changed = !strcmp(names[i], changed);
        const size_t bytes = gnn_dtype_bytes(dtypes[i]), n = is_changed ? (size_t)n_rows : 2;
        uint8_t rows[3 * sizeof(int64_t)] = {0};
        rows[bytes] = 1;
        if (is_changed && n) memset(rows + (n - 1) * bytes, 0xff, bytes);
        if (n) gnn_test_array_write(w, GNN_OF_TYPE, 0, names[i], dtypes[i], (int64_t)n, 1, rows);
    }
    if (!rc) rc = gnn_writer_publish(w, &(gnn_node_type){"node", .n_nodes = 2}, 1, &(gnn_relation){0}, 0, err);
    gnn_writer_destroy(w);
    return rc;
}

static void timed_labels_are_checked(void **state)
{
    gnn_error err;
    const place *p = *state;
    assert_fails(write_timed_labels(p, GNN_TIMED_TIMES, 0, &err), GNN_EINPUT, "lack their nodes, times or classes");
    assert_fails(write_timed_labels(p, GNN_TIMED_SPLITS, 3, &err), GNN_EINPUT, "must be u8 (2, 1)");
    const char *const spoilt[] = {"", GNN_TIMED_NODES, GNN_TIMED_TIMES, GNN_TIMED_LABELS, GNN_TIMED_SPLITS};
    for (size_t i = 0; i < GNN_COUNT_OF(spoilt); i++) {
        gnn_store *s;
        assert_ok(write_timed_labels(p, spoilt[i], 2, &err));
        assert_ok(gnn_store_open(p->store.text, &s, &err));
        if (i) assert_fails(gnn_store_verify(s, NULL, &err), GNN_ECORRUPT, spoilt[i]);
        else assert_ok(gnn_store_verify(s, NULL, &err));
        gnn_store_close(s);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_place(ids_round_trip),
        test_in_place(labels_have_names_or_numbers),
        test_in_place(verify_finds_wrong_texts_and_targets),
        test_in_place(timed_labels_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
