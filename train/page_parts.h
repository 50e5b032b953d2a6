/* What the files that make report.html share. Any member of the JSON may be missing or null. */
#ifndef GNN_TRAIN_PAGE_PARTS_H
#define GNN_TRAIN_PAGE_PARTS_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "train/page.h"

enum { GNN_CURVE_BINS = 250 };

typedef struct gnn_curve_bin {
    double n, step, value; /* the last two are means */
    double low, high;
} gnn_curve_bin;

/* A run's steps are divided evenly among the bins, so a curve has a fixed size and keeps every spike. */
typedef struct gnn_curve {
    gnn_curve_bin bins[GNN_CURVE_BINS];
} gnn_curve;

/* The first three add up. The last two overlap them, and are summed over threads. */
typedef struct gnn_page_times {
    double compute, wait, valid, sample, read;
} gnn_page_times;

/* What metrics.jsonl comes to. */
typedef struct gnn_page_log {
    gnn_curve step_loss, epoch_loss, score, rate, resumes;
    json_t *start; /* the last such event */
    int64_t n_resumes, n_validations, n_damaged;
    double valid_seconds;
    /* Once a run resumes on other devices or caches, only the whole epochs since then say what limits it. */
    bool has_moved, skips_epoch;
    double epoch_ended_at;
    gnn_page_times since_move;
} gnn_page_log;

typedef struct gnn_page {
    gnn_text html;
    const json_t *about, *summary, *options, *plan;
    gnn_page_log log;
} gnn_page;

static inline bool gnn_page_is(const json_t *object, const char *key, const char *text)
{
    return !strcmp(gnn_event_text(object, key), text);
}

/* NaN unless the option is recorded as a plain number, as sizes in bytes are. */
static inline double gnn_page_option(const gnn_page *p, const char *name)
{
    const char *text = gnn_event_text(p->options, name);
    char *end;
    double value = strtod(text, &end);
    return end > text && !*end ? value : NAN;
}

/* Of a summary or an epoch. */
static inline gnn_page_times gnn_page_times_of(const json_t *event, double valid_seconds)
{
    const json_t *s = json_object_get(event, "stage_seconds");
    return (gnn_page_times){gnn_event_number(s, "compute"), gnn_event_number(s, "wait"), valid_seconds,
                            gnn_event_number(s, "sample"), gnn_event_number(s, "read")};
}

/* Skips and counts damaged lines. Release log->start after a failure too. */
gnn_status gnn_page_log_read(gnn_page_log *log, const char *folder, const json_t *summary, gnn_error *err);
/* The share of the features that the caches of a start event's plan hold, and of the edges that memory does. */
double gnn_page_cached_features(const json_t *start);
double gnn_page_cached_edges(const json_t *start);

void gnn_page_add_duration(gnn_page *p, double seconds);
void gnn_page_add_size(gnn_page *p, double bytes);

void gnn_page_add_advice(gnn_page *p);
void gnn_page_add_charts(gnn_page *p);
void gnn_page_add_costs(gnn_page *p);

#endif
