/* What a caller of the library can count on, whichever version's header it was built with. */
#include <gnnstream.h>
#include <string.h>

#include "tests/check.h"

static const char *const help[] = {"--help", NULL};

static void count_help(void *context, const char *json)
{
    *(int *)context += strstr(json, "\"event\": \"help\"") && strstr(json, "\"name\": \"verify\"");
}

static void an_older_caller_has_zeros_for_later_members(void **state)
{
    (void)state;
    int n = 0;
    gnn_error err;
    gnn_invocation call = {.size = offsetof(gnn_invocation, event), .arguments = help, .context = &n};
    call.event = count_help;
    assert_int_equal(gnn_invoke_info(&call, &err), GNN_OK);
    assert_int_equal(n, 0);
    call.size = sizeof call;
    assert_int_equal(gnn_invoke_info(&call, &err), GNN_OK);
    assert_int_equal(n, 1);
}

static void a_newer_caller_is_refused_only_if_it_sets_what_we_lack(void **state)
{
    (void)state;
    struct {
        gnn_invocation known;
        int64_t later;
    } call = {{.size = sizeof call, .arguments = help}, 0};
    gnn_error err;
    assert_int_equal(gnn_invoke_train(&call.known, &err), GNN_OK);
    call.later = 1;
    assert_int_equal(gnn_invoke_train(&call.known, &err), GNN_EUSAGE);
    assert_non_null(strstr(err.message, gnn_version()));
}

static void a_call_without_a_size_or_operands_is_refused(void **state)
{
    (void)state;
    gnn_error err;
    assert_int_equal(gnn_invoke_ingest(&(gnn_invocation){.arguments = help}, &err), GNN_EUSAGE);
    assert_non_null(strstr(err.message, "size"));
    assert_int_equal(gnn_invoke_predict(&(gnn_invocation){.size = sizeof(gnn_invocation)}, &err), GNN_EUSAGE);
    assert_non_null(strstr(err.message, "expected RUN"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_older_caller_has_zeros_for_later_members),
        cmocka_unit_test(a_newer_caller_is_refused_only_if_it_sets_what_we_lack),
        cmocka_unit_test(a_call_without_a_size_or_operands_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
