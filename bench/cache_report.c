/* A run or a replay as a record. The JSON event, the line of cache.csv and the line of the table are three views of it.
 * Records hold only numbers and our own words, so the CSV needs no quoting and can carry no formula. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/budget.h"
#include "base/cli.h"
#include "base/text.h"
#include "bench/cache.h"

static const char *const policy_names[GNN_N_POLICIES] = {"ours", "degree", "lru", "belady"};
static const char *const stage_names[GNN_N_STAGES] = {"sample", "read", "compute"};

const char *gnn_point_limit(const gnn_point *p)
{
    int busiest = 0;
    for (int i = 1; i < GNN_N_STAGES; i++)
        if (p->stage_seconds[i] > p->stage_seconds[busiest]) busiest = i;
    return isnan(p->seeds_per_s) ? NULL : stage_names[busiest];
}

static void put_count(json_t *record, const char *key, bool known, int64_t count)
{
    json_object_set_new(record, key, known ? json_integer(count) : json_null());
}

static void put_real(json_t *record, const char *key, bool known, double value)
{
    json_object_set_new(record, key, gnn_json_number(known ? value : NAN));
}

static void put_hits(json_t *record, const gnn_sweep *s, bool known, const gnn_hits *h)
{
    int64_t n_missed = h->n_rows - h->n_device_rows - h->n_host_rows;
    put_count(record, "rows", known, h->n_rows);
    put_count(record, "gpu_hits", known && s->on_gpu, h->n_device_rows);
    put_count(record, "host_hits", known, h->n_host_rows);
    put_real(record, "gpu_hit_rate", known && s->on_gpu, (double)h->n_device_rows / (double)h->n_rows);
    put_real(record, "host_hit_rate", known, (double)h->n_host_rows / (double)h->n_rows);
    put_count(record, "miss_bytes", known, (int64_t)gnn_sweep_bytes(s, n_missed));
}

/* Every record has every key, in the order of the CSV's columns. */
static json_t *make_record(const gnn_sweep *s, const gnn_point *p, bool is_replay, gnn_policy policy)
{
    bool measured = p->fits && !is_replay;
    json_t *record =
        json_pack("{ss ss sb}", "event", is_replay ? "replay" : "run", "policy", policy_names[policy], "fits", p->fits);
    put_count(record, "gpu_cache_bytes", s->on_gpu, (int64_t)gnn_sweep_bytes(s, p->n_device_rows));
    put_count(record, "host_cache_bytes", true, (int64_t)gnn_sweep_bytes(s, p->n_host_rows));
    put_hits(record, s, p->fits, is_replay ? &p->replays[policy] : &p->hits);
    put_count(record, "disk_read_bytes", measured, p->disk_read_bytes);
    put_real(record, "seeds_per_s", measured, p->seeds_per_s);
    put_real(record, "sample_seconds", measured, p->stage_seconds[GNN_STAGE_SAMPLE]);
    put_real(record, "read_seconds", measured, p->stage_seconds[GNN_STAGE_READ]);
    put_real(record, "compute_seconds", measured, p->stage_seconds[GNN_STAGE_COMPUTE]);
    json_object_set_new(record, "limit", json_pack("s?", measured ? gnn_point_limit(p) : NULL));
    return record;
}

void gnn_sweep_report_run(const gnn_sweep *s, const gnn_point *p, const char *problem)
{
    json_t *record = make_record(s, p, false, GNN_POLICY_OURS);
    if (problem) json_object_set_new(record, "problem", json_string(problem));
    gnn_event(s->observer, record);
}

void gnn_sweep_report_replays(const gnn_sweep *s, const gnn_point *p)
{
    for (gnn_policy policy = 0; policy < GNN_N_POLICIES; policy++)
        gnn_event(s->observer, make_record(s, p, true, policy));
}

/* Releases the record. */
static void add_csv_line(gnn_text *csv, json_t *record, bool is_header)
{
    csv->failed |= !record;
    const char *comma = "";
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at), comma = ",") {
        const json_t *value = json_object_iter_value(at);
        gnn_text_add(csv, "%s", comma);
        if (is_header) gnn_text_add(csv, "%s", json_object_iter_key(at));
        else if (json_is_string(value)) gnn_text_add(csv, "%s", json_string_value(value));
        else if (json_is_boolean(value)) gnn_text_add(csv, "%s", json_is_true(value) ? "true" : "false");
        else if (json_is_integer(value)) gnn_text_add(csv, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_real(value)) gnn_text_add(csv, "%.9g", json_real_value(value));
    }
    gnn_text_add(csv, "\n");
    json_decref(record);
}

gnn_status gnn_sweep_save_csv(const gnn_sweep *s, gnn_error *err)
{
    gnn_text csv = {0};
    const gnn_point *end = s->points + s->n_points;
    add_csv_line(&csv, make_record(s, s->points, false, GNN_POLICY_OURS), true);
    for (const gnn_point *p = s->points; p < end; p++)
        add_csv_line(&csv, make_record(s, p, false, GNN_POLICY_OURS), false);
    for (const gnn_point *p = s->points; p < end; p++)
        for (gnn_policy policy = 0; policy < GNN_N_POLICIES && p->fits; policy++)
            add_csv_line(&csv, make_record(s, p, true, policy), false);
    return gnn_text_save(&csv, s->options.out, "cache.csv", err);
}

static void print_size(const json_t *e, const char *key)
{
    double bytes = gnn_event_number(e, key);
    printf(" %11s", isnan(bytes) ? "-" : gnn_size_text((size_t)bytes).text);
}

static void print_rate(const json_t *e, const char *key)
{
    if (isnan(gnn_event_number(e, key))) printf(" %11s", "-");
    else printf(" %10.1f%%", 100 * gnn_event_number(e, key));
}

static void print_record(const json_t *e)
{
    printf("%-6s %-6s", gnn_event_text(e, "event"), gnn_event_text(e, "policy"));
    print_size(e, "gpu_cache_bytes");
    print_size(e, "host_cache_bytes");
    if (json_is_false(json_object_get(e, "fits"))) {
        printf("  does not fit: %s\n", gnn_event_text(e, "problem"));
        return;
    }
    print_rate(e, "gpu_hit_rate");
    print_rate(e, "host_hit_rate");
    print_size(e, "miss_bytes");
    if (!strcmp(gnn_event_text(e, "event"), "run")) {
        print_size(e, "disk_read_bytes");
        if (isnan(gnn_event_number(e, "seeds_per_s"))) printf(" %11s  -", "-");
        else printf(" %11.0f  %s", gnn_event_number(e, "seeds_per_s"), gnn_event_text(e, "limit"));
    }
    printf("\n");
}

void gnn_sweep_print(const json_t *event)
{
    static const char headings[] = "       policy   GPU cache  host cache    GPU hits   host hits      missed";
    const char *kind = gnn_event_text(event, "event");
    if (!strcmp(kind, "start"))
        printf("Runs of %.0f steps on %s; the features take %s\n%s   disk read     seeds/s  limit\n",
               gnn_event_number(event, "steps"), gnn_event_text(event, "device"),
               gnn_size_text((size_t)gnn_event_number(event, "feature_bytes")).text, headings);
    else if (!strcmp(kind, "trace"))
        printf("\nReplays of the runs' %.0f rows (%.0f distinct); these are counted, not run\n%s\n",
               gnn_event_number(event, "rows"), gnn_event_number(event, "distinct_rows"), headings);
    else if (!strcmp(kind, "summary"))
        printf("\nEvery run ended with loss %.6f and weights %s\n", gnn_event_number(event, "loss"),
               gnn_event_text(event, "weights_hash"));
    else print_record(event);
}
