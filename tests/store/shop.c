/* The shop's contents. golden-1.mdb.gz holds exactly these, so they must not change. */
#include "tests/store/shop.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

const gnn_node_type shop_types[] = {{.name = "user", .n_nodes = 3, .n_classes = 2}, {.name = "item", .n_nodes = 2}};
const gnn_relation shop_relations[] = {{"buys", 0, 1, 4, false, .time_digits = 1},
                                       {"knows", 0, 0, 5, .undirected = true}};

const shop_array shop_arrays[] = {
    {{GNN_OF_TYPE, 0, GNN_IDS, GNN_I64, 3, 1, false}, (const int64_t[]){5000000000, -7, 42}},
    {{GNN_OF_TYPE, 0, GNN_BY_ID, GNN_U32, 3, 1, false}, (const uint32_t[]){1, 2, 0}},
    {{GNN_OF_TYPE, 0, GNN_FEATURES, GNN_F32, 3, 2, false}, (const float[]){0.5f, -1, 2, 3, 4, 5.25f}},
    {{GNN_OF_TYPE, 0, GNN_LABELS, GNN_I32, 3, 1, false}, (const int32_t[]){1, 0, GNN_NO_LABEL}},
    {{GNN_OF_TYPE, 0, GNN_TRAIN, GNN_U32, 2, 1, false}, (const uint32_t[]){0, 1}},
    {{GNN_OF_TYPE, 0, GNN_TEST, GNN_U32, 0, 1, false}, ""},
    {{GNN_OF_TYPE, 1, GNN_IDS, GNN_I64, 2, 1, false}, (const int64_t[]){42, 9}},
    {{GNN_OF_TYPE, 1, GNN_BY_ID, GNN_U32, 2, 1, false}, (const uint32_t[]){1, 0}},
    {{GNN_OF_TYPE, 1, GNN_FEATURES, GNN_F16, 2, 1, true}, (const uint16_t[]){0x3c00, 0xc000}},
    {{GNN_OF_TYPE, 1, "colour", GNN_U8, 2, 3, false}, (const uint8_t[]){255, 0, 0, 1, 2, 3}},
    {{GNN_OF_RELATION, 0, GNN_OFFSETS, GNN_I64, 3, 1, false}, (const int64_t[]){0, 3, 4}},
    {{GNN_OF_RELATION, 0, GNN_SOURCES, GNN_U32, 4, 1, false}, (const uint32_t[]){2, 0, 2, 1}},
    {{GNN_OF_RELATION, 0, GNN_TIMES, GNN_I64, 4, 1, false}, (const int64_t[]){10, 25, 40, 15}},
    {{GNN_OF_RELATION, 0, GNN_EDGE_IDS, GNN_I64, 4, 1, false}, (const int64_t[]){0, 2, 3, 1}},
    {{GNN_OF_RELATION, 0, GNN_WEIGHTS, GNN_F32, 4, 1, false}, (const float[]){1, 0.5f, 2, 8}},
    {{GNN_OF_RELATION, 0, GNN_FEATURES, GNN_BF16, 4, 1, false}, (const uint16_t[]){0x3f80, 0x4000, 0, 0xbf80}},
    {{GNN_OF_RELATION, 0, GNN_TRAIN, GNN_I64, 3, 1, false}, (const int64_t[]){0, 1, 2}},
    {{GNN_OF_RELATION, 1, GNN_OFFSETS, GNN_I64, 4, 1, false}, (const int64_t[]){0, 3, 4, 5}},
    {{GNN_OF_RELATION, 1, GNN_SOURCES, GNN_U32, 5, 1, false}, (const uint32_t[]){0, 1, 2, 0, 0}},
    {{GNN_OF_RELATION, 1, GNN_LOOPS, GNN_U32, 3, 1, false}, (const uint32_t[]){1, 0, 0}},
};

static void write_array(gnn_writer *w, const shop_array *a)
{
    if (!a->rows) return;
    gnn_error err;
    gnn_array_writer *out;
    assert_ok(gnn_writer_begin(w, &a->spec, &out, &err));
    assert_ok(gnn_writer_append(out, a->rows, a->spec.n_rows, &err));
    assert_ok(gnn_writer_finish(out, &err));
}

void shop_fill(gnn_writer *w, const shop_array *change)
{
    for (int i = 0; i < SHOP_N_ARRAYS; i++) {
        const shop_array *a = &shop_arrays[i];
        if (change && change->spec.kind == a->spec.kind && change->spec.owner == a->spec.owner &&
            !strcmp(change->spec.name, a->spec.name))
            continue;
        write_array(w, a);
    }
    if (change) write_array(w, change);
}

gnn_status shop_publish(gnn_writer *w, gnn_error *err)
{
    return gnn_writer_publish(w, shop_types, SHOP_N_TYPES, shop_relations, SHOP_N_RELATIONS, err);
}

void shop_write(const char *path, const shop_array *change)
{
    gnn_error err;
    gnn_writer *w;
    assert_ok(gnn_writer_create(path, true, &w, &err));
    shop_fill(w, change);
    assert_ok(shop_publish(w, &err));
    gnn_writer_destroy(w);
}

static void expect_graph(const gnn_store *s)
{
    assert_int_equal(gnn_store_n_types(s), SHOP_N_TYPES);
    assert_int_equal(gnn_store_n_relations(s), SHOP_N_RELATIONS);
    for (int i = 0; i < SHOP_N_TYPES; i++) {
        const gnn_node_type *a = gnn_store_type(s, i), *b = &shop_types[i];
        assert_string_equal(a->name, b->name);
        assert_true(a->n_nodes == b->n_nodes && a->n_classes == b->n_classes);
    }
    for (int i = 0; i < SHOP_N_RELATIONS; i++) {
        const gnn_relation *a = gnn_store_relation(s, i), *b = &shop_relations[i];
        assert_string_equal(a->name, b->name);
        assert_true(a->src_type == b->src_type && a->dst_type == b->dst_type && a->n_edges == b->n_edges);
        assert_true(a->undirected == b->undirected && a->time_digits == b->time_digits);
    }
}

void shop_expect(const gnn_store *s)
{
    gnn_error err;
    gnn_reader *r;
    expect_graph(s);
    assert_ok(gnn_reader_open(s, GNN_IO_AUTO, NULL, &r, &err));
    for (int i = 0; i < SHOP_N_ARRAYS; i++) {
        const gnn_array_spec *want = &shop_arrays[i].spec;
        const gnn_array *a = gnn_store_array(s, want->kind, want->owner, want->name);
        require(a, "%s is missing", want->name);
        const gnn_array_spec *has = gnn_array_describe(a);
        assert_true(has->dtype == want->dtype && has->n_rows == want->n_rows && has->width == want->width);
        assert_true(has->synthetic == want->synthetic);
        char rows[64];
        assert_ok(gnn_array_load(r, a, 0, has->n_rows, rows, &err));
        assert_memory_equal(rows, shop_arrays[i].rows, (size_t)has->n_rows * gnn_array_row_bytes(a));
    }
    gnn_reader_close(r);
}

void shop_expect_at(const char *path)
{
    gnn_error err;
    gnn_store *s;
    assert_ok(gnn_store_open(path, &s, &err));
    assert_ok(gnn_store_verify(s, NULL, &err));
    shop_expect(s);
    gnn_store_close(s);
}

int place_create(void **state)
{
    static place p;
    p.folder = gnn_test_folder_create();
    p.store = gnn_test_join(p.folder.text, "my store");
    p.file = gnn_test_join(p.store.text, "data.mdb");
    *state = &p;
    return 0;
}

int place_remove(void **state)
{
    gnn_test_folder_remove(((const place *)*state)->folder.text);
    return 0;
}

int run_in_child(void (*body)(const place *p), const place *p)
{
    fflush(NULL);
    pid_t child = fork();
    require(child >= 0, "cannot fork");
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1); /* Else a failed child would go on to run the other tests. */
        body(p);
        _exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child, "cannot wait");
    return status;
}
