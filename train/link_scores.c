#include "train/link_scores.h"

#include <math.h>
#include <stdio.h>

#include "train/ranking.h"

static const int hits_at[] = GNN_HITS_AT;
enum { N_HITS = GNN_COUNT_OF(hits_at), MAX_HITS_AT = 100 };

typedef struct totals {
    int64_t n_positives, n_negatives, n_batches, n_in_batch;
    double reciprocal_ranks, positive_loss, negative_loss;
    gnn_ranking batches; /* summed */
    int64_t n_hits[N_HITS];
    bool is_shared;
    float highest[MAX_HITS_AT]; /* of the shared negatives, descending: the tally may round, and Hits@K must not */
} totals;

struct gnn_link_scores {
    gnn_tally whole, batch;
    bool has_batches;
    totals sum;
};

size_t gnn_link_scores_bytes(int64_t max_scores, int64_t max_batch_scores)
{
    return sizeof(gnn_link_scores) + gnn_tally_bytes(max_scores) +
           gnn_tally_bytes(gnn_min(max_scores, max_batch_scores));
}

gnn_status gnn_link_scores_create(int64_t max_scores, int64_t max_batch_scores, gnn_link_scores **out, gnn_error *err)
{
    *out = NULL;
    gnn_link_scores *s = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "no memory for the scores of links");
    s->has_batches = max_batch_scores > 0;
    gnn_status rc = gnn_tally_open(&s->whole, max_scores, err);
    if (!rc) rc = gnn_tally_open(&s->batch, gnn_min(max_scores, max_batch_scores), err);
    if (rc) gnn_link_scores_destroy(s);
    else *out = s;
    return rc;
}

void gnn_link_scores_destroy(gnn_link_scores *s)
{
    if (!s) return;
    gnn_tally_close(&s->whole);
    gnn_tally_close(&s->batch);
    gnn_free(s);
}

void gnn_link_scores_reset(gnn_link_scores *s)
{
    gnn_tally_reset(&s->whole);
    gnn_tally_reset(&s->batch);
    s->sum = (totals){0};
}

/* log(1 + e^x), which cannot overflow. */
static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

void gnn_link_scores_add(gnn_link_scores *s, const float *logits, int32_t n_negatives)
{
    for (int32_t k = 0; k <= n_negatives; k++) {
        gnn_tally_add(&s->whole, logits[k], k == 0);
        if (s->has_batches) gnn_tally_add(&s->batch, logits[k], k == 0);
    }
    double rank = 1;
    for (int32_t k = 1; k <= n_negatives; k++) {
        rank += logits[k] > logits[0] ? 1 : logits[k] == logits[0] ? 0.5 : 0;
        s->sum.negative_loss += softplus(logits[k]);
    }
    for (int k = 0; k < N_HITS; k++) s->sum.n_hits[k] += rank <= hits_at[k];
    s->sum.reciprocal_ranks += 1 / rank;
    s->sum.positive_loss += softplus(-logits[0]);
    s->sum.n_positives++;
    s->sum.n_in_batch += s->has_batches;
    s->sum.n_negatives += n_negatives;
}

void gnn_link_scores_add_shared(gnn_link_scores *s, float logit, bool is_positive)
{
    totals *sum = &s->sum;
    sum->is_shared = true;
    gnn_tally_add(&s->whole, logit, is_positive);
    if (is_positive) {
        for (int k = 0; k < N_HITS; k++)
            sum->n_hits[k] += sum->n_negatives < hits_at[k] || logit > sum->highest[hits_at[k] - 1];
        sum->positive_loss += softplus(-logit);
        sum->n_positives++;
        return;
    }
    int64_t at = gnn_min(sum->n_negatives++, MAX_HITS_AT);
    for (; at > 0 && logit > sum->highest[at - 1]; at--)
        if (at < MAX_HITS_AT) sum->highest[at] = sum->highest[at - 1];
    if (at < MAX_HITS_AT) sum->highest[at] = logit;
    sum->negative_loss += softplus(logit);
}

void gnn_link_scores_end_batch(gnn_link_scores *s)
{
    if (!s->sum.n_in_batch) return;
    gnn_ranking batch = gnn_tally_measure(&s->batch);
    gnn_tally_reset(&s->batch);
    s->sum.batches.ap += batch.ap;
    s->sum.batches.auc += batch.auc;
    s->sum.n_batches++;
    s->sum.n_in_batch = 0;
}

static json_t *unbatched_json(const totals *sum, gnn_ranking whole, double loss)
{
    double n = (double)sum->n_positives;
    json_t *result = json_pack("{sf sf sf sf}", "auc", whole.auc, "ap", whole.ap, "logloss", loss, "mrr",
                               sum->is_shared ? whole.mrr : sum->reciprocal_ranks / n);
    int failed = 0;
    for (int k = 0; k < N_HITS && (sum->is_shared || hits_at[k] <= sum->n_negatives / sum->n_positives); k++) {
        char key[24];
        snprintf(key, sizeof key, "hits@%d", hits_at[k]);
        failed |= json_object_set_new(result, key, json_real((double)sum->n_hits[k] / n));
    }
    failed |= json_object_set_new(result, "positives", json_integer(sum->n_positives));
    failed |= json_object_set_new(result, "negatives", json_integer(sum->n_negatives));
    return failed ? (json_decref(result), NULL) : result;
}

json_t *gnn_link_scores_json(gnn_link_scores *s)
{
    gnn_link_scores_end_batch(s);
    const totals *sum = &s->sum;
    if (!sum->n_positives) return json_null();
    gnn_ranking whole = gnn_tally_measure(&s->whole);
    double n = (double)sum->n_positives, n_batches = (double)sum->n_batches;
    double loss = (sum->positive_loss / n + sum->negative_loss / (double)sum->n_negatives) / 2;
    if (!s->has_batches) return unbatched_json(sum, whole, loss);
    return json_pack("{sf sf sf sf sf sf sI}", "ap", whole.ap, "auc", whole.auc, "mrr", sum->reciprocal_ranks / n,
                     "logloss", loss, "batch_ap", sum->batches.ap / n_batches, "batch_auc",
                     sum->batches.auc / n_batches, "positives", (json_int_t)sum->n_positives);
}
