/* list_pairs STORE EPOCH PART SHARES [OPTION VALUE]...: prints the pairs of a pass as "batch src dst label", under the
 * user's integer ids, so that tests can repeat a step's maths. */
#include <stdio.h>
#include <stdlib.h>

#include "train/link_edges.h"
#include "train/trainer.h"

static gnn_error err;

static void check(gnn_status rc)
{
    if (rc) fprintf(stderr, "%s\n", err.message), exit(1);
}

static void print_end(const int64_t *ids, const gnn_links *l, const gnn_sample *s, int end, int64_t pair)
{
    const gnn_node *seeds = s->seeds.data;
    gnn_node node =
        seeds[gnn_count_below(seeds, s->n_seeds, l->first[end]) + s->extras.blocks[end].src[pair]] - l->first[end];
    printf(" %lld", (long long)ids[node]);
}

int main(int argc, char **argv)
{
    gnn_train_options options = {.devices = "cpu", .threads = 1};
    for (int i = 5; i + 1 < argc; i += 2)
        for (const gnn_option *o = gnn_train_option_table; o->name; o++)
            if (!strcmp(o->name, argv[i] + 2)) check(gnn_option_set(o, argv[i + 1], &options, &err));
    gnn_trainer *t;
    gnn_links links;
    check(gnn_trainer_open_model(argv[1], &options, NULL, NULL, &t, &err));
    check(gnn_links_open(&links, &t->data.graph, options.relation, &err));
    gnn_pass pass = t->objective->pass_over(t, (gnn_part)strtol(argv[3], NULL, 10), strtol(argv[2], NULL, 10));
    int n_shares = (int)strtol(argv[4], NULL, 10);
    gnn_buffer ids[2] = {0};
    for (int end = 0; end < 2; end++) {
        const gnn_array *array = gnn_store_array(t->data.store, GNN_OF_TYPE, links.types[end], GNN_IDS);
        check(gnn_buffer_alloc(&ids[end], (size_t)links.n_nodes[end], sizeof(int64_t), &err));
        check(gnn_array_load(t->data.reader, array, 0, links.n_nodes[end], ids[end].data, &err));
    }
    gnn_sample sample = {0};
    for (int64_t k = 0; k < pass.n_batches * n_shares; k++) {
        check(gnn_pass_request(&pass, k / n_shares, (int)(k % n_shares), n_shares, t->data.reader, &sample,
                               &(gnn_request){0}, &err));
        for (int64_t i = 0; i < sample.n_labels; i++) {
            printf("%d", (int)(k / n_shares));
            for (int end = 0; end < 2; end++) print_end(ids[end].data, &links, &sample, end, i);
            printf(" %d\n", (int)((const float *)sample.labels.data)[i]);
        }
    }
    for (int end = 0; end < 2; end++) gnn_buffer_free(&ids[end]);
    gnn_sample_free(&sample);
    gnn_trainer_close(t);
    return 0;
}
