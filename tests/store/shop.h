/* What the store's own tests share: a temporary folder for each test, and a tiny graph that uses the whole schema.
 * Users buy items, with times, weights and edge features, and users know each other. */
#ifndef GNN_TESTS_STORE_SHOP_H
#define GNN_TESTS_STORE_SHOP_H

#include "store/reader.h"
#include "tests/check.h"
#include "tests/store/fixture.h"

typedef struct shop_array {
    gnn_array_spec spec;
    const void *rows;
} shop_array;

enum { SHOP_N_TYPES = 2, SHOP_N_RELATIONS = 2, SHOP_N_ARRAYS = 20 };
extern const gnn_node_type shop_types[SHOP_N_TYPES];
extern const gnn_relation shop_relations[SHOP_N_RELATIONS];
extern const shop_array shop_arrays[SHOP_N_ARRAYS];

/* Both write the shop's arrays, but `change`, if given, in place of any with its owner and name. */
void shop_fill(gnn_writer *w, const shop_array *change);
void shop_write(const char *path, const shop_array *change);
gnn_status shop_publish(gnn_writer *w, gnn_error *err);
/* Asserts that the store is the shop, by schema and by every byte. */
void shop_expect(const gnn_store *s);
void shop_expect_at(const char *path);

typedef struct place {
    gnn_test_path folder, store, file; /* the last two do not exist yet */
} place;

int place_create(void **state);
int place_remove(void **state);
#define test_in_place(test) cmocka_unit_test_setup_teardown(test, place_create, place_remove)

/* Runs `body` in a child process, and returns its wait status: 0 unless an assertion failed or it was killed. */
int run_in_child(void (*body)(const place *p), const place *p);

#endif
