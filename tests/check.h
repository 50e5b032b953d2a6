/* cmocka, with assertions for calls that return a gnn_status. Both expect a gnn_error named err in scope. */
#ifndef GNN_TESTS_CHECK_H
#define GNN_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

/* cmocka leaves by longjmp; the abort tells compilers and analysers that a failure does not return. */
#define require(condition, ...)                                                                                        \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fail_msg(__VA_ARGS__);                                                                                     \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

#define assert_ok(call) require((call) == GNN_OK, "%s", err.message)

#define assert_fails(call, status, text)                                                                               \
    do {                                                                                                               \
        assert_int_equal((call), (status));                                                                            \
        require(strstr(err.message, (text)), "\"%s\" lacks \"%s\"", err.message, (text));                              \
    } while (0)

#endif
