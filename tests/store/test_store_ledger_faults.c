/* A ledger's kept versions outlive kills, full disks and other runs, and damage is reported and never read as rows. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "tests/store/model.h"

enum { N_ROWS = 300, ROW_BYTES = 1000, N_CACHED = 40 };

/* Checkpoints in memory that a child shares. As with a rename, one store of `n_saved` makes each appear. */
typedef struct checkpoints {
    _Atomic int n_saved;
    struct {
        char version[512];
        uint64_t stamps[N_ROWS];
    } ring[3];
} checkpoints;

static snapshot load_checkpoint(checkpoints *c, int age, const model *m)
{
    snapshot s = {0};
    if (age >= c->n_saved) return s;
    int i = (c->n_saved - 1 - age) % 3;
    json_t *version = json_loads(c->ring[i].version, 0, NULL);
    require(version, "no version");
    snapshot_copy(&s, &(snapshot){version, c->ring[i].stamps}, m);
    json_decref(version);
    return s;
}

static void train_until_killed(model *m, checkpoints *c)
{
    gnn_error err;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(60);
    snapshot s = load_checkpoint(c, 0, m);
    if (s.version) assert_ok(gnn_ledger_restore(m->ledger, s.version, &err));
    model_expect(m, &s);
    for (;;) {
        if (!model_draw(m, 3)) model_clear(m);
        model_train(m, model_draw(m, 2) ? 5 : 2 * N_ROWS);
        snapshot_seal(&s, m);
        model_train(m, model_draw(m, N_ROWS));
        gnn_ledger_revert(m->ledger), model_expect(m, &s);
        int i = c->n_saved % 3;
        c->ring[i].version[json_dumpb(s.version, c->ring[i].version, sizeof c->ring[i].version - 1, 0)] = '\0';
        memcpy(c->ring[i].stamps, s.stamps, sizeof c->ring[i].stamps);
        c->n_saved++;
        usleep(500);
        assert_ok(gnn_ledger_keep(m->ledger, &err));
    }
}

static size_t count_drafts(const char *folder)
{
    glob_t found = {0};
    size_t n = glob(gnn_test_join(folder, "*.partial").text, 0, NULL, &found) ? 0 : found.gl_pathc;
    globfree(&found);
    return n;
}

static void test_both_checkpoints_survive_a_kill(void **state)
{
    checkpoints *c = mmap(NULL, sizeof *c, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(c != MAP_FAILED, "cannot map");
    for (uint64_t round = 0; round < 60; round++) {
        model m = model_open(*state, N_ROWS, ROW_BYTES, round % 3 ? N_CACHED : N_ROWS, false);
        m.key = round;
        int awaited = c->n_saved + (int)(round % 2), status = 0;
        pid_t child = fork();
        require(child >= 0, "cannot fork");
        if (!child) train_until_killed(&m, c);
        while (c->n_saved < awaited) require(!usleep(100) && !waitpid(child, &status, WNOHANG), "the child failed");
        usleep((useconds_t)model_draw(&m, round % 4 == 1 ? 1000 : 20000));
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        for (int age = 0; age < 2; age++) {
            snapshot s = load_checkpoint(c, age, &m);
            snapshot_check(&s, &m);
            snapshot_free(&s);
        }
        assert_in_range(count_drafts(*state), 0, 2);
        model_close(&m);
    }
    munmap(c, sizeof *c);
}

static void checkpoint(model *m, snapshot *s)
{
    gnn_error err;
    snapshot_seal(s, m);
    assert_ok(gnn_ledger_keep(m->ledger, &err));
}

static void test_another_run_stays_until_the_first_keep(void **state)
{
    gnn_error err;
    snapshot old[2] = {0}, new = {0};
    model m = model_open(*state, N_ROWS, ROW_BYTES, N_CACHED, false);
    for (int k = 0; k < 2; k++) model_clear(&m), model_train(&m, N_ROWS), checkpoint(&m, &old[k]);
    model_close(&m);
    const char *const others[] = {"memory.notes", "memory2.0123456789abcdef.rows", "memory.0123456789abcdef.rows.bak"};
    for (int k = 0; k < 3; k++) assert_ok(gnn_write_file(*state, others[k], "x", 1, &err));
    for (int keeps = 0; keeps < 2; keeps++) {
        assert_int_equal(measure_folder(*state).n_files, 2 + 3);
        m = model_open(*state, N_ROWS, ROW_BYTES, N_CACHED, false);
        model_train(&m, 2000);
        snapshot_seal(&new, &m);
        for (int k = 0; k < 2; k++) snapshot_check(&old[k], &m);
        if (keeps) checkpoint(&m, &new);
        model_close(&m);
    }
    assert_int_equal(measure_folder(*state).n_files, 1 + 3);
    snapshot_check(&new, &m);
    assert_ok(gnn_ledger_remove(*state, "memory", &err));
    assert_int_equal(measure_folder(*state).n_files, 3);
    assert_ok(gnn_ledger_remove(gnn_test_join(*state, "absent").text, "memory", &err));
    snapshot_free(&old[0]), snapshot_free(&old[1]), snapshot_free(&new);
}

static void test_working_on_from_an_earlier_version_spares_a_later_one(void **state)
{
    gnn_error err;
    snapshot s[3] = {0};
    model m = model_open(*state, N_ROWS, ROW_BYTES, N_CACHED, false);
    for (int k = 0; k < 2; k++) model_train(&m, 100), checkpoint(&m, &s[k]);
    model_close(&m);
    for (int is_scratch = 0; is_scratch < 2; is_scratch++) {
        m = model_open(*state, N_ROWS, ROW_BYTES, N_CACHED, is_scratch);
        assert_ok(gnn_ledger_restore(m.ledger, s[0].version, &err));
        model_expect(&m, &s[0]);
        model_train(&m, 1000);
        if (is_scratch) checkpoint(&m, &s[2]);
        model_check(&m);
        model_close(&m);
        assert_int_equal(measure_folder(*state).n_files, 1);
        for (int k = 0; k < 2; k++) snapshot_check(&s[k], &m);
    }
    for (int k = 0; k < 3; k++) snapshot_free(&s[k]);
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

static void test_a_full_disk_loses_nothing(void **state)
{
    gnn_error err;
    signal(SIGXFSZ, SIG_IGN);
    for (rlim_t round = 0; round < 12; round++) {
        snapshot kept = {0}, last = {0};
        model m = model_open(*state, N_ROWS, ROW_BYTES, round % 2 ? N_CACHED : N_ROWS, false);
        model_train(&m, N_ROWS);
        checkpoint(&m, &kept);
        snapshot_copy(&last, &kept, &m);
        limit_files(round * 40001);
        gnn_status rc = GNN_OK;
        for (int step = 0; step < 1000 && !rc; step++) {
            json_t *version = NULL;
            rc = model_step(&m, N_CACHED, N_ROWS, &err);
            if (!rc && round % 4 != 1) rc = gnn_ledger_seal(m.ledger, &version, &err);
            if (version) snapshot_copy(&last, &(snapshot){version, m.stamps}, &m);
            json_decref(version);
        }
        limit_files(RLIM_INFINITY);
        assert_fails(rc, GNN_EIO, "cannot write: File too large");
        assert_non_null(strstr(err.message, *state));
        if (round % 3 == 0) gnn_ledger_revert(m.ledger), model_expect(&m, &last);
        model_check(&m);
        checkpoint(&m, &last);
        model_close(&m);
        snapshot_check(&kept, &m), snapshot_check(&last, &m);
        snapshot_free(&kept), snapshot_free(&last);
    }
}

static gnn_test_path file_of(const char *folder, const snapshot *s)
{
    char name[64];
    snprintf(name, sizeof name, "memory.%s.rows", json_string_value(json_object_get(s->version, "file")));
    return gnn_test_join(folder, name);
}

static void flip(const char *path, int64_t at)
{
    gnn_error err;
    int fd = open(path, O_RDWR);
    uint8_t byte;
    assert_ok(gnn_read_at(fd, path, &byte, 1, at, NULL, &err));
    byte ^= 0x10;
    assert_ok(gnn_write_at(fd, path, &byte, 1, at, &err));
    close(fd);
}

/* Restores a version and takes steps, which check every row that they are given. */
static gnn_status try_version(const char *folder, int64_t n_cached, const snapshot *s, gnn_error *err)
{
    model m = model_open(folder, N_ROWS, ROW_BYTES, n_cached, true);
    model_expect(&m, s);
    gnn_status rc = gnn_ledger_restore(m.ledger, s->version, err);
    for (int step = 0; step < 3 && !rc; step++) rc = model_step(&m, N_CACHED, N_ROWS, err);
    model_close(&m);
    return rc;
}

static void test_damage_is_named(void **state)
{
    gnn_error err;
    snapshot s = {0};
    model m = model_open(*state, N_ROWS, ROW_BYTES, N_ROWS, false);
    model_train(&m, 100);
    checkpoint(&m, &s);
    gnn_test_path file = file_of(*state, &s);
    int64_t n = json_integer_value(json_object_get(s.version, "count")), list_at = n * (ROW_BYTES + 8);
    const int64_t places[] = {0, ROW_BYTES + 7, list_at / 2, list_at - 1, list_at, list_at + 8, list_at + 23 + 8 * n};
    for (size_t k = 0; k < GNN_COUNT_OF(places); k++) {
        flip(file.text, places[k]);
        assert_fails(try_version(*state, N_ROWS, &s, &err), GNN_ECORRUPT, places[k] < list_at ? "row" : "the index");
        assert_fails(try_version(*state, N_CACHED, &s, &err), GNN_ECORRUPT, file.text);
        flip(file.text, places[k]);
    }
    assert_ok(try_version(*state, N_CACHED, &s, &err));

    flip(file.text, 0);
    model_clear(&m);
    gnn_ledger_revert(m.ledger);
    json_t *version;
    assert_fails(model_step(&m, 1, N_ROWS, &err), GNN_ECORRUPT, file.text);
    assert_fails(gnn_ledger_seal(m.ledger, &version, &err), GNN_ECORRUPT, file.text);
    model_clear(&m);
    model_check(&m);
    model_close(&m);

    assert_int_equal(truncate(file.text, list_at), 0);
    assert_fails(try_version(*state, N_CACHED, &s, &err), GNN_ECORRUPT, "it ends at byte");
    assert_int_equal(unlink(file.text), 0);
    assert_fails(try_version(*state, N_CACHED, &s, &err), GNN_EIO, file.text);
    snapshot_free(&s);
}

static void test_a_wrong_description_is_refused(void **state)
{
    gnn_error err;
    snapshot s = {0};
    model m = model_open(*state, N_ROWS, ROW_BYTES, N_ROWS, false);
    model_train(&m, 100);
    checkpoint(&m, &s);
    const char *const changes[] = {"{\"format\": 2}",   "{\"format\": null}",
                                   "{\"rows\": 301}",   "{\"row_bytes\": 8}",
                                   "{\"count\": 0}",    "{\"count\": -1}",
                                   "{\"count\": 5}",    "{\"count\": 99999999999}",
                                   "{\"first\": -1}",   "{\"first\": 9223372036854775807}",
                                   "{\"file\": \"x\"}", "{\"checksum\": \"0123456789abcdef\"}"};
    for (size_t k = 0; k < GNN_COUNT_OF(changes); k++) {
        snapshot wrong = {json_copy(s.version), s.stamps};
        assert_int_equal(json_object_update_new(wrong.version, json_loads(changes[k], 0, NULL)), 0);
        assert_fails(try_version(*state, N_CACHED, &wrong, &err), k ? GNN_ECORRUPT : GNN_EINPUT, m.spec.folder);
        json_decref(wrong.version);
    }
    assert_fails(try_version(*state, N_CACHED, &(snapshot){0}, &err), GNN_ECORRUPT, "does not describe");
    model_close(&m);
    snapshot_free(&s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(test_both_checkpoints_survive_a_kill),
        test_in_folder(test_another_run_stays_until_the_first_keep),
        test_in_folder(test_working_on_from_an_earlier_version_spares_a_later_one),
        test_in_folder(test_a_full_disk_loses_nothing),
        test_in_folder(test_damage_is_named),
        test_in_folder(test_a_wrong_description_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
