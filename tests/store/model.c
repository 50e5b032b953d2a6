#include "tests/store/model.h"

#include <dirent.h>
#include <sys/stat.h>

enum { MAX_PINS = 20000 };

void stamp_row(void *row, size_t bytes, uint64_t stamp)
{
    for (size_t i = 0; i < bytes / 8; i++) ((uint64_t *)row)[i] = stamp * (2 * i + 1);
}

bool has_stamp(const void *row, size_t bytes, uint64_t stamp)
{
    for (size_t i = 0; i < bytes / 8; i++)
        if (((const uint64_t *)row)[i] != stamp * (2 * i + 1)) return false;
    return true;
}

static uint64_t *copy_stamps(const uint64_t *stamps, int64_t n)
{
    uint64_t *copy = gnn_calloc((size_t)n, sizeof *copy);
    require(copy, "out of memory");
    return stamps ? memcpy(copy, stamps, (size_t)n * sizeof *copy) : copy;
}

model model_open(const char *folder, int64_t n_rows, size_t row_bytes, int64_t n_cached, bool is_scratch)
{
    gnn_error err;
    model m = {.spec = {folder, "memory", is_scratch, n_rows, row_bytes, n_cached, false},
               .stamps = copy_stamps(NULL, n_rows),
               .key = gnn_key_fold(row_bytes, (uint64_t)n_cached)};
    assert_ok(gnn_ledger_open(&m.spec, &m.ledger, &err));
    return m;
}

void model_close(model *m)
{
    gnn_ledger_close(m->ledger);
    gnn_free(m->stamps);
}

int64_t model_draw(model *m, int64_t below)
{
    return (int64_t)gnn_below(m->key = gnn_key_fold(m->key, 0), (uint64_t)below);
}

static int64_t rows[MAX_PINS];
static void *where[MAX_PINS];

static int64_t most_pins(const model *m)
{
    return gnn_min(m->spec.n_cached, MAX_PINS);
}

static void check_pinned(const model *m, int64_t i)
{
    require(has_stamp(where[i], m->spec.row_bytes, m->stamps[rows[i]]), "row %ld of %zu bytes, with %ld cached",
            rows[i], m->spec.row_bytes, m->spec.n_cached);
}

gnn_status model_step(model *m, int64_t n, int64_t limit, gnn_error *err)
{
    n = gnn_min(n, most_pins(m));
    for (int64_t i = 0; i < n; i++) rows[i] = model_draw(m, limit);
    gnn_status rc = gnn_ledger_pin(m->ledger, rows, n, where, err);
    if (rc) return rc;
    for (int64_t i = 0; i < n; i++) {
        check_pinned(m, i);
        if (!model_draw(m, 4)) continue;
        stamp_row(where[i], m->spec.row_bytes, m->stamps[rows[i]] = m->key);
        gnn_ledger_mark(m->ledger, where[i]);
    }
    gnn_ledger_unpin(m->ledger, where, n);
    return GNN_OK;
}

void model_train(model *m, int64_t n)
{
    gnn_error err;
    for (; n > 0; n -= most_pins(m)) assert_ok(model_step(m, n, m->spec.n_rows, &err));
}

void model_check(const model *m)
{
    gnn_error err;
    for (int64_t first = 0; first < m->spec.n_rows; first += most_pins(m)) {
        int64_t n = gnn_min(most_pins(m), m->spec.n_rows - first);
        for (int64_t i = 0; i < n; i++) rows[i] = first + i;
        assert_ok(gnn_ledger_pin(m->ledger, rows, n, where, &err));
        for (int64_t i = 0; i < n; i++) check_pinned(m, i);
        gnn_ledger_unpin(m->ledger, where, n);
    }
}

void model_expect(model *m, const snapshot *s)
{
    gnn_free(m->stamps);
    m->stamps = copy_stamps(s->stamps, m->spec.n_rows);
}

void model_clear(model *m)
{
    gnn_ledger_clear(m->ledger);
    model_expect(m, &(snapshot){0});
}

void snapshot_seal(snapshot *s, const model *m)
{
    gnn_error err;
    snapshot_free(s);
    assert_ok(gnn_ledger_seal(m->ledger, &s->version, &err));
    s->stamps = copy_stamps(m->stamps, m->spec.n_rows);
}

void snapshot_copy(snapshot *to, const snapshot *from, const model *m)
{
    snapshot_free(to);
    *to = (snapshot){json_incref(from->version), copy_stamps(from->stamps, m->spec.n_rows)};
}

void snapshot_free(snapshot *s)
{
    json_decref(s->version);
    gnn_free(s->stamps);
    *s = (snapshot){0};
}

void snapshot_check(const snapshot *s, const model *m)
{
    if (!s->version) return;
    gnn_error err;
    model other = model_open(m->spec.folder, m->spec.n_rows, m->spec.row_bytes, m->spec.n_rows, true);
    assert_ok(gnn_ledger_restore(other.ledger, s->version, &err));
    model_expect(&other, s);
    model_check(&other);
    model_close(&other);
}

folder_use measure_folder(const char *folder)
{
    folder_use use = {0};
    DIR *files = opendir(folder);
    require(files, "cannot list %s", folder);
    struct stat info;
    for (const struct dirent *file; (file = readdir(files));)
        if (!fstatat(dirfd(files), file->d_name, &info, 0) && S_ISREG(info.st_mode))
            use.n_files++, use.bytes += info.st_size;
    closedir(files);
    return use;
}

int folder_set_up(void **state)
{
    static gnn_test_path folder;
    folder = gnn_test_folder_create();
    *state = folder.text;
    return 0;
}

int folder_tear_down(void **state)
{
    gnn_test_folder_remove(*state);
    return 0;
}
