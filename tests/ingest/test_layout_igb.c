/* IGB's full size is too large to ingest in a test, so this checks how it is described, from files that are all hole.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ingest/layout_list.h"
#include "tests/check.h"

static void the_full_size_is_split_among_its_first_papers(void **state)
{
    (void)state;
    static const char *const names[] = {"paper/", "paper/node_label_19.npy", "paper/node_label_2K.npy",
                                        "paper__cites__paper/", "paper__cites__paper/edge_index.npy"};
    static const int64_t expected[2][GNN_N_SPLITS] = {{136278514, 45426171, 45426173}, {94605581, 31535193, 31535195}};
    gnn_path root = gnn_path_of("%s/gnn-igb-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    assert_non_null(mkdtemp(root.text));
    for (size_t i = 0; i < GNN_COUNT_OF(names); i++) {
        const gnn_path path = gnn_path_of("%s/%s", root.text, names[i]);
        if (*gnn_path_base(path.text))
            assert_false(close(creat(path.text, 0600)) || truncate(path.text, 269346174L * 4));
        else assert_false(mkdir(path.text, 0700));
    }
    for (int task = 0; task < 2; task++) {
        gnn_error err;
        gnn_description d = {.options = &(gnn_ingest_options){.igb_classes = task + 1}};
        assert_ok(gnn_layout_igb.find_graph(root.text, &d, &err));
        assert_ok(gnn_layout_igb.find_splits(root.text, NULL, &d, &err));
        assert_memory_equal(d.types[0]->sizes, expected[task], sizeof expected[task]);
        gnn_description_free(&d);
    }
    for (size_t i = GNN_COUNT_OF(names); i--;) assert_false(remove(gnn_path_of("%s/%s", root.text, names[i]).text));
    assert_false(remove(root.text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_full_size_is_split_among_its_first_papers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
