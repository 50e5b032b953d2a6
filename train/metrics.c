#include "train/metrics.h"

#include <assert.h>
#include <math.h>

#include "base/progress.h"
#include "train/ranking.h"

enum { MOST_LISTED = 100 };
enum { CLASSES = 1 << GNN_LABELS_CLASSES, LABELS = 1 << GNN_LABELS_MULTILABEL, NUMBERS = 1 << GNN_LABELS_REGRESSION };

#define AT(field) offsetof(gnn_score, field)
const gnn_metric gnn_metrics[] = {
    {"accuracy", AT(accuracy), .kinds = CLASSES | LABELS},
    {"logloss", AT(mean_log_loss), CLASSES | LABELS, .lower_is_better = true},
    {"auc", AT(auc), CLASSES | LABELS, .needs_variety = true, .needs_ranks = true},
    {"ap", AT(ap), CLASSES | LABELS, .needs_variety = true, .needs_ranks = true},
    {"f1", AT(f1), .kinds = CLASSES | LABELS},
    {"micro_f1", AT(micro_f1), .kinds = LABELS},
    {"rmse", AT(rmse), NUMBERS, .lower_is_better = true},
    {"mae", AT(mae), NUMBERS, .lower_is_better = true},
    {"r2", AT(r2), NUMBERS, .needs_variety = true},
    {0},
};

const gnn_metric *gnn_metric_find(const char *name, gnn_label_kind kind)
{
    for (const gnn_metric *m = gnn_metrics; m->name; m++)
        if (!strcmp(m->name, name) && m->kinds & 1u << kind) return m;
    return NULL;
}

json_t *gnn_score_json(const gnn_score *score)
{
    if (!score->n) return json_null();
    json_t *object = json_object();
    for (const gnn_metric *m = gnn_metrics; m->name; m++)
        if (m->kinds & 1u << score->kind && (score->is_ranked || !m->needs_ranks))
            json_object_set_new(object, m->name, gnn_json_number(*(const double *)((const char *)score + m->offset)));
    return object;
}

/* Of one output. */
typedef struct tally {
    int64_t n_positive, n_predicted, n_found;
    int64_t n_negative; /* counted only when ranking */
    gnn_moments targets;
    double distances, squares; /* from the targets */
} tally;

/* Each output has n_ranked keys, which positives fill from the front and negatives from the back. One more such row is
 * for sorting. */
static size_t n_keys(const gnn_scorer *s)
{
    return ((size_t)s->n_outputs + 1) * (size_t)s->n_ranked;
}

static uint32_t *keys_of(const gnn_scorer *s, int32_t k)
{
    return (uint32_t *)s->keys.data + k * s->n_ranked;
}

static tally *tally_of(const gnn_scorer *s, int32_t k)
{
    return (tally *)s->tallies.data + k;
}

size_t gnn_scorer_bytes(const gnn_scorer *s)
{
    return (size_t)s->n_outputs * sizeof(tally) + n_keys(s) * sizeof(uint32_t);
}

gnn_status gnn_scorer_open(gnn_scorer *s, gnn_error *err)
{
    gnn_status rc = gnn_buffer_alloc(&s->tallies, (size_t)s->n_outputs, sizeof(tally), err);
    return rc ? rc : gnn_buffer_alloc(&s->keys, n_keys(s), sizeof(uint32_t), err);
}

void gnn_scorer_close(gnn_scorer *s)
{
    gnn_buffer_free(&s->tallies);
    gnn_buffer_free(&s->keys);
}

void gnn_scorer_reset(gnn_scorer *s)
{
    memset(s->tallies.data, 0, (size_t)s->n_outputs * sizeof(tally));
    s->n_nodes = s->n_labels = s->n_correct = 0;
    s->log_loss = 0;
}

/* Comes before the tally counts a positive. */
static void rank(gnn_scorer *s, int32_t k, bool positive, double log_odds)
{
    tally *t = tally_of(s, k);
    assert(t->n_positive + t->n_negative < s->n_ranked);
    keys_of(s, k)[positive ? t->n_positive : s->n_ranked - ++t->n_negative] = gnn_ranking_key((float)log_odds);
}

/* Classes are ranked by their log-odds, which order nodes as the probabilities do but never round to 0 or 1. */
static void add_class(gnn_scorer *s, const float *logits, int32_t label)
{
    int32_t best = 0, n = s->n_outputs;
    float second = -INFINITY;
    for (int32_t k = 1; k < n; k++) {
        second = fmaxf(second, fminf(logits[k], logits[best]));
        if (logits[k] > logits[best]) best = k;
    }
    double rest = 0, highest = logits[best];
    for (int32_t k = 0; k < n; k++) rest += k == best ? 0 : expf(logits[k] - second);
    double lead = highest - second - log(rest), others = exp(-lead); /* the others' probability over the best's */
    for (int32_t k = 0; k < n && s->n_ranked; k++)
        rank(s, k, k == label, k == best ? lead : logits[k] - highest - log1p(others - exp(logits[k] - highest)));
    s->log_loss += log1p(others) + (highest - logits[label]);
    s->n_labels++;
    s->n_correct += best == label;
    tally_of(s, label)->n_positive++;
    tally_of(s, best)->n_predicted++;
    tally_of(s, best)->n_found += best == label;
}

static void add_labels(gnn_scorer *s, const float *logits, const float *targets)
{
    bool correct = true;
    for (int32_t k = 0; k < s->n_outputs; k++) {
        if (isnan(targets[k])) continue;
        bool positive = targets[k] == 1, predicted = logits[k] > 0;
        if (s->n_ranked) rank(s, k, positive, logits[k]);
        tally *t = tally_of(s, k);
        t->n_positive += positive, t->n_predicted += predicted, t->n_found += positive && predicted;
        t->targets.n++;
        s->log_loss += (double)log1pf(expf(-fabsf(logits[k]))) + (positive == predicted ? 0 : fabsf(logits[k]));
        s->n_labels++;
        correct &= positive == predicted;
    }
    s->n_correct += correct;
}

static void add_numbers(gnn_scorer *s, const float *outputs, const float *targets)
{
    for (int32_t k = 0; k < s->n_outputs; k++) {
        if (isnan(targets[k])) continue;
        tally *t = tally_of(s, k);
        double error = (double)outputs[k] - targets[k];
        gnn_moments_add(&t->targets, targets[k]);
        t->distances += fabs(error), t->squares += error * error;
    }
}

bool gnn_scorer_add(gnn_scorer *s, const float *outputs, const void *labels, int64_t n)
{
    for (int64_t at = 0; at < n * s->n_outputs; at++)
        if (!isfinite(outputs[at])) return false;
    for (int64_t i = 0, at = 0; i < n; i++, at += s->n_outputs)
        if (s->kind == GNN_LABELS_CLASSES) add_class(s, outputs + at, ((const int32_t *)labels)[i]);
        else if (s->kind == GNN_LABELS_MULTILABEL) add_labels(s, outputs + at, (const float *)labels + at);
        else add_numbers(s, outputs + at, (const float *)labels + at);
    s->n_nodes += n;
    return true;
}

static double ratio(double part, int64_t whole)
{
    return whole ? part / (double)whole : NAN;
}

static double f1_of(const tally *t)
{
    return ratio(2 * (double)t->n_found, t->n_positive + t->n_predicted);
}

static void finish_counts(const gnn_scorer *s, gnn_score *score)
{
    tally all = {0};
    int64_t n_counted = 0;
    for (const tally *t = tally_of(s, 0); t < tally_of(s, s->n_outputs); t++) {
        all.n_positive += t->n_positive, all.n_predicted += t->n_predicted, all.n_found += t->n_found;
        if (!isnan(f1_of(t))) score->f1 += f1_of(t);
        /* scikit-learn skips a class that is neither true nor predicted, but gives such a label 0. */
        n_counted += !isnan(f1_of(t)) || t->targets.n;
    }
    score->micro_f1 = f1_of(&all);
    score->f1 = isnan(score->micro_f1) ? NAN : ratio(score->f1, n_counted);
    score->accuracy = ratio((double)s->n_correct, s->n_nodes);
    score->mean_log_loss = ratio(s->log_loss, s->n_labels);
}

static void finish_ranks(gnn_scorer *s, gnn_score *score)
{
    int64_t n_counted = 0;
    bool is_binary = s->kind == GNN_LABELS_CLASSES && s->n_outputs == 2; /* Class 1 is then the positive one. */
    for (int32_t k = is_binary; k < s->n_outputs; k++) {
        const tally *t = tally_of(s, k);
        if (!t->n_positive || !t->n_negative) continue;
        gnn_ranking r = gnn_ranking_measure(keys_of(s, k), t->n_positive, keys_of(s, k + 1) - t->n_negative,
                                            t->n_negative, keys_of(s, s->n_outputs));
        score->auc += r.auc, score->ap += r.ap, n_counted++;
    }
    score->auc = ratio(score->auc, n_counted), score->ap = ratio(score->ap, n_counted);
}

static void finish_errors(const gnn_scorer *s, gnn_score *score)
{
    int64_t n_known = 0, n_varied = 0;
    for (int32_t k = 0; k < s->n_outputs; k++) {
        const tally *t = tally_of(s, k);
        if (!t->targets.n) continue;
        n_known++;
        score->rmse += s->scale[k] * sqrt(ratio(t->squares, t->targets.n));
        score->mae += s->scale[k] * ratio(t->distances, t->targets.n);
        if (t->targets.squares > 0) score->r2 += 1 - t->squares / t->targets.squares, n_varied++;
    }
    score->rmse = ratio(score->rmse, n_known), score->mae = ratio(score->mae, n_known);
    score->r2 = ratio(score->r2, n_varied);
}

gnn_score gnn_scorer_finish(gnn_scorer *s)
{
    gnn_score score = {.kind = s->kind, .is_ranked = s->n_ranked > 0, .n = s->n_nodes, .log_loss = s->log_loss};
    if (s->kind == GNN_LABELS_REGRESSION) finish_errors(s, &score);
    else finish_counts(s, &score);
    if (score.is_ranked) finish_ranks(s, &score);
    return score;
}

/* The commonest output after `last`, in order of falling support and then of rising number; the first if last is -1. */
static int32_t next_commonest(const gnn_scorer *s, int32_t last)
{
    int64_t limit = last < 0 ? INT64_MAX : tally_of(s, last)->n_positive, most = -1;
    int32_t next = -1;
    for (int32_t k = 0; k < s->n_outputs; k++) {
        int64_t n = tally_of(s, k)->n_positive;
        if (n > most && (n < limit || (n == limit && k > last))) next = k, most = n;
    }
    return next;
}

json_t *gnn_scorer_classes_json(const gnn_scorer *s, const json_t *names)
{
    if (s->kind == GNN_LABELS_REGRESSION) return json_null();
    json_t *list = json_array();
    for (int32_t i = 0, k = -1; i < gnn_min(s->n_outputs, MOST_LISTED); i++) {
        k = next_commonest(s, k);
        const tally *t = tally_of(s, k);
        json_t *name = names ? json_incref(json_array_get(names, (size_t)k)) : json_sprintf("%d", k);
        json_array_append_new(list, json_pack("{so sI so so so}", "name", name, "support", (json_int_t)t->n_positive,
                                              "precision", gnn_json_number(ratio((double)t->n_found, t->n_predicted)),
                                              "recall", gnn_json_number(ratio((double)t->n_found, t->n_positive)), "f1",
                                              gnn_json_number(f1_of(t))));
    }
    return list;
}
