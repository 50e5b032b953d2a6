/* The report's frame, results and tables. All that a user or a file supplied goes through gnn_text_add_xml, and only
 * into an element's content. The markup is both HTML and well-formed XML. */
#include <inttypes.h>

#include "train/page_parts.h"
#include "train/run.h"
#include "train/train.h"

enum { MAX_CLASSES = 1000 };

/* The colours are ones that colour-blind readers can tell apart. Paper always gets the light ones. */
static const char style[] =
    ":root{color-scheme:light;--paper:#fff;--ink:#1b1f24;--soft:#59636e;--rule:#dde1e6;--tint:#f0f5fa;"
    "--main:#0072b2;--mark:#d55e00}\n"
    "@media screen and (prefers-color-scheme:dark){:root{color-scheme:dark;--paper:#14171a;--ink:#e6e9ec;"
    "--soft:#9da7b1;--rule:#343a41;--tint:#1d2731;--main:#56b4e9;--mark:#ff8c42}}\n"
    "body{margin:0 auto;padding:20px 16px;max-width:1120px;background:var(--paper);color:var(--ink);"
    "font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{margin:0;font-size:24px}h2{margin:0 0 8px;font-size:16px}p{margin:4px 0}\n"
    "small,.note,.legend,dt{color:var(--soft);font-size:13px;font-weight:400}\n"
    "code{font:.92em ui-monospace,monospace;white-space:nowrap}\n"
    "#figures{display:flex;flex-wrap:wrap;gap:8px 36px;margin:16px 0}dd{margin:0;font-size:26px;font-weight:600}\n"
    "#advice{padding:12px 14px;border-left:4px solid var(--main);background:var(--tint);font-size:16px}\n"
    ".unfinished{color:var(--mark)}\n"
    ".row{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(300px,100%),1fr));column-gap:36px}\n"
    "section{margin-top:24px;min-width:0}.row section{max-width:560px}\n"
    "table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:3px 0;border-bottom:1px solid var(--rule);vertical-align:top}\n"
    "th{font-weight:400;text-align:left}td{padding-left:10px;text-align:right;white-space:nowrap}\n"
    "thead,th.note{color:var(--soft);font-size:13px}th.note{padding-top:12px}\n"
    ".texts th{white-space:nowrap}.texts td{white-space:normal}#classes{max-width:760px}\n"
    "th svg{width:10px;height:10px;margin-right:7px}.bar{display:block;width:100%;height:18px;margin-bottom:6px}\n"
    ".c0{fill:var(--main)}.c1{fill:#e69f00}.c2{fill:#009e73}.c3{fill:#cc79a7}.c4{fill:#d55e00}.c5{fill:var(--rule)}\n"
    ".chart{display:block;width:100%;overflow:visible;font-size:13px;fill:var(--soft)}.grid{stroke:var(--rule)}\n"
    ".line{stroke:var(--main);stroke-width:2;stroke-linejoin:round}.faint{stroke:var(--soft);stroke-width:.8}\n"
    ".dot{fill:var(--main)}.faint.dot{fill:var(--soft)}.band{fill:var(--soft);opacity:.25}\n"
    ".best{fill:none;stroke:var(--mark);stroke-width:1.6}\n"
    ".resume{stroke:#009e73;stroke-width:1.4;stroke-dasharray:4 3}\n"
    ".legend span{display:inline-block;margin-right:10px}.legend svg{width:18px;margin-right:4px;vertical-align:-1px}\n"
    "@media (max-width:480px){#classes table{font-size:12px}#classes td{padding-left:6px}"
    "#figures{gap:6px 24px}dd{font-size:22px}}\n"
    "@media print{body{padding:0;font-size:12px}small,.note,th.note,.legend{font-size:10px}"
    ".row{grid-template-columns:repeat(auto-fit,minmax(190px,1fr));column-gap:20px}"
    ".row section,tr{break-inside:avoid}h2{break-after:avoid}}\n";

/* Four decimals, or an exponent where those would be too many digits or too few. */
static void add_score(gnn_page *p, double value)
{
    if (isnan(value)) gnn_text_add(&p->html, "–");
    else if (fabs(value) >= 1e6 || (value != 0 && fabs(value) < 1e-3)) gnn_text_add(&p->html, "%.3e", value);
    else gnn_text_add(&p->html, "%.4f", value);
}

/* A text, a count or a score. */
static void add_value(gnn_page *p, const json_t *value)
{
    if (json_is_string(value)) gnn_text_add_xml(&p->html, json_string_value(value));
    else if (json_is_integer(value)) gnn_text_add(&p->html, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else add_score(p, json_is_real(value) ? json_real_value(value) : NAN);
}

static void add_element(gnn_page *p, const char *tag, const json_t *value)
{
    gnn_text_add(&p->html, "<%s>", tag);
    add_value(p, value);
    gnn_text_add(&p->html, "</%s>", tag);
}

static void add_state(gnn_page *p)
{
    static const char *const endings[][2] = {{"epochs", "it ran all its epochs"},
                                             {"max-steps", "it reached <code>--max-steps</code>"},
                                             {"patience", "validation stopped improving"},
                                             {"target", "validation reached <code>--target</code>"},
                                             {"time-limit", "it reached <code>--time-limit</code>"}};
    const char *ended_by = gnn_event_text(p->summary, "ended_by"), *why = NULL;
    for (size_t i = 0; i < GNN_COUNT_OF(endings); i++)
        if (!strcmp(ended_by, endings[i][0])) why = endings[i][1];
    gnn_text_add(&p->html, "<p id='state'>%s ",
                 *ended_by ? "<b>Finished:</b>" : "<b class='unfinished'>Unfinished:</b>");
    if (!*ended_by) why = "it is still running, or has stopped and can go on with <code>--resume</code>";
    if (why) gnn_text_add(&p->html, "%s", why);
    else gnn_text_add_xml(&p->html, ended_by);
    if (p->log.n_resumes)
        gnn_text_add(&p->html, ". It was resumed %" PRId64 " time%s", p->log.n_resumes,
                     p->log.n_resumes > 1 ? "s" : "");
    gnn_text_add(&p->html, ".</p>\n");
    if (p->log.n_damaged)
        gnn_text_add(&p->html,
                     "<p id='damage' class='note'>Damaged lines of " GNN_METRICS_FILE " left out: %" PRId64 ".</p>\n",
                     p->log.n_damaged);
}

static void add_figure(gnn_page *p, const char *name, const char *subject, const json_t *value)
{
    if (!json_is_number(value)) return;
    gnn_text_add(&p->html, "<div><dt>%s", name);
    gnn_text_add_xml(&p->html, subject);
    gnn_text_add(&p->html, "</dt>");
    add_element(p, "dd", value);
    gnn_text_add(&p->html, "</div>\n");
}

static void add_figures(gnn_page *p)
{
    const json_t *s = p->summary;
    const char *metric = gnn_event_text(s, "metric");
    gnn_text_add(&p->html, "<dl id='figures'>\n");
    add_figure(p, "Test ", metric, json_object_get(json_object_get(s, "test"), metric));
    add_figure(p, "Validation ", metric, json_object_get(json_object_get(s, "valid"), metric));
    add_figure(p, "Best step", "", json_object_get(s, "best_step"));
    add_figure(p, "Steps", "", json_object_get(s, "steps"));
    add_figure(p, "Epochs", "", json_object_get(s, "epochs"));
    if (!json_is_object(json_object_get(s, "valid"))) add_figure(p, "Last loss", "", json_object_get(s, "loss"));
    if (!isnan(gnn_event_number(s, "train_seconds"))) {
        gnn_text_add(&p->html, "<div><dt>Training time</dt><dd>");
        gnn_page_add_duration(p, gnn_event_number(s, "train_seconds"));
        gnn_text_add(&p->html, "</dd></div>\n");
    }
    gnn_text_add(&p->html, "</dl>\n");
}

static void begin_row(gnn_page *p, const char *name)
{
    gnn_text_add(&p->html, "<tr><th>");
    gnn_text_add_xml(&p->html, name);
    gnn_text_add(&p->html, "</th>");
}

/* A row for each number, and then those of each subset or baseline under its name. */
static void add_score_rows(gnn_page *p, const char *prefix, json_t *valid, json_t *test)
{
    json_t *const parts[] = {valid, test}, *value;
    const char *name;
    for (size_t i = 0; i < GNN_COUNT_OF(parts); i++)
        json_object_foreach (parts[i], name, value) {
            if ((i && json_object_get(valid, name)) || json_is_string(value) || json_is_object(value)) continue;
            if (json_is_object(json_object_get(test, name))) continue;
            gnn_text_add(&p->html, "<tr><th>%s", prefix);
            gnn_text_add_xml(&p->html, name);
            gnn_text_add(&p->html, "</th>");
            add_element(p, "td", json_object_get(valid, name));
            add_element(p, "td", json_object_get(test, name));
            gnn_text_add(&p->html, "</tr>\n");
        }
}

static void add_scores(gnn_page *p)
{
    json_t *valid = json_object_get(p->summary, "valid"), *test = json_object_get(p->summary, "test");
    gnn_text_add(&p->html, "<section id='scores'>\n<h2>Scores</h2>\n");
    if (!json_object_size(valid) && !json_object_size(test)) {
        gnn_text_add(&p->html, "<p class='note'>Neither validated nor tested.</p>\n</section>\n");
        return;
    }
    gnn_text_add(&p->html, "<table>\n<thead><tr><th>Metric</th><td>Validation</td><td>Test</td></tr></thead>\n");
    add_score_rows(p, "", valid, test);
    add_score_rows(p, "Inductive ", json_object_get(valid, "inductive"), json_object_get(test, "inductive"));
    add_score_rows(p, "EdgeBank ", json_object_get(valid, "edgebank"), json_object_get(test, "edgebank"));
    gnn_text_add(&p->html, "</table>\n");
    const json_t *protocol = json_object_get(json_object_size(test) ? test : valid, "protocol");
    if (protocol) add_element(p, "small", protocol);
    gnn_text_add(&p->html, "</section>\n");
}

static void add_pair(gnn_page *p, const char *name, const json_t *value)
{
    if (!value || json_is_null(value)) return;
    begin_row(p, name);
    add_element(p, "td", value);
    gnn_text_add(&p->html, "</tr>\n");
}

static void add_setting(gnn_page *p)
{
    static const char *const facts[][2] = {{"Nodes", "nodes"},
                                           {"Edges", "edges"},
                                           {"Examples", "examples"},
                                           {"Categories", "categories"},
                                           {"Training examples", "train_examples"},
                                           {"Training nodes", "train_nodes"},
                                           {"Training edges", "train_edges"},
                                           {"Training labels", "train_labels"},
                                           {"Device", "device"},
                                           {"Ranks", "ranks"},
                                           {"Sampler", "sampler"},
                                           {"Collective", "collective"},
                                           {"Reads", "io"}};
    gnn_text_add(&p->html, "<section id='setting'>\n<h2>Data and machine</h2>\n<table class='texts'>\n");
    add_pair(p, "Store", json_object_get(p->about, "store"));
    add_pair(p, "Fingerprint", json_object_get(p->about, "store_fingerprint"));
    for (size_t i = 0; i < GNN_COUNT_OF(facts); i++)
        add_pair(p, facts[i][0], json_object_get(p->log.start, facts[i][1]));
    add_pair(p, "Weights hash", json_object_get(p->summary, "weights_hash"));
    gnn_text_add(&p->html, "</table>\n</section>\n");
}

/* Sizes and real numbers are recorded in full, which is hard to read. */
static void add_options(gnn_page *p)
{
    gnn_text_add(&p->html, "<section id='options'>\n<h2>Options</h2>\n<table class='texts'>\n");
    for (const gnn_option *o = gnn_train_option_table; o->name; o++) {
        double number = gnn_page_option(p, o->name);
        bool is_size = o->kind == GNN_OPT_SIZE || o->kind == GNN_OPT_CACHE;
        if (isnan(number) || !(is_size || o->kind == GNN_OPT_REAL)) {
            add_pair(p, o->name, json_object_get(p->options, o->name));
            continue;
        }
        gnn_text_add(&p->html, "<tr><th>%s</th><td>", o->name);
        if (is_size) gnn_page_add_size(p, number);
        else gnn_text_add(&p->html, "%g", number);
        gnn_text_add(&p->html, "</td></tr>\n");
    }
    gnn_text_add(&p->html, "</table>\n</section>\n");
}

static void add_classes(gnn_page *p)
{
    static const char *const keys[] = {"support", "precision", "recall", "f1"};
    const json_t *classes = json_object_get(p->summary, "test_classes");
    size_t n = json_array_size(classes);
    if (!n) return;
    gnn_text_add(&p->html, "<section id='classes'>\n<h2>Test scores by class</h2>\n<table>\n<thead><tr><th>Class</th>"
                           "<td>Support</td><td>Precision</td><td>Recall</td><td>F1</td></tr></thead>\n");
    for (size_t i = 0; i < n && i < MAX_CLASSES; i++) {
        const json_t *row = json_array_get(classes, i);
        gnn_text_add(&p->html, "<tr>");
        add_element(p, "th", json_object_get(row, "name"));
        for (size_t k = 0; k < GNN_COUNT_OF(keys); k++) add_element(p, "td", json_object_get(row, keys[k]));
        gnn_text_add(&p->html, "</tr>\n");
    }
    gnn_text_add(&p->html, "</table>\n");
    if (n > MAX_CLASSES) gnn_text_add(&p->html, "<p class='note'>summary.json has %zu more.</p>\n", n - MAX_CLASSES);
    gnn_text_add(&p->html, "</section>\n");
}

static void add_page(gnn_page *p, const char *folder)
{
    gnn_text_add(&p->html, "<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'/>\n"
                           "<meta name='viewport' content='width=device-width,initial-scale=1'/>\n<title>Run ");
    gnn_text_add_xml(&p->html, folder);
    gnn_text_add(&p->html, "</title>\n<style>\n%s</style>\n</head>\n<body>\n<h1>Run ", style);
    gnn_text_add_xml(&p->html, folder);
    gnn_text_add(&p->html, "</h1>\n");
    add_state(p);
    add_figures(p);
    gnn_page_add_advice(p);
    gnn_page_add_charts(p);
    gnn_page_add_costs(p);
    gnn_text_add(&p->html, "<div class='row'>\n");
    add_scores(p);
    add_setting(p);
    add_options(p);
    gnn_text_add(&p->html, "</div>\n");
    add_classes(p);
    gnn_text_add(&p->html, "</body>\n</html>\n");
}

gnn_status gnn_page_save(const char *folder, const json_t *about, const json_t *summary, gnn_error *err)
{
    gnn_page *p = gnn_calloc(1, sizeof *p);
    if (!p) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    p->about = about, p->summary = summary, p->options = json_object_get(about, "options");
    gnn_status rc = gnn_page_log_read(&p->log, folder, summary, err);
    if (!rc) {
        p->plan = json_object_get(p->log.start, "plan");
        add_page(p, folder);
        rc = gnn_text_save(&p->html, folder, GNN_REPORT_FILE, err);
    }
    json_decref(p->log.start);
    gnn_free(p);
    return rc;
}
