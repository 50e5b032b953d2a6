/* What is written is what opens, wherever it is put; and whatever else is opened gives a clear error. */
#include <fcntl.h>
#include <lmdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/io.h"
#include "base/random.h"
#include "store/lmdb_file.h"
#include "store/manifest.h"
#include "tests/store/shop.h"

static void whole_schema_survives_a_round_trip(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *s;
    shop_write(p->store.text, NULL);
    assert_ok(gnn_store_open(p->store.text, &s, &err));
    shop_expect(s);
    assert_null(gnn_store_array(s, GNN_OF_TYPE, 1, GNN_LABELS));
    const gnn_array *a = gnn_store_array(s, GNN_OF_TYPE, 1, "colour");
    assert_int_equal(a->chunks[0].offset % 4096, 0);
    gnn_store_close(s);
}

static void graph_without_nodes_is_a_store(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *s;
    gnn_test_store_write(p->store.text, &(gnn_test_graph){0});
    assert_ok(gnn_store_open(p->store.text, &s, &err));
    assert_ok(gnn_store_verify(s, NULL, &err));
    assert_int_equal(gnn_store_type(s, 0)->n_nodes, 0);
    gnn_store_close(s);
}

static void moved_and_read_only_store_opens(void **state)
{
    const place *p = *state;
    gnn_test_path moved = gnn_test_join(p->folder.text, "new name/");
    shop_write(p->store.text, NULL);
    assert_int_equal(chmod(p->file.text, 0444) | rename(p->store.text, moved.text) | chmod(moved.text, 0555), 0);
    shop_expect_at(moved.text);
    assert_int_equal(access(gnn_test_join(moved.text, "lock.mdb").text, F_OK), -1);
    assert_int_equal(chmod(moved.text, 0755), 0);
}

static void store_replaced_while_open_serves_its_old_contents(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *before, *after;
    shop_write(p->store.text, NULL);
    assert_ok(gnn_store_open(p->store.text, &before, &err));
    gnn_test_store_write(p->store.text, &(gnn_test_graph){.n_nodes = 9});
    assert_ok(gnn_store_open(p->store.text, &after, &err));
    shop_expect(before);
    assert_int_equal(gnn_store_type(after, 0)->n_nodes, 9);
    assert_int_not_equal(gnn_store_fingerprint(before), gnn_store_fingerprint(after));
    gnn_store_close(before);
    gnn_store_close(after);
}

static void compacted_copy_opens(void **state)
{
    const place *p = *state;
    gnn_test_path copy = gnn_test_join(p->folder.text, "copy");
    MDB_env *env;
    shop_write(p->store.text, NULL);
    assert_int_equal(mkdir(copy.text, 0777) | mdb_env_create(&env), 0);
    assert_int_equal(mdb_env_open(env, p->store.text, MDB_RDONLY | MDB_NOLOCK, 0), 0);
    assert_int_equal(mdb_env_copy2(env, copy.text, MDB_CP_COMPACT), 0);
    mdb_env_close(env);
    shop_expect_at(copy.text);
}

static void other_things_are_not_stores(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *s;
    assert_fails(gnn_store_open(p->store.text, &s, &err), GNN_EIO, "my store: cannot open the store: No such file");
    assert_ok(gnn_make_folders(p->store.text, &err));
    assert_fails(gnn_store_open(p->store.text, &s, &err), GNN_EINPUT, "not a store");
    assert_int_equal(mkfifo(p->file.text, 0600), 0);
    assert_fails(gnn_store_open(p->store.text, &s, &err), GNN_EINPUT, "not a store");

    static const char zeros[20000];
    assert_ok(gnn_write_file(p->store.text, "data.mdb", zeros, sizeof zeros, &err));
    assert_fails(gnn_store_open(p->store.text, &s, &err), GNN_EINPUT, "not an LMDB file");
    assert_fails(gnn_store_open(p->file.text, &s, &err), GNN_EINPUT, "not a store");

    gnn_lmdb_writer *unfinished;
    assert_int_equal(unlink(p->file.text), 0);
    assert_ok(gnn_lmdb_create(p->store.text, "unfinished", &unfinished, &err));
    assert_ok(gnn_lmdb_put_chunk(unfinished, "key", zeros, sizeof zeros, &err));
    gnn_lmdb_destroy(unfinished);
    assert_fails(gnn_store_open(p->store.text, &s, &err), GNN_EINPUT, "another program, or an unfinished one");
}

static void truncation_is_refused(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *s;
    shop_write(p->store.text, NULL);
    struct stat info;
    assert_int_equal(stat(p->file.text, &info), 0);
    const off_t seal_at = info.st_size / 4096 * 4096;
    for (off_t size = info.st_size - 1; size >= 0; size -= size > seal_at ? 1 : 512) {
        assert_int_equal(truncate(p->file.text, size), 0);
        if (size == seal_at) shop_expect_at(p->store.text); /* This is what mdb_copy makes. */
        else
            assert_fails(gnn_store_open(p->store.text, &s, &err), size < 8192 ? GNN_EINPUT : GNN_ECORRUPT, "truncated");
    }
}

static void flip(int fd, int64_t bit)
{
    gnn_error err;
    unsigned char byte = 0;
    assert_ok(gnn_read_at(fd, "store", &byte, 1, bit / 8, NULL, &err));
    byte ^= 1 << bit % 8;
    assert_ok(gnn_write_at(fd, "store", &byte, 1, bit / 8, &err));
}

/* Tells whether a flipped bit is reported. If it is not, the contents must be intact. */
static bool is_noticed(const place *p, int fd, int64_t bit)
{
    gnn_error err;
    gnn_store *s;
    flip(fd, bit);
    gnn_status rc = gnn_store_open(p->store.text, &s, &err);
    if (!rc) rc = gnn_store_verify(s, NULL, &err);
    if (rc) assert_fails(rc, GNN_ECORRUPT, "my store: the store is damaged: ");
    else shop_expect(s);
    gnn_store_close(s);
    flip(fd, bit);
    return rc != GNN_OK;
}

static void flipped_bits_are_noticed_or_harmless(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *s;
    shop_write(p->store.text, NULL);
    int fd = open(p->file.text, O_RDWR);
    const int64_t n_bits = lseek(fd, 0, SEEK_END) * 8, page_bits = 4096 * 8;
    for (int64_t bit = 0; bit < 160 * 8; bit++) /* LMDB's two headers, and the seal */
        assert_true(is_noticed(p, fd, bit) && is_noticed(p, fd, page_bits + bit));
    for (int64_t bit = n_bits / page_bits * page_bits; bit < n_bits; bit++) assert_true(is_noticed(p, fd, bit));

    assert_ok(gnn_store_open(p->store.text, &s, &err));
    for (const shop_array *a = shop_arrays; a < shop_arrays + SHOP_N_ARRAYS; a++)
        if (a->spec.n_rows) {
            const gnn_array *stored = gnn_store_array(s, a->spec.kind, a->spec.owner, a->spec.name);
            assert_true(is_noticed(p, fd, stored->chunks[0].offset * 8 + 9));
        }
    gnn_store_close(s);

    int n_noticed = 0;
    for (int i = 0; i < 300; i++) n_noticed += is_noticed(p, fd, (int64_t)gnn_below(gnn_key_fold(1, i), n_bits));
    assert_in_range(n_noticed, 20, 280); /* The rest fell on padding. */
    close(fd);
}

#define OF_TYPE(name, dtype, n, width, ...)                                                                            \
    {                                                                                                                  \
        {GNN_OF_TYPE, 0, name, dtype, n, width, false}, __VA_ARGS__                                                    \
    }
#define OF_RELATION(owner, name, dtype, n, ...)                                                                        \
    {                                                                                                                  \
        {GNN_OF_RELATION, owner, name, dtype, n, 1, false}, __VA_ARGS__                                                \
    }

static void verify_finds_broken_invariants(void **state)
{
    const place *p = *state;
    const struct {
        shop_array change;
        const char *message;
    } cases[] = {
        {OF_TYPE(GNN_BY_ID, GNN_U32, 3, 1, (uint32_t[]){1, 1, 0}), "row 1 of type/0/by_id is not in order"},
        {OF_TYPE(GNN_BY_ID, GNN_U32, 3, 1, (uint32_t[]){1, 2, 3}), "row 2 of type/0/by_id is out of range"},
        {OF_TYPE(GNN_FEATURES, GNN_F32, 3, 1, (uint32_t[]){0x7f80, 0x7f800000, 0}), "row 1 of type/0/features is not"},
        {OF_TYPE(GNN_FEATURES, GNN_F16, 3, 1, (uint16_t[]){0x7bff, 0, 0x7c01}), "row 2 of type/0/features is not"},
        {OF_TYPE(GNN_LABELS, GNN_I32, 3, 1, (int32_t[]){0, 2, 0}), "row 1 of type/0/labels is out of range"},
        {OF_TYPE(GNN_TRAIN, GNN_U32, 2, 1, (uint32_t[]){1, 1}), "row 1 of type/0/train does not ascend"},
        {OF_RELATION(0, GNN_OFFSETS, GNN_I64, 3, (int64_t[]){0, 3, 3}), "does not match the count of edges"},
        {OF_RELATION(0, GNN_OFFSETS, GNN_I64, 3, (int64_t[]){0, 5, 4}), "row 2 of relation/0/offsets does not ascend"},
        {OF_RELATION(0, GNN_SOURCES, GNN_U32, 4, (uint32_t[]){2, 0, 3, 1}), "row 2 of relation/0/sources is out of"},
        {OF_RELATION(0, GNN_TIMES, GNN_I64, 4, (int64_t[]){10, 25, 24, 15}), "is not in order of time"},
        {OF_RELATION(0, GNN_EDGE_IDS, GNN_I64, 4, (int64_t[]){0, 2, 4, 1}), "row 2 of relation/0/edge_ids is out of"},
        {OF_RELATION(1, GNN_SOURCES, GNN_U32, 5, (uint32_t[]){0, 2, 1, 0, 0}), "sources does not ascend"},
        {OF_RELATION(1, GNN_SOURCES, GNN_U32, 5, (uint32_t[]){0, 1, 2, 0, 1}), "an edge lacks its reverse"},
        {OF_RELATION(1, GNN_LOOPS, GNN_U32, 0, NULL), "row 0 of relation/1/loops does not match"},
        {OF_RELATION(0, GNN_WEIGHTS, GNN_F32, 4, (uint32_t[]){0, 0x7fc00000, 0, 0}),
         "row 1 of relation/0/weights is not"},
        {OF_RELATION(0, GNN_EDGE_TIMES, GNN_I64, 4, (int64_t[]){10, 15, 40, 25}),
         "row 3 of relation/0/edge_times is not"},
        {OF_RELATION(0, GNN_EDGE_DST, GNN_U32, 4, (uint32_t[]){0, 1, 2, 0}), "row 2 of relation/0/edge_dst is out of"},
        {OF_RELATION(0, GNN_EDGE_SRC, GNN_U32, 4, (uint32_t[]){2, 1, 0, 2}), "do not match its tables by edge id"},
        {OF_RELATION(0, GNN_LABELS, GNN_I32, 4, (int32_t[]){-1, 7, -2, 0}), "row 2 of relation/0/labels is out of"},
        {{{GNN_OF_RELATION, 0, GNN_TEST_EDGES, GNN_U32, 2, 2, false}, (uint32_t[]){2, 1, 1, 2}},
         "row 1 of relation/0/test_edges is out of"},
        {{{GNN_OF_RELATION, 0, GNN_VALID_NEGATIVES, GNN_U32, 1, 2, false}, (uint32_t[]){3, 0}},
         "valid_negatives is out of"},
    };
    for (size_t i = 0; i < GNN_COUNT_OF(cases); i++) {
        gnn_error err;
        gnn_store *s;
        shop_write(p->store.text, &cases[i].change);
        assert_ok(gnn_store_open(p->store.text, &s, &err));
        assert_fails(gnn_store_verify(s, NULL, &err), GNN_ECORRUPT, cases[i].message);
        gnn_store_close(s);
    }
}

/* Decodes a manifest built by hand from the documented layout. */
static gnn_status decode(uint32_t version, const char *codec, gnn_error *err)
{
    char record[1024] = "gnnstore", *json = record + 24;
    const char *array = "{\"of\":\"type\",\"owner\":0,\"name\":\"%s\",\"dtype\":\"%s\",\"rows\":0,\"width\":1,"
                        "\"synthetic\":false,\"storage\":{\"codec\":\"%s\",\"shift\":3,\"checksums\":\"\"}}%s";
    char *end = stpcpy(json, "{\"later\":1,\"types\":[{\"name\":\"n\",\"nodes\":0,\"classes\":0,\"class_names\":[]}],"
                             "\"relations\":[],\"arrays\":[");
    end += snprintf(end, 256, array, GNN_BY_ID, "u32", "raw", ",");
    end += snprintf(end, 256, array, GNN_IDS, "i64", codec, "]}");
    uint32_t json_bytes = (uint32_t)(end - json);
    uint64_t checksum = XXH3_64bits_withSeed(json, json_bytes, version), fingerprint;
    memcpy(record + 8, &version, 4);
    memcpy(record + 12, &json_bytes, 4);
    memcpy(record + 16, &checksum, 8);
    gnn_catalog c = {0};
    gnn_status rc = gnn_manifest_decode(record, sizeof record, "store", &c, &fingerprint, err);
    gnn_catalog_free(&c);
    return rc;
}

static void later_additions_are_ignored_or_named(void **state)
{
    (void)state;
    gnn_error err;
    assert_ok(decode(1, "raw", &err));
    assert_fails(decode(1, "later", &err), GNN_EINPUT, "type/0/ids is stored as later i64, which needs a newer");
    assert_fails(decode(2, "raw", &err), GNN_EINPUT, "format 2, which needs a newer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_place(whole_schema_survives_a_round_trip),
        test_in_place(graph_without_nodes_is_a_store),
        test_in_place(moved_and_read_only_store_opens),
        test_in_place(store_replaced_while_open_serves_its_old_contents),
        test_in_place(compacted_copy_opens),
        test_in_place(other_things_are_not_stores),
        test_in_place(truncation_is_refused),
        test_in_place(flipped_bits_are_noticed_or_harmless),
        test_in_place(verify_finds_broken_invariants),
        cmocka_unit_test(later_additions_are_ignored_or_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
