/* Reduces metrics.jsonl, of any length, to a gnn_page_log. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/plot.h"
#include "train/page_parts.h"
#include "train/run.h"

#define MAX_LINE_BYTES (64 * GNN_KIB)
#define MOVED_SHARE 0.1 /* Without --memory, a cache differs a little at each start. */

static void add_point(gnn_curve *c, double step, double n_steps, double value)
{
    if (isnan(value) || step < 1) return;
    gnn_curve_bin *b = &c->bins[gnn_min((int64_t)((step - 1) / n_steps * GNN_CURVE_BINS), GNN_CURVE_BINS - 1)];
    value = fmax(-GNN_PLOT_LIMIT, fmin(value, GNN_PLOT_LIMIT));
    b->low = b->n ? fmin(b->low, value) : value;
    b->high = b->n ? fmax(b->high, value) : value;
    b->n++;
    b->step += (step - b->step) / b->n;
    b->value += (value - b->value) / b->n;
}

double gnn_page_cached_features(const json_t *start)
{
    const json_t *plan = json_object_get(start, "plan");
    return (gnn_event_number(plan, "gpu_cache_bytes") + gnn_event_number(plan, "host_cache_bytes")) /
           gnn_event_number(plan, "feature_bytes");
}

double gnn_page_cached_edges(const json_t *start)
{
    const json_t *plan = json_object_get(start, "plan");
    if (!gnn_page_is(start, "sampler", "cpu")) return 1;
    return gnn_event_number(plan, "adjacency_cache_bytes") / gnn_event_number(plan, "adjacency_bytes");
}

static bool shares_differ(double a, double b)
{
    return fabs(a - b) > MOVED_SHARE || (a < 1) != (b < 1);
}

static bool has_moved(const json_t *before, const json_t *now)
{
    static const char *const keys[] = {"device", "ranks", "sampler", "io"};
    for (size_t i = 0; i < GNN_COUNT_OF(keys); i++)
        if (!json_equal(json_object_get(before, keys[i]), json_object_get(now, keys[i]))) return true;
    return shares_differ(gnn_page_cached_features(before), gnn_page_cached_features(now)) ||
           shares_differ(gnn_page_cached_edges(before), gnn_page_cached_edges(now));
}

static void take_start(gnn_page_log *log, json_t *event, double step, double n_steps)
{
    log->n_resumes += step > 0;
    add_point(&log->resumes, step, n_steps, 0);
    if (log->start && step < n_steps && has_moved(log->start, event))
        log->has_moved = true, log->since_move = (gnn_page_times){0}, log->skips_epoch = log->epoch_ended_at != step;
    /* A start that no step followed had no part in the run's times. */
    if (log->start && step == n_steps) return;
    json_decref(log->start);
    log->start = json_incref(event);
}

static void take_times(gnn_page_log *log, const json_t *event, bool ends_epoch)
{
    gnn_page_times t = gnn_page_times_of(event, fmax(0, gnn_event_number(event, "valid_seconds")));
    gnn_page_times *sum = &log->since_move;
    log->valid_seconds += t.valid;
    if (log->skips_epoch) return;
    sum->valid += t.valid;
    if (ends_epoch) sum->compute += t.compute, sum->wait += t.wait, sum->sample += t.sample, sum->read += t.read;
}

static void take_review(gnn_page_log *log, const json_t *event, double step, double n_steps, const char *metric)
{
    bool ends_epoch = gnn_page_is(event, "event", "epoch");
    const json_t *valid = json_object_get(event, "valid");
    /* An epoch's mean belongs at its middle, or it would seem to lag behind the steps. */
    add_point(&log->epoch_loss, (log->epoch_ended_at + 1 + step) / 2, n_steps, gnn_event_number(event, "loss"));
    add_point(&log->score, step, n_steps, gnn_event_number(valid, metric));
    add_point(&log->rate, step, n_steps, gnn_event_number(event, "lr"));
    log->n_validations += json_is_object(valid);
    take_times(log, event, ends_epoch);
    if (ends_epoch) log->skips_epoch = false, log->epoch_ended_at = step;
}

static void take_line(gnn_page_log *log, const char *line, size_t bytes, const json_t *summary)
{
    json_t *event = json_loadb(line, bytes, 0, NULL);
    bool is_step = gnn_page_is(event, "event", "step");
    double step = gnn_event_number(event, is_step ? "step" : "steps"), n_steps = gnn_event_number(summary, "steps");
    if (!(step >= 0 && step <= n_steps)) log->n_damaged++;
    else if (is_step) add_point(&log->step_loss, step, n_steps, gnn_event_number(event, "loss"));
    else if (gnn_page_is(event, "event", "start")) take_start(log, event, step, n_steps);
    else take_review(log, event, step, n_steps, gnn_event_text(summary, "metric"));
    json_decref(event);
}

/* Each read starts where the last whole line ended. */
static gnn_status take_lines(gnn_page_log *log, int fd, const char *path, char *buffer, const json_t *summary,
                             gnn_error *err)
{
    bool is_overlong = false;
    for (int64_t offset = 0;;) {
        size_t got;
        gnn_status rc = gnn_read_at(fd, path, buffer, MAX_LINE_BYTES, offset, &got, err);
        if (rc || !got) return rc;
        const char *line = buffer;
        for (const char *end; (end = memchr(line, '\n', (size_t)(buffer + got - line))); line = end + 1) {
            if (!is_overlong) take_line(log, line, (size_t)(end - line), summary);
            is_overlong = false;
        }
        if (line == buffer) log->n_damaged += !is_overlong, is_overlong = true, line += got;
        offset += line - buffer;
    }
}

gnn_status gnn_page_log_read(gnn_page_log *log, const char *folder, const json_t *summary, gnn_error *err)
{
    gnn_run_path path = gnn_run_file(folder, GNN_METRICS_FILE);
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return errno == ENOENT ? GNN_OK : gnn_fail_errno(err, "%s: cannot open", path.text);
    char *buffer = gnn_calloc(MAX_LINE_BYTES, 1);
    gnn_status rc =
        buffer ? take_lines(log, fd, path.text, buffer, summary, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_free(buffer);
    close(fd);
    return rc;
}
