/* A classifier's run holds its labels and embeddings throughout, first beside the encoder and then beside its own
 * steps. Every epoch reads the embeddings at random, so they come before the encoder's caches. */
#include "base/budget.h"
#include "train/temporal/classify.h"

size_t gnn_classify_rehearse(gnn_trainer *t, int rank, bool reserve)
{
    const gnn_classify_work *w = t->work;
    gnn_tape *tape = t->ranks[rank].tape;
    gnn_tensor embeddings = {.n_rows = gnn_classify_share_rows(t), .width = w->encoder.width};
    gnn_tape_begin_rehearsal(tape, reserve);
    gnn_var logits = gnn_classifier_forward(&w->classifier, tape, embeddings, (gnn_dropout){0}, NULL);
    gnn_tape_backward(tape, gnn_cross_entropy(tape, logits, &(int32_t){0}, NULL, 1));
    return gnn_tape_end_rehearsal(tape);
}

static size_t scorer_bytes(const gnn_trainer *t)
{
    const gnn_label_rows *rows = &((const gnn_classify_work *)t->work)->rows;
    const gnn_metric *m = t->options->metric ? gnn_metric_find(t->options->metric, GNN_LABELS_CLASSES) : NULL;
    gnn_scorer scorer = {.kind = GNN_LABELS_CLASSES, .n_outputs = rows->n_classes};
    if (!t->options->no_eval && (rows->n_classes == 2 || (m && m->needs_ranks)))
        scorer.n_ranked = gnn_max(rows->n_of_part[GNN_PART_VALID], rows->n_of_part[GNN_PART_TEST]);
    return gnn_scorer_bytes(&scorer);
}

/* Without the labels, the embeddings and the pipeline. */
static size_t training_bytes(gnn_trainer *t)
{
    const gnn_classify_work *w = t->work;
    size_t n_ranks = (size_t)t->devices.n;
    size_t result_bytes = (size_t)gnn_classify_share_rows(t) * (size_t)w->rows.n_classes * sizeof(float);
    size_t bytes = gnn_plan_base_bytes(t) + scorer_bytes(t) + gnn_tables_bytes(&t->tables) +
                   2 * w->encoder.weights.capacity + /* in the two files of a checkpoint */
                   n_ranks * (size_t)gnn_trainer_depth(t) * gnn_with_headroom(result_bytes);
    if (!t->devices.backend->is_host) return bytes + (t->devices.is_simulated ? 0 : GNN_LATE_HOST_BYTES);
    return bytes + gnn_plan_rank_bytes(t) + n_ranks * gnn_with_headroom(gnn_classify_rehearse(t, 0, false));
}

gnn_status gnn_classify_plan_make(gnn_trainer *t, gnn_error *err)
{
    gnn_classify_work *w = t->work;
    gnn_classify_plan *plan = &w->plan;
    size_t label_bytes = (size_t)w->rows.n * (sizeof(gnn_node) + GNN_LABEL_BYTES);
    *plan = (gnn_classify_plan){.budget_bytes = gnn_budget_bytes(t->options->memory, t->observer),
                                .working_bytes = training_bytes(t) + label_bytes,
                                .window_bytes = gnn_classify_pipeline_bytes(t),
                                .embedding_bytes = (size_t)w->rows.n * (size_t)w->encoder.width * sizeof(float)};
    size_t usable_bytes = gnn_plan_usable_bytes(plan->budget_bytes);
    size_t least_bytes = (size_t)gnn_max((int64_t)(plan->working_bytes + plan->window_bytes),
                                         (int64_t)(gnn_frozen_least_bytes(&w->encoder, &w->rows) + label_bytes));
    bool may_spill = !t->options->scratch || strcmp(t->options->scratch, "none") != 0;
    plan->holds_embeddings =
        !may_spill || plan->embedding_bytes <= GNN_SHEET_BYTES || least_bytes + plan->embedding_bytes <= usable_bytes;
    least_bytes += plan->holds_embeddings ? plan->embedding_bytes : GNN_SHEET_BYTES;
    gnn_status rc = gnn_tape_status(t->ranks[0].tape, err);
    if (rc || least_bytes <= usable_bytes) return rc;
    return gnn_plan_refuse(t, plan->budget_bytes, least_bytes, err);
}

/* The embeddings are the classifier's features. */
json_t *gnn_classify_plan_json(const gnn_classify_plan *p)
{
    json_t *plan = gnn_plan_blank_json();
    gnn_json_put(plan, "memory_bytes", GNN_JSON_INTEGER(p->budget_bytes));
    gnn_json_put(plan, "working_bytes", GNN_JSON_INTEGER(p->working_bytes));
    gnn_json_put(plan, "host_cache_bytes", GNN_JSON_INTEGER(p->holds_embeddings ? p->embedding_bytes : 0));
    gnn_json_put(plan, "scratch_bytes", GNN_JSON_INTEGER(p->holds_embeddings ? 0 : p->embedding_bytes));
    gnn_json_put(plan, "feature_bytes", GNN_JSON_INTEGER(p->embedding_bytes));
    gnn_json_put(plan, "window_batches", json_integer(1));
    gnn_json_put(plan, "window_bytes", GNN_JSON_INTEGER(p->window_bytes));
    return plan;
}
