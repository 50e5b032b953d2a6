#include "tests/faults/load.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

static void report(const gnn_minibatch *b)
{
    int32_t n;
    const gnn_field *fields = gnn_minibatch_fields(b, &n);
    uint64_t hash = 0;
    for (int32_t i = 0; i < n; i++) hash = XXH3_64bits_withSeed(fields[i].data, fields[i].bytes, hash);
    printf("{\"event\": \"batch\", \"hash\": \"%" PRIx64 "\"}\n", hash);
}

static gnn_status take_epoch(gnn_loader *l, int64_t epoch, gnn_error *err)
{
    gnn_status rc = gnn_loader_start(l, epoch, err);
    for (gnn_minibatch *b; !rc && !(rc = gnn_loader_next(l, &b, err)) && b; gnn_minibatch_free(b)) report(b);
    return rc;
}

gnn_status invoke_load(const gnn_invocation *call, gnn_error *err)
{
    gnn_invocation options = *call;
    gnn_store *s = NULL;
    gnn_loader *l = NULL;
    gnn_status rc = gnn_store_open(*options.arguments++, &s, err);
    if (!rc) rc = gnn_loader_open(s, &options, NULL, 0, &l, err);
    for (int64_t epoch = 0; epoch < 2 && !rc; epoch++) rc = take_epoch(l, epoch, err);
    gnn_loader_close(l);
    gnn_store_close(s);
    return rc;
}
