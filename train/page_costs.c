/* The report's three divided bars: where the time went, where feature rows came from, and what memory held. */
#include "base/budget.h"
#include "train/page_parts.h"

typedef void add_amount(gnn_page *p, double amount);

/* One whose amount is NaN does not apply. */
typedef struct part {
    const char *name;
    double amount;
    double whole; /* if positive, the amount is shown as so much of this */
} part;

void gnn_page_add_duration(gnn_page *p, double seconds)
{
    if (seconds < 0.9995) gnn_text_add(&p->html, "%.3g ms", 1000 * fmax(0, seconds));
    else if (seconds < 120) gnn_text_add(&p->html, "%.3g s", seconds);
    else if (seconds < 7200) gnn_text_add(&p->html, "%.3g min", seconds / 60);
    else gnn_text_add(&p->html, "%.3g h", seconds / 3600);
}

void gnn_page_add_size(gnn_page *p, double bytes)
{
    gnn_text_add(&p->html, "%s", bytes >= 0 && bytes < (double)SIZE_MAX ? gnn_size_text((size_t)bytes).text : "–");
}

static void add_percentage(gnn_page *p, double share)
{
    gnn_text_add(&p->html, "%.1f%%", 100 * fmax(0, fmin(share, 1)));
}

/* A part's colour follows from its index, and -1 has none. */
static void add_row(gnn_page *p, part row, int index, add_amount *add)
{
    if (isnan(row.amount)) return;
    gnn_text_add(&p->html, "<tr><th>");
    if (index >= 0)
        gnn_text_add(&p->html, "<svg viewBox='0 0 1 1'><rect class='c%d' width='1' height='1'/></svg>", index);
    gnn_text_add(&p->html, "%s</th><td>", row.name);
    add(p, row.amount);
    if (row.whole > 0) gnn_text_add(&p->html, " of "), add(p, row.whole);
    gnn_text_add(&p->html, "</td></tr>\n");
}

/* The bar, and the start of the table that is its legend. */
static void add_parts(gnn_page *p, const part *parts, int n, add_amount *add)
{
    double total = 0, left = 0;
    for (int i = 0; i < n; i++) total += fmax(0, parts[i].amount);
    gnn_text_add(&p->html, "<svg class='bar' aria-hidden='true' viewBox='0 0 100 1' preserveAspectRatio='none'>");
    for (int i = 0; i < n; i++) {
        double width = 100 * (parts[i].amount / total);
        if (!(parts[i].amount > 0 && width > 0)) continue;
        gnn_text_add(&p->html, "<rect class='c%d' x='%.2f' width='%.2f' height='1'/>", i, left, width);
        left += width;
    }
    gnn_text_add(&p->html, "</svg>\n<table>\n");
    for (int i = 0; i < n; i++) add_row(p, parts[i], i, add);
}

static void add_heading_row(gnn_page *p, const char *text)
{
    gnn_text_add(&p->html, "<tr><th class='note' colspan='2'>%s</th></tr>\n", text);
}

static void add_time(gnn_page *p)
{
    gnn_page_times t = gnn_page_times_of(p->summary, p->log.n_validations ? p->log.valid_seconds : NAN);
    if (isnan(t.compute)) {
        gnn_text_add(&p->html, "<p class='note'>Not measured.</p>\n");
        return;
    }
    const part parts[] = {{"Computing", t.compute, 0}, {"Waiting for a batch", t.wait, 0}, {"Validating", t.valid, 0}};
    add_parts(p, parts, GNN_COUNT_OF(parts), gnn_page_add_duration);
    add_heading_row(p, "Alongside training, summed over threads");
    add_row(p, (part){"Sampling", t.sample, 0}, -1, gnn_page_add_duration);
    add_row(p, (part){"Reading features", t.read, 0}, -1, gnn_page_add_duration);
    gnn_text_add(&p->html, "</table>\n");
}

static void add_hit_rates(gnn_page *p)
{
    const json_t *hits = json_object_get(p->summary, "hit_rate");
    double gpu = gnn_event_number(hits, "gpu"), peer = gnn_event_number(hits, "peer"),
           host = gnn_event_number(hits, "host");
    bool is_mapped = isnan(host) && gnn_page_is(p->log.start, "io", "mmap");
    if (isnan(host) && !is_mapped) {
        gnn_text_add(&p->html, "<p class='note'>Not measured.</p>\n");
        return;
    }
    const part parts[] = {{"Own GPU", gpu - fmax(0, peer), 0},
                          {"Peer GPUs", peer > 0 || gnn_event_number(p->summary, "ranks") > 1 ? peer : NAN, 0},
                          {"Host cache", host, 0},
                          {is_mapped ? "Page cache or disk" : "Disk", 1 - fmax(0, gpu) - fmax(0, host), 0}};
    add_parts(p, parts, GNN_COUNT_OF(parts), add_percentage);
    add_heading_row(p, "Traffic");
    add_row(p,
            (part){p->log.n_resumes ? "Read from disk since resuming" : "Read from disk",
                   gnn_event_number(p->summary, "disk_read_bytes"), 0},
            -1, gnn_page_add_size);
    add_row(p,
            (part){"Uploaded to a GPU each step",
                   gnn_event_number(json_object_get(p->summary, "gpu_step"), "upload_bytes"), 0},
            -1, gnn_page_add_size);
    gnn_text_add(&p->html, "</table>\n");
}

static void add_memory(gnn_page *p)
{
    double budget = gnn_event_number(p->plan, "memory_bytes"), features = gnn_event_number(p->plan, "feature_bytes");
    if (isnan(budget)) {
        gnn_text_add(&p->html, "<p class='note'>Not recorded.</p>\n");
        return;
    }
    /* Where GPUs sample, the graph is theirs or is part of the working memory. */
    double edges =
        gnn_page_is(p->log.start, "sampler", "cpu") ? gnn_event_number(p->plan, "adjacency_cache_bytes") : NAN;
    double state = gnn_event_number(p->plan, "state_bytes");
    part parts[] = {{"Working", gnn_event_number(p->plan, "working_bytes"), 0},
                    {"Adjacency cache", edges, gnn_event_number(p->plan, "adjacency_bytes")},
                    {"Feature cache", gnn_event_number(p->plan, "host_cache_bytes"), features},
                    {"Node memory", state > 0 ? gnn_event_number(p->plan, "state_cache_bytes") : NAN, state},
                    {"Look-ahead", gnn_event_number(p->plan, "window_bytes"), 0},
                    {"Unused", budget, budget}};
    int unused = GNN_COUNT_OF(parts) - 1;
    for (int i = 0; i < unused; i++) parts[unused].amount = fmax(0, parts[unused].amount - fmax(0, parts[i].amount));
    add_parts(p, parts, GNN_COUNT_OF(parts), gnn_page_add_size);
    double scratch = gnn_event_number(p->plan, "scratch_bytes");
    bool has_gpus = gnn_event_number(p->plan, "gpu_shards") > 0;
    if (has_gpus || scratch > 0) add_heading_row(p, "Outside host memory");
    if (has_gpus)
        add_row(p, (part){"Features on GPUs", gnn_event_number(p->plan, "gpu_cache_bytes"), features}, -1,
                gnn_page_add_size);
    if (scratch > 0) add_row(p, (part){"Scratch files", scratch, 0}, -1, gnn_page_add_size);
    gnn_text_add(&p->html, "</table>\n");
}

void gnn_page_add_costs(gnn_page *p)
{
    gnn_text_add(&p->html, "<div class='row'>\n<section id='time'>\n<h2>Time by stage</h2>\n");
    add_time(p);
    gnn_text_add(&p->html, "</section>\n<section id='hits'>\n<h2>Feature rows by tier</h2>\n");
    add_hit_rates(p);
    gnn_text_add(&p->html, "</section>\n<section id='memory'>\n<h2>Memory plan%s</h2>\n",
                 p->log.n_resumes ? " <small>since resuming</small>" : "");
    add_memory(p);
    gnn_text_add(&p->html, "</section>\n</div>\n");
}
