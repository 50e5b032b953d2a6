/* A store appears whole or not at all, and never at the cost of someone's files. */
#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io.h"
#include "base/random.h"
#include "store/lmdb_file.h"
#include "tests/store/shop.h"

static const gnn_array_spec extra = {GNN_OF_TYPE, 0, "extra", GNN_U8, 0, 1000, false};

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    require(folder, "cannot list %s", path);
    int n = -2;
    while (readdir(folder)) n++;
    closedir(folder);
    return n;
}

/* Writes two arrays of several chunks beside the shop's, taking turns in pieces of at most `max_rows`. */
static uint64_t fingerprint_of_pieces(const place *p, const char *bytes, int64_t n_rows, int64_t max_rows, int first)
{
    gnn_error err;
    gnn_writer *w;
    gnn_array_writer *arrays[2];
    gnn_array_spec specs[2] = {extra, extra};
    specs[1].owner = 1;
    assert_ok(gnn_writer_create(p->store.text, true, &w, &err));
    for (int i = 0; i < 2; i++) assert_ok(gnn_writer_begin(w, &specs[i ^ first], &arrays[i], &err));
    shop_fill(w, NULL);
    for (int64_t done = 0, n; done < n_rows; done += n) {
        n = gnn_min(max_rows, n_rows - done);
        for (int i = 0; i < 2; i++) assert_ok(gnn_writer_append(arrays[i], bytes + done * extra.width, n, &err));
    }
    for (int i = 0; i < 2; i++) assert_ok(gnn_writer_finish(arrays[i], &err));
    assert_ok(shop_publish(w, &err));
    gnn_writer_destroy(w);

    gnn_store *s;
    assert_ok(gnn_store_open(p->store.text, &s, &err));
    assert_ok(gnn_store_verify(s, NULL, &err));
    uint64_t fingerprint = gnn_store_fingerprint(s);
    gnn_store_close(s);
    return fingerprint;
}

static void contents_do_not_depend_on_how_appends_were_cut(void **state)
{
    const int64_t n_rows = 10000;
    gnn_error err;
    gnn_buffer buffer = {0};
    assert_ok(gnn_buffer_alloc(&buffer, n_rows, extra.width, &err));
    char *bytes = buffer.data;
    for (size_t i = 0; i < buffer.capacity; i++) bytes[i] = (char)gnn_random32(1, (uint32_t)i);
    uint64_t whole = fingerprint_of_pieces(*state, bytes, n_rows, n_rows, 0);
    assert_int_equal(fingerprint_of_pieces(*state, bytes, n_rows, 1, 1), whole);
    assert_int_equal(fingerprint_of_pieces(*state, bytes, n_rows, 4097, 0), whole);
    bytes[buffer.capacity - 1] ^= 1;
    assert_int_not_equal(fingerprint_of_pieces(*state, bytes, n_rows, n_rows, 0), whole);
    gnn_buffer_free(&buffer);
}

static void parents_are_created_and_an_empty_folder_is_taken(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_test_path deep = gnn_test_join(p->folder.text, "a/b c/store//");
    shop_write(deep.text, NULL);
    shop_expect_at(deep.text);
    gnn_writer *w;
    assert_ok(gnn_make_folders(p->store.text, &err));
    assert_ok(gnn_writer_create(p->store.text, false, &w, &err));
    shop_fill(w, NULL);
    assert_ok(shop_publish(w, &err));
    gnn_writer_destroy(w);
    shop_expect_at(p->store.text);
    assert_int_equal(count_entries(p->folder.text), 2);
}

static void force_replaces_only_a_store(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_writer *w;
    gnn_lmdb_writer *foreign;
    assert_ok(gnn_make_folders(p->store.text, &err));
    assert_ok(gnn_write_file(p->store.text, "notes", "mine", 4, &err));
    assert_fails(gnn_writer_create(p->store.text, true, &w, &err), GNN_EINPUT, "is not a store");
    assert_fails(gnn_writer_create(gnn_test_join(p->store.text, "notes").text, true, &w, &err), GNN_EINPUT,
                 "is not a store");
    assert_ok(gnn_lmdb_create(p->store.text, "foreign", &foreign, &err));
    gnn_lmdb_destroy(foreign);
    assert_fails(gnn_writer_create(p->store.text, true, &w, &err), GNN_EINPUT, "is not a store");
    assert_int_equal(count_entries(p->store.text), 2);
    assert_int_equal(count_entries(p->folder.text), 1);
}

static void force_replaces_a_damaged_store_through_a_link_and_keeps_other_files(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_writer *w;
    gnn_test_path link = gnn_test_join(p->folder.text, "link");
    gnn_test_store_write(p->store.text, &(gnn_test_graph){.n_nodes = 5});
    assert_ok(gnn_write_file(p->store.text, "notes", "mine", 4, &err));
    assert_fails(gnn_writer_create(p->store.text, false, &w, &err), GNN_EINPUT, "use --force");
    assert_int_equal(truncate(p->file.text, 10000) | symlink(p->store.text, link.text), 0);
    shop_write(link.text, NULL);
    shop_expect_at(p->store.text);
    assert_int_equal(count_entries(p->store.text), 2);
}

static void folder_that_appears_meanwhile_is_left_alone(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_writer *w;
    assert_ok(gnn_writer_create(p->store.text, true, &w, &err));
    shop_fill(w, NULL);
    assert_ok(gnn_make_folders(gnn_test_join(p->store.text, "mine").text, &err));
    assert_fails(shop_publish(w, &err), GNN_EINPUT, "is not a store");
    gnn_writer_destroy(w);
    assert_int_equal(access(p->file.text, F_OK), -1);
}

static void second_writer_is_refused_and_harms_nothing(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_writer *first, *second;
    assert_ok(gnn_writer_create(p->store.text, false, &first, &err));
    shop_fill(first, NULL);
    assert_fails(gnn_writer_create(gnn_test_join(p->store.text, "").text, true, &second, &err), GNN_EIO,
                 "another process is writing");
    assert_ok(shop_publish(first, &err));
    gnn_writer_destroy(first);
    shop_expect_at(p->store.text);
}

static void expect_refusal(const place *p, const shop_array *change, const gnn_array_spec *more, const char *message)
{
    gnn_error err;
    gnn_writer *w;
    gnn_array_writer *a;
    assert_ok(gnn_writer_create(p->store.text, false, &w, &err));
    shop_fill(w, change);
    gnn_status rc = more ? gnn_writer_begin(w, more, &a, &err) : GNN_OK;
    assert_fails(rc ? rc : shop_publish(w, &err), GNN_EINPUT, message);
    gnn_writer_destroy(w);
    assert_int_equal(count_entries(p->folder.text), 0);
}

static void arrays_that_break_the_schema_are_refused(void **state)
{
    shop_array ids = shop_arrays[0];
    ids.spec.n_rows = 2;
    expect_refusal(*state, &ids, NULL, "type/0/ids is i64 (2, 1), and must be i64 (3, 1)");
    ids.rows = NULL;
    expect_refusal(*state, &ids, NULL, "type/0/ids is missing");
    expect_refusal(*state, NULL, &ids.spec, "type/0/ids is written twice");
    expect_refusal(*state, NULL, &extra, "type/0/extra is unfinished");
    gnn_array_spec wide = extra;
    wide.width = (1 << 22) + 1;
    expect_refusal(*state, NULL, &wide, "the limits are 1 and 4194304");
}

static void write_past_the_size_limit(const place *p)
{
    static const char rows[1000 * 5000];
    gnn_error err;
    gnn_writer *w;
    gnn_array_writer *a;
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){GNN_MIB, GNN_MIB}), 0);
    assert_ok(gnn_writer_create(p->store.text, true, &w, &err));
    shop_fill(w, NULL);
    assert_ok(gnn_writer_begin(w, &extra, &a, &err));
    assert_fails(gnn_writer_append(a, rows, 5000, &err), GNN_EIO, "my store: cannot write the store: File too large");
    assert_ok(gnn_writer_finish(a, &err));
    assert_fails(shop_publish(w, &err), GNN_EIO, "already failed");
    gnn_writer_destroy(w);
}

static void failed_write_names_its_cause_and_keeps_the_old_store(void **state)
{
    const place *p = *state;
    shop_write(p->store.text, NULL);
    assert_int_equal(run_in_child(write_past_the_size_limit, p), 0);
    shop_expect_at(p->store.text);
    assert_int_equal(count_entries(p->folder.text), 1);
}

static void die_while_writing(const place *p)
{
    gnn_error err;
    gnn_writer *w;
    assert_ok(gnn_writer_create(p->store.text, true, &w, &err));
    assert_ok(gnn_write_file(gnn_writer_scratch(w), "run", "left", 4, &err));
    gnn_test_array_write(w, GNN_OF_TYPE, 0, GNN_IDS, GNN_I64, 1, 1, &(int64_t){1});
    raise(SIGKILL);
}

static void killed_writer_leaves_nothing_that_opens(void **state)
{
    const place *p = *state;
    gnn_error err;
    gnn_store *s;
    gnn_writer *w;
    assert_int_equal(run_in_child(die_while_writing, p), SIGKILL);
    assert_fails(gnn_store_open(p->store.text, &s, &err), GNN_EIO, "No such file");
    assert_fails(gnn_store_open(gnn_test_join(p->folder.text, ".my store.partial/store").text, &s, &err), GNN_EINPUT,
                 "unfinished");
    shop_write(p->store.text, NULL);

    assert_int_equal(run_in_child(die_while_writing, p), SIGKILL);
    shop_expect_at(p->store.text);
    assert_ok(gnn_writer_create(p->store.text, true, &w, &err));
    assert_int_equal(count_entries(gnn_writer_scratch(w)), 0);
    gnn_writer_destroy(w);
    assert_int_equal(count_entries(p->folder.text), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_place(contents_do_not_depend_on_how_appends_were_cut),
        test_in_place(parents_are_created_and_an_empty_folder_is_taken),
        test_in_place(force_replaces_only_a_store),
        test_in_place(force_replaces_a_damaged_store_through_a_link_and_keeps_other_files),
        test_in_place(folder_that_appears_meanwhile_is_left_alone),
        test_in_place(second_writer_is_refused_and_harms_nothing),
        test_in_place(arrays_that_break_the_schema_are_refused),
        test_in_place(failed_write_names_its_cause_and_keeps_the_old_store),
        test_in_place(killed_writer_leaves_nothing_that_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
