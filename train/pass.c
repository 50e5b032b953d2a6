#include "train/pass.h"

#include <stdlib.h>

#include "sampler/draw.h"

int32_t gnn_pass_seeds(const gnn_pass *pass, int64_t index)
{
    return (int32_t)gnn_min(pass->batch_size, pass->n_examples - (pass->n_skipped + index) * pass->batch_size);
}

gnn_key gnn_pass_key(const gnn_pass *pass, gnn_purpose purpose, int64_t index)
{
    if (!pass->training) return gnn_key_for(pass->seed, GNN_FOR_EVALUATION);
    return gnn_key_fold(gnn_key_fold(gnn_key_for(pass->seed, purpose), (uint64_t)pass->epoch),
                        (uint64_t)(pass->n_skipped + index));
}

static int ascending(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static gnn_status pick_nodes(const gnn_pass *pass, int64_t index, int64_t first, int32_t n, gnn_reader *reader,
                             gnn_sample *out, gnn_request *request, gnn_error *err)
{
    (void)index, (void)reader, (void)request;
    const gnn_split *split = pass->source;
    out->n_seeds = n;
    size_t label_bytes = (size_t)split->width * GNN_LABEL_BYTES;
    gnn_status rc = gnn_buffer_reserve(&out->seeds, (size_t)n, sizeof(gnn_node), err);
    if (!rc) rc = gnn_buffer_reserve(&out->labels, (size_t)n, label_bytes, err);
    if (rc) return rc;
    out->n_labels = (int64_t)n * split->width;

    /* The seeds start as positions in the split, which ascend as its nodes do. */
    gnn_node *seeds = out->seeds.data;
    gnn_key shuffle = gnn_pass_key(pass, GNN_FOR_SHUFFLE, -pass->n_skipped);
    for (int32_t i = 0; i < n; i++) seeds[i] = (gnn_node)gnn_shuffled(shuffle, split->n, first + i);
    qsort(seeds, (size_t)n, sizeof *seeds, ascending);
    for (int32_t i = 0; i < n; i++) {
        if (label_bytes) gnn_split_get(split, seeds[i], (char *)out->labels.data + (size_t)i * label_bytes);
        seeds[i] = ((const gnn_node *)split->nodes.data)[seeds[i]];
    }
    return GNN_OK;
}

gnn_pass gnn_pass_over(const gnn_data *d, gnn_part part, uint64_t seed, int64_t epoch, int32_t batch_size)
{
    const gnn_split *split = &d->splits[part];
    return (gnn_pass){.part = part,
                      .n_examples = split->n,
                      .pick = pick_nodes,
                      .source = split,
                      .training = part == GNN_PART_TRAIN,
                      .seed = seed,
                      .epoch = epoch,
                      .batch_size = batch_size,
                      .n_batches = gnn_ceil_div(split->n, batch_size)};
}

gnn_status gnn_pass_request(const gnn_pass *pass, int64_t index, int share, int n_shares, gnn_reader *reader,
                            gnn_sample *out, gnn_request *request, gnn_error *err)
{
    int64_t n_all = gnn_pass_seeds(pass, index), skipped = n_all * share / n_shares;
    int64_t first = (pass->n_skipped + index) * pass->batch_size + skipped;
    gnn_request r = {.key = gnn_pass_key(pass, GNN_FOR_SAMPLING, index),
                     .batch = &out->batch,
                     .series_key = gnn_pass_key(pass, GNN_FOR_SAMPLING, -pass->n_skipped),
                     .place = pass->training ? pass->n_skipped + index : 0};
    gnn_status rc =
        pass->pick(pass, index, first, (int32_t)(n_all * (share + 1) / n_shares - skipped), reader, out, &r, err);
    r.seeds = out->seeds.data;
    r.n_seeds = out->n_seeds;
    if (!rc) *request = r;
    return rc;
}

void gnn_sample_free(gnn_sample *sample)
{
    gnn_buffer_free(&sample->own);
    gnn_buffer_free(&sample->seeds);
    gnn_buffer_free(&sample->labels);
    gnn_batch_free(&sample->batch);
}
