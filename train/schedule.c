#include "train/schedule.h"

/* A run without --epochs or --max-steps. A small training set has few steps an epoch, so each limit is also in steps.
 */
enum { DEFAULT_EPOCHS = 20, DEFAULT_STEPS = 200, PATIENCE_VALIDATIONS = 5, PATIENCE_STEPS = 40 };
enum { STEP_EPOCHS = 10, PLATEAU_VALIDATIONS = 3 };

gnn_status gnn_schedule_make(gnn_schedule *s, const gnn_trainer *t, gnn_train_options *options, gnn_error *err)
{
    gnn_train_options *o = options;
    int64_t n = gnn_trainer_epoch(t, 0).n_steps;
    bool validates = !o->no_eval && t->traits.has_validation;
    *s = (gnn_schedule){o, t, validates};
    if (!validates && (o->target.set || o->lr_schedule == GNN_LR_PLATEAU))
        return gnn_fail(err, GNN_EUSAGE, "%s needs validation, but %s",
                        o->target.set ? "--target" : "--lr-schedule plateau",
                        o->no_eval ? "--no-eval turns it off" : "the store has no validation nodes or events");
    if (!o->epochs && !o->max_steps && !(o->patience && validates)) {
        o->epochs = gnn_max(DEFAULT_EPOCHS, gnn_ceil_div(DEFAULT_STEPS, n));
        if (validates && !o->target.set)
            o->patience = gnn_max(t->traits.patience ? t->traits.patience : PATIENCE_VALIDATIONS,
                                  gnn_ceil_div(PATIENCE_STEPS, o->eval_every ? o->eval_every : n));
    }
    if (o->lr_schedule == GNN_LR_AUTO) o->lr_schedule = GNN_LR_CONSTANT;
    if (o->lr_schedule != GNN_LR_CONSTANT) {
        if (!o->lr_every) o->lr_every = o->lr_schedule == GNN_LR_STEP ? STEP_EPOCHS : PLATEAU_VALIDATIONS;
        o->lr_factor = (gnn_real){true, gnn_real_or(o->lr_factor, 0.5)};
    }
    o->metric = t->traits.metric;
    return GNN_OK;
}

bool gnn_schedule_ends_epoch(const gnn_schedule *s, int64_t step)
{
    return gnn_trainer_epoch(s->trainer, step).first_step == step;
}

bool gnn_schedule_validates(const gnn_schedule *s, int64_t step)
{
    int64_t every = s->options->eval_every;
    return s->validates && (every ? step % every == 0 : gnn_schedule_ends_epoch(s, step));
}

int64_t gnn_schedule_next_pause(const gnn_schedule *s, int64_t step)
{
    gnn_epoch epoch = gnn_trainer_epoch(s->trainer, step);
    int64_t next = epoch.first_step + epoch.n_steps, every = s->options->eval_every;
    if (s->validates && every) next = gnn_min(next, (step / every + 1) * every);
    return s->options->max_steps ? gnn_min(next, s->options->max_steps) : next;
}

double gnn_schedule_learning_rate(const gnn_schedule *s, const gnn_history *h)
{
    const gnn_train_options *o = s->options;
    int64_t n_cuts =
        o->lr_schedule == GNN_LR_STEP ? gnn_trainer_epoch(s->trainer, h->n_steps).number / o->lr_every : h->n_cuts;
    return o->lr.value * pow(o->lr_factor.value, (double)n_cuts);
}

/* Higher is better, and a metric that is undefined is worst. */
static double merit(const gnn_schedule *s, const json_t *score)
{
    const json_t *value = json_object_get(score, s->trainer->traits.metric);
    return !json_is_number(value)               ? -INFINITY
           : s->trainer->traits.lower_is_better ? -json_number_value(value)
                                                : json_number_value(value);
}

bool gnn_schedule_judge(const gnn_schedule *s, gnn_history *h, json_t *score)
{
    h->validated_at = h->n_steps;
    if (h->best_step && merit(s, score) <= merit(s, h->best_score)) {
        h->n_stale++;
        if (s->options->lr_schedule == GNN_LR_PLATEAU && ++h->n_stale_since_cut == s->options->lr_every)
            h->n_cuts++, h->n_stale_since_cut = 0;
        return false;
    }
    json_decref(h->best_score);
    h->best_score = json_incref(score);
    h->best_step = h->n_steps;
    h->n_stale = h->n_stale_since_cut = 0;
    return true;
}

const char *gnn_schedule_end(const gnn_schedule *s, const gnn_history *h)
{
    const gnn_train_options *o = s->options;
    if (o->target.set && merit(s, h->best_score) >= (s->trainer->traits.lower_is_better ? -1 : 1) * o->target.value)
        return "target";
    if (o->patience && h->n_stale >= o->patience) return "patience";
    if (o->max_steps && h->n_steps >= o->max_steps) return "max-steps";
    return o->epochs && gnn_trainer_epoch(s->trainer, h->n_steps).number >= o->epochs ? "epochs" : NULL;
}
