/* A ledger beside a plain array that says what it should hold. A row's bytes follow from one number, its stamp, and
 * stamp 0 is zeros. A failure here fails the running cmocka test. */
#ifndef GNN_TESTS_STORE_MODEL_H
#define GNN_TESTS_STORE_MODEL_H

#include "base/random.h"
#include "store/ledger.h"
#include "tests/check.h"
#include "tests/store/fixture.h"

typedef struct model {
    gnn_ledger_spec spec;
    gnn_ledger *ledger;
    uint64_t *stamps; /* (n_rows) */
    gnn_key key;
} model;

/* A version, and what it should hold. The zero value is none. */
typedef struct snapshot {
    json_t *version;
    uint64_t *stamps;
} snapshot;

void stamp_row(void *row, size_t bytes, uint64_t stamp);
bool has_stamp(const void *row, size_t bytes, uint64_t stamp);

model model_open(const char *folder, int64_t n_rows, size_t row_bytes, int64_t n_cached, bool is_scratch);
void model_close(model *m);
int64_t model_draw(model *m, int64_t below);
/* Pins n random rows below `limit`, checks them, changes most, and unpins them. Returns the pin's status. */
gnn_status model_step(model *m, int64_t n, int64_t limit, gnn_error *err);
/* Takes steps until about n rows were changed. */
void model_train(model *m, int64_t n);
void model_check(const model *m);
void model_clear(model *m);
/* Makes the array what the snapshot holds. */
void model_expect(model *m, const snapshot *s);

/* Both replace a snapshot. */
void snapshot_seal(snapshot *s, const model *m);
void snapshot_copy(snapshot *to, const snapshot *from, const model *m);
void snapshot_free(snapshot *s);
/* Restores it, if there is one, into another ledger like m's, and checks every row. */
void snapshot_check(const snapshot *s, const model *m);

typedef struct folder_use {
    int n_files;
    int64_t bytes;
} folder_use;
folder_use measure_folder(const char *folder);

/* For cmocka: *state is the path of a new folder. */
int folder_set_up(void **state);
int folder_tear_down(void **state);
#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, folder_set_up, folder_tear_down)

#endif
