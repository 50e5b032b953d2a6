/* Comparing with the JSON that the record_*.py scripts write. */
#ifndef GNN_TESTS_TRAIN_RECORDED_H
#define GNN_TESTS_TRAIN_RECORDED_H

#include <jansson.h>
#include <math.h>

#include "store/schema.h"
#include "tests/check.h"

static inline gnn_label_kind recorded_kind(const json_t *recorded_case)
{
    const char *name = json_string_value(json_object_get(recorded_case, "kind"));
    gnn_label_kind kind = GNN_LABELS_CLASSES;
    while (kind < GNN_LABELS_REGRESSION && strcmp(name, gnn_label_kind_name(kind)) != 0) kind++;
    return kind;
}

/* A null is missing. */
static inline float recorded_float(const json_t *value)
{
    return json_is_null(value) ? NAN : (float)json_number_value(value);
}

/* Two flat objects have the same keys, and real values within a relative tolerance. */
static inline void expect_same_object(const json_t *got, json_t *wanted, double tolerance)
{
    assert_int_equal(json_object_size(got), json_object_size(wanted));
    const char *key;
    json_t *value;
    json_object_foreach (wanted, key, value) {
        json_t *ours = json_object_get(got, key);
        double a = json_number_value(ours), b = json_number_value(value);
        require(json_is_real(value) && json_is_real(ours) ? fabs(a - b) <= tolerance * fabs(b)
                                                          : json_equal(ours, value),
                "%s is %s, not %s", key, json_dumps(ours, JSON_ENCODE_ANY), json_dumps(value, JSON_ENCODE_ANY));
    }
}

#endif
