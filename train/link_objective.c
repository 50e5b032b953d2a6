/* Learning the links of a static graph. The model embeds both ends of each pair, and a scorer compares them. */
#include "train/link_objective.h"

#include <stdio.h>

#include "train/link_pass.h"
#include "train/link_scorer.h"
#include "train/link_scores.h"
#include "train/trainer.h"

#define DEFAULT_FANOUT "15,10"
#define DEFAULT_RATE 0.003
#define DEFAULT_DROPOUT 0.2
#define MAX_BATCH_PAIRS (1 << 28)
enum { DEFAULT_WIDTH = 128, DEFAULT_BATCH = 512 };

typedef struct work {
    gnn_link_source source;
    gnn_link_scorer scorer;
    gnn_link_scores *scores;
    json_t *score; /* of the latest evaluation */
} work;

static work *work_of(const gnn_trainer *t)
{
    return t->work;
}

static gnn_status settle(gnn_train_options *o, gnn_error *err)
{
    if (o->class_weights) return gnn_fail(err, GNN_EUSAGE, "--class-weights does not apply to links");
    if (o->type)
        return gnn_fail(err, GNN_EUSAGE, "--type does not apply to links; see --relation, or give --task node");
    if (o->negatives && o->negatives < GNN_NEGATIVES_BINARY)
        return gnn_fail(err, GNN_EUSAGE, "--negatives: expected binary or triplet for a static model");
    if (!o->fanout) o->fanout = DEFAULT_FANOUT;
    if (!o->hidden) o->hidden = DEFAULT_WIDTH;
    if (o->full_graph && !o->keep_targets)
        return gnn_fail(err, GNN_EUSAGE,
                        "--full-graph makes every edge a target, so none would carry messages; add --keep-targets");
    if (!o->batch_size && !o->device_batch_size) o->batch_size = DEFAULT_BATCH;
    o->dropout = (gnn_real){true, gnn_real_or(o->dropout, DEFAULT_DROPOUT)};
    o->lr = (gnn_real){true, gnn_real_or(o->lr, DEFAULT_RATE)};
    return GNN_OK;
}

static gnn_status choose_metric(gnn_trainer *t, gnn_error *err)
{
    static const int hits_at[] = GNN_HITS_AT;
    const gnn_held_out *valid = &work_of(t)->source.held_out[GNN_PART_VALID];
    const char *name = t->options->metric ? t->options->metric : valid->rivals == GNN_RIVALS_OWN ? "mrr" : "auc";
    t->traits =
        (gnn_traits){.metric = name, .lower_is_better = !strcmp(name, "logloss"), .has_validation = valid->n_edges > 0};
    char list[128] = "auc|ap|logloss|mrr", key[24];
    for (size_t k = 0; k < GNN_COUNT_OF(hits_at); k++) {
        snprintf(key, sizeof key, "hits@%d", hits_at[k]);
        snprintf(list + strlen(list), sizeof list - strlen(list), "|%s", key);
        if (strcmp(name, key) != 0) continue;
        if (!valid->n_edges || valid->rivals == GNN_RIVALS_SHARED || hits_at[k] <= valid->n_each) return GNN_OK;
        return gnn_fail(err, GNN_EUSAGE, "--metric: %s is always 1 with %d negative%s an edge; raise --eval-negatives",
                        name, valid->n_each, valid->n_each == 1 ? "" : "s");
    }
    if (!strchr(name, ' ') && gnn_option_is_among(name, " auc ap logloss mrr ")) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--metric: expected one of %s for links, not '%s'", list, name);
}

static gnn_status open_source(gnn_trainer *t, gnn_link_source *s, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    const gnn_graph *g = &t->data.graph;
    *s = (gnn_link_source){.width = t->settings.model.hidden,
                           .n_negatives = o->train_negatives ? (int32_t)o->train_negatives : 1,
                           .is_binary = o->negatives == GNN_NEGATIVES_BINARY,
                           .checks_negatives = o->check_negatives,
                           .keeps_targets = o->keep_targets};
    gnn_status rc = gnn_links_open(&s->links, g, o->relation, err);
    if (rc) return rc;
    if (o->full_graph) t->settings.batch_size = (int32_t)gnn_min(t->settings.batch_size, gnn_max(1, s->links.n_edges));
    if ((int64_t)t->settings.batch_size * (1 + s->n_negatives) > MAX_BATCH_PAIRS)
        return gnn_fail(err, GNN_EUSAGE, "a batch would have over 2^28 pairs; lower --batch-size or --train-negatives");
    bool is_timed = g->relations[s->links.relation].in_time_order;
    if (is_timed && !o->ignore_times)
        return gnn_fail(err, GNN_EUSAGE,
                        "%s: its edges have times, and --model %s would predict each from later ones; use a temporal "
                        "model such as tgn, or give --ignore-times if every edge comes before the held-out ones",
                        g->path, t->settings.model.kind->name);
    if (is_timed && s->checks_negatives)
        return gnn_fail(err, GNN_EUSAGE, "--check-negatives cannot search the edges of %s, which are in order of time",
                        g->path);
    if (!s->links.n_edges)
        return gnn_fail(err, GNN_EINPUT, "%s: %s has no edges to train on", g->path, s->links.name.text);
    for (gnn_part part = GNN_PART_VALID; part < GNN_N_PARTS && !rc; part++)
        rc = gnn_held_out_open(&s->held_out[part], &s->links, part, (int32_t)o->eval_negatives, t->data.reader, err);
    return rc;
}

static void give_notes(const gnn_trainer *t, const gnn_link_source *s)
{
    const gnn_graph *g = &t->data.graph;
    if (!s->held_out[GNN_PART_VALID].n_edges && !s->held_out[GNN_PART_TEST].n_edges && !t->options->no_eval)
        gnn_note(t->observer,
                 "%s: no edges of %s are held out, so the embeddings are trained unscored; see gnn-ingest --holdout",
                 g->path, s->links.name.text);
    bool reaches_sources = false;
    for (int r = 0; r < g->topology.n_relations; r++)
        reaches_sources |= g->topology.relations[r].dst_type == s->links.types[0];
    if (!reaches_sources)
        gnn_note(t->observer, "%s: no messages reach the sources of %s; a store made with --undirected has both ways",
                 g->path, s->links.name.text);
    for (int end = 0; end < 2; end++) {
        const gnn_node_type *type = gnn_store_type(g->store, s->links.types[end]);
        if (type->is_filled && type->features_from == s->links.types[!end])
            gnn_note(t->observer,
                     "%s: the features of '%s' are means over the training edges, so the training loss can look better "
                     "than the model is; held-out edges are not in them",
                     g->path, type->name);
    }
}

static gnn_status open_objective(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    work *w = t->work = gnn_calloc(1, sizeof *w);
    if (!w) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = gnn_data_open_unlabelled(&t->data, store_path, t->settings.engine, t->observer, err);
    if (!rc) rc = open_source(t, &w->source, err);
    if (!rc) rc = choose_metric(t, err);
    if (rc) return rc;
    give_notes(t, &w->source);
    const gnn_links *l = &w->source.links;
    t->data.type = l->types[0];
    t->settings.model.wanted[l->types[1]] = true;
    if (!w->source.keeps_targets)
        t->settings.sampling.max_excluded = gnn_link_batch_edges(&w->source, t->settings.batch_size);
    t->task.n_outputs = w->source.width;
    t->settings.weight_decay = gnn_real_or(t->options->weight_decay, 0);
    w->scorer = (gnn_link_scorer){.width = w->source.width,
                                  .is_mlp = t->options->scorer == GNN_SCORER_MLP,
                                  .is_symmetric = w->source.links.is_symmetric};
    return GNN_OK;
}

static void declare(gnn_trainer *t, gnn_params *params)
{
    gnn_link_scorer_declare(&work_of(t)->scorer, params);
}

static gnn_pass pass_over(const gnn_trainer *t, gnn_part part, int64_t epoch)
{
    return gnn_link_pass_over(&work_of(t)->source, part, t->settings.seed, epoch, t->settings.batch_size);
}

static int64_t most_scores(const gnn_trainer *t)
{
    int64_t most = 0;
    for (gnn_part part = GNN_PART_VALID; part < GNN_N_PARTS && !t->options->no_eval; part++) {
        const gnn_held_out *h = &work_of(t)->source.held_out[part];
        most = gnn_max(most, h->n_edges * (1 + h->n_each) + h->n_shared);
    }
    return most;
}

static void size(const gnn_trainer *t, gnn_demand *d)
{
    int32_t n_pairs = 0;
    for (gnn_part part = GNN_PART_TRAIN; part < (t->options->no_eval ? GNN_PART_VALID : GNN_N_PARTS); part++) {
        gnn_pass pass = pass_over(t, part, 0);
        n_pairs = (int32_t)gnn_max(n_pairs, gnn_link_share_pairs(&pass, gnn_devices_ranks(&t->devices)));
        d->target_bytes = (size_t)gnn_max((int64_t)d->target_bytes,
                                          (int64_t)gnn_link_share_bytes(&pass, gnn_devices_ranks(&t->devices)));
    }
    static const float unread;
    d->shape.extras.arrays[0] = &unread;
    const gnn_block *seeds = d->shape.typed[t->model.config.n_layers - 1].types;
    for (int end = 0; end < 2; end++) {
        int32_t n_src = seeds[work_of(t)->source.links.types[end]].n_dst;
        d->shape.extras.blocks[end] = (gnn_block){.n_src = n_src, .n_dst = n_pairs, .n_edges = n_pairs};
    }
    d->output_bytes = (size_t)n_pairs * sizeof(float);
    d->score_bytes = gnn_link_scores_bytes(most_scores(t), 0);
}

static gnn_status place(gnn_trainer *t, gnn_error *err)
{
    return gnn_link_scores_create(most_scores(t), 0, &work_of(t)->scores, err);
}

static void close_objective(gnn_trainer *t)
{
    work *w = t->work;
    if (!w) return;
    for (int part = 0; part < GNN_N_PARTS; part++) gnn_held_out_close(&w->source.held_out[part]);
    gnn_link_scores_destroy(w->scores);
    json_decref(w->score);
    gnn_free(w);
}

static double weigh(const gnn_trainer *t, const gnn_sample *sample)
{
    (void)t;
    return (double)sample->n_labels;
}

static gnn_var head(const gnn_trainer *t, gnn_tape *tape, const gnn_var *rows, const gnn_input *input)
{
    const gnn_extras *e = &input->extras;
    const int *types = work_of(t)->source.links.types;
    gnn_var src = gnn_neighbor_mean(tape, &e->blocks[0], rows[types[0]]);
    gnn_var dst = gnn_neighbor_mean(tape, &e->blocks[1], rows[types[1]]);
    return gnn_link_scorer_forward(&work_of(t)->scorer, tape, src, dst, e->arrays[0]);
}

static gnn_var loss(const gnn_trainer *t, int rank, gnn_tape *tape, gnn_var logits, const gnn_input *input,
                    double n_pairs)
{
    (void)t, (void)rank;
    return gnn_binary_cross_entropy(tape, logits, input->labels, NULL, n_pairs > 0 ? (float)(1 / n_pairs) : 0);
}

static gnn_status begin(gnn_trainer *t, gnn_error *err)
{
    (void)err;
    if (!t->pass.training) gnn_link_scores_reset(work_of(t)->scores);
    return GNN_OK;
}

static bool score(gnn_trainer *t, const gnn_sample *sample, const float *logits)
{
    const work *w = t->work;
    const gnn_held_out *h = &w->source.held_out[t->pass.part];
    for (int64_t i = 0; i < sample->n_labels; i++)
        if (!isfinite(logits[i])) return false;
    for (int64_t i = 0; i < sample->n_labels; i += 1 + h->n_each)
        if (h->n_each) gnn_link_scores_add(w->scores, logits + i, h->n_each);
        else gnn_link_scores_add_shared(w->scores, logits[i], ((const float *)sample->labels.data)[i] > 0);
    return true;
}

static json_t *protocol_text(const gnn_links *l, const gnn_held_out *h)
{
    const char *plural = h->n_each == 1 ? "" : "s";
    if (h->rivals == GNN_RIVALS_SHARED)
        return json_sprintf("held-out edges, each against all %lld stored negatives", (long long)h->n_shared);
    if (h->rivals == GNN_RIVALS_OWN)
        return json_sprintf("held-out edges, each against its own %d stored destination%s", h->n_each, plural);
    return json_sprintf("held-out edges, each against %d unchecked negative%s: %s, and a uniform node", h->n_each,
                        plural, l->is_symmetric ? "either of its ends" : "its source");
}

static gnn_status conclude(gnn_trainer *t, gnn_pass_result *result, gnn_error *err)
{
    work *w = t->work;
    if (!result->n_seeds) return GNN_OK;
    json_decref(w->score);
    w->score = gnn_link_scores_json(w->scores);
    if (json_object_set_new(w->score, "protocol", protocol_text(&w->source.links, &w->source.held_out[t->pass.part])))
        return gnn_fail(err, GNN_ENOMEM, "no memory for the evaluation's result");
    return GNN_OK;
}

static json_t *score_json(const gnn_trainer *t, const gnn_pass_result *result)
{
    (void)result;
    return json_incref(work_of(t)->score);
}

static void record_options(const gnn_trainer *t, gnn_train_options *o)
{
    const work *w = t->work;
    o->task = GNN_TASK_LINK;
    if (!o->fanout) o->fanout = DEFAULT_FANOUT;
    if (!o->relation) o->relation = w->source.links.name.text;
    o->negatives = w->source.is_binary ? GNN_NEGATIVES_BINARY : GNN_NEGATIVES_TRIPLET;
    o->train_negatives = w->source.n_negatives;
    o->scorer = w->scorer.is_mlp ? GNN_SCORER_MLP : GNN_SCORER_DOT;
}

static void describe_run(const gnn_trainer *t, json_t *about)
{
    const work *w = t->work;
    const gnn_links *l = &w->source.links;
    const char *const *types = l->graph->topology.type_names;
    gnn_json_put(about, "task",
                 json_pack("{ss si ss ss ss ss sb}", "kind", GNN_LINKS_TASK, "outputs", w->scorer.width, "relation",
                           l->name.text, "src", types[l->types[0]], "dst", types[l->types[1]], "scorer",
                           w->scorer.is_mlp ? "mlp" : "dot", "symmetric", w->scorer.is_symmetric));
}

static void describe_start(const gnn_trainer *t, json_t *event)
{
    gnn_json_put(event, "train_edges", GNN_JSON_INTEGER(pass_over(t, GNN_PART_TRAIN, 0).n_examples));
    gnn_json_put(event, "relation", json_string(work_of(t)->source.links.name.text));
}

static void describe_result(const gnn_trainer *t, const gnn_pass_result *test, json_t *summary)
{
    (void)t, (void)test;
    gnn_json_put(summary, "test_classes", json_null());
    gnn_json_put(summary, "label_kind", json_null());
}

const gnn_objective gnn_link_objective = {
    .settle = settle,
    .open = open_objective,
    .declare = declare,
    .size = size,
    .place = place,
    .close = close_objective,
    .weigh = weigh,
    .head = head,
    .loss = loss,
    .score = score,
    .pass_over = pass_over,
    .begin = begin,
    .conclude = conclude,
    .score_json = score_json,
    .record_options = record_options,
    .describe_run = describe_run,
    .describe_start = describe_start,
    .describe_result = describe_result,
};
