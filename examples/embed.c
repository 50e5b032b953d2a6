/* Builds a store, counts an epoch's batches, trains and predicts, through libgnnstream alone.
 *
 *     cc embed.c $(pkg-config --cflags --libs gnnstream) -o embed
 *     ./embed SOURCE STORE RUN PREDICTIONS.csv */
#include <gnnstream.h>
#include <stdio.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void print_event(void *context, const char *json)
{
    (void)context;
    puts(json);
}

static gnn_invocation with(const char *const *arguments)
{
    return (gnn_invocation){.size = sizeof(gnn_invocation), .arguments = arguments, .event = print_event};
}

static gnn_status count_batches(const char *path, gnn_error *err)
{
    gnn_store *store = NULL;
    gnn_loader *loader = NULL;
    gnn_invocation call = with(WORDS("--fanout", "10,5", "--batch-size", "256", "--shuffle"));
    gnn_status rc = gnn_store_open(path, &store, err);
    if (!rc) rc = gnn_loader_open(store, &call, NULL, 0, &loader, err);
    if (!rc) rc = gnn_loader_start(loader, 0, err);

    long long n_batches = 0, n_rows = 0;
    for (gnn_minibatch *batch; !rc && !(rc = gnn_loader_next(loader, &batch, err)) && batch; n_batches++) {
        n_rows += gnn_minibatch_find(batch, "n_id")->shape[0];
        gnn_minibatch_free(batch);
    }
    if (!rc) printf("{\"event\": \"loaded\", \"batches\": %lld, \"rows\": %lld}\n", n_batches, n_rows);
    gnn_loader_close(loader);
    gnn_store_close(store);
    return rc;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: embed SOURCE STORE RUN PREDICTIONS.csv\n", stderr);
        return 2;
    }
    const char *source = argv[1], *store = argv[2], *run = argv[3], *predictions = argv[4];
    gnn_invocation ingest = with(WORDS(source, store, "--undirected"));
    gnn_invocation train = with(WORDS(store, "--out", run, "--epochs", "20"));
    gnn_invocation predict = with(WORDS(run, "--out", predictions));

    gnn_error err;
    gnn_status rc = gnn_invoke_ingest(&ingest, &err);
    if (!rc) rc = count_batches(store, &err);
    if (!rc) rc = gnn_invoke_train(&train, &err);
    if (!rc) rc = gnn_invoke_predict(&predict, &err);
    if (rc) fprintf(stderr, "embed: %s\n", err.message);
    return rc ? 1 : 0;
}
