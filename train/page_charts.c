/* The report's curves: loss, validation score and learning rate, against steps. */
#include "base/plot.h"
#include "train/page_parts.h"

enum { WIDTH = 310, HEIGHT = 190, LEFT = 62, RIGHT = 18, TOP = 10, BOTTOM = 44 };
enum { MAX_DOTS = 30, LEAST_STEPS = 3 /* so that ticks are whole steps */ };
#define LOG_RATIO 200 /* of the highest value to the lowest, past which a linear axis hides most of a curve */

typedef struct extent {
    int n_points;
    bool is_thinned;
    double low, high;
} extent;

static extent extent_of(const gnn_curve *c)
{
    extent e = {.low = INFINITY, .high = -INFINITY};
    for (const gnn_curve_bin *b = c->bins; b < c->bins + GNN_CURVE_BINS; b++)
        if (b->n) e = (extent){e.n_points + 1, e.is_thinned || b->n > 1, fmin(e.low, b->low), fmax(e.high, b->high)};
    return e;
}

/* Returns false, having said why, if there is nothing to draw. */
static bool begin_chart(gnn_page *p, gnn_panel *at, const char *title, const char *subject, double low, double high)
{
    bool is_log = low > 0 && high > low * LOG_RATIO;
    gnn_text_add(&p->html, "<section>\n<h2>%s", title);
    gnn_text_add_xml(&p->html, subject);
    gnn_text_add(&p->html, "%s</h2>\n", is_log ? " <small>log scale</small>" : "");
    if (low > high) {
        gnn_text_add(&p->html, "<p class='note'>None was recorded.</p>\n</section>\n");
        return false;
    }
    *at = (gnn_panel){&p->html, WIDTH, HEIGHT,
                      gnn_axis_linear(0, fmax(LEAST_STEPS, gnn_event_number(p->summary, "steps"))),
                      is_log ? gnn_axis_log(low, high) : gnn_axis_linear(low, high)};
    gnn_text_add(&p->html, "<svg class='chart' role='img' aria-label='Curve against steps' viewBox='%d %d %d %d'>\n",
                 -LEFT, -TOP, LEFT + WIDTH + RIGHT, TOP + HEIGHT + BOTTOM);
    gnn_panel_draw_axes(at, "Step", NULL);
    for (const gnn_curve_bin *b = p->log.resumes.bins; b < p->log.resumes.bins + GNN_CURVE_BINS; b++)
        if (b->n) gnn_text_add(&p->html, "<path class='resume' d='M%.1f 0V%d'/>\n", gnn_panel_x(at, b->step), HEIGHT);
    return true;
}

static void add_key(gnn_page *p, const char *mark, const char *meaning)
{
    gnn_text_add(&p->html, "<span><svg viewBox='0 0 18 12'>%s</svg>%s</span>\n", mark, meaning);
}

static void begin_legend(gnn_page *p)
{
    gnn_text_add(&p->html, "</svg>\n<p class='legend'>");
}

static void end_chart(gnn_page *p)
{
    if (p->log.n_resumes) add_key(p, "<path class='resume' d='M9 0V12'/>", "resumed");
    gnn_text_add(&p->html, "</p>\n</section>\n");
}

/* Out along the highest values, and back along the lowest. */
static void draw_band(const gnn_panel *at, const gnn_curve *c)
{
    gnn_panel_begin_line(at, "class='band'");
    for (int i = 0; i < 2 * GNN_CURVE_BINS; i++) {
        bool is_out = i < GNN_CURVE_BINS;
        const gnn_curve_bin *b = &c->bins[is_out ? i : 2 * GNN_CURVE_BINS - 1 - i];
        if (b->n) gnn_panel_add_point(at, b->step, is_out ? b->high : b->low);
    }
    gnn_panel_end_line(at);
}

static void draw_curve(const gnn_panel *at, const gnn_curve *c, const char *line, const char *dot)
{
    extent e = extent_of(c);
    if (e.is_thinned) draw_band(at, c);
    gnn_panel_begin_line(at, line);
    for (const gnn_curve_bin *b = c->bins; b < c->bins + GNN_CURVE_BINS; b++)
        if (b->n) gnn_panel_add_point(at, b->step, b->value);
    gnn_panel_end_line(at);
    for (const gnn_curve_bin *b = c->bins; b < c->bins + GNN_CURVE_BINS; b++)
        if (b->n && e.n_points <= MAX_DOTS) gnn_panel_draw_dot(at, b->step, b->value, dot);
}

static void add_band_key(gnn_page *p, bool is_thinned)
{
    if (is_thinned) add_key(p, "<path class='band' d='M0 1h18v10H0'/>", "range of the points averaged");
}

static void add_loss(gnn_page *p)
{
    extent steps = extent_of(&p->log.step_loss), epochs = extent_of(&p->log.epoch_loss);
    gnn_panel at;
    if (!begin_chart(p, &at, "Training loss", "", fmin(steps.low, epochs.low), fmax(steps.high, epochs.high))) return;
    double best = gnn_event_number(p->summary, "best_step");
    if (!isnan(best)) gnn_text_add(&p->html, "<path class='best' d='M%.1f 0V%d'/>\n", gnn_panel_x(&at, best), HEIGHT);
    draw_curve(&at, &p->log.step_loss, "class='faint'", "class='faint dot' r='1.5'");
    draw_curve(&at, &p->log.epoch_loss, "class='line'", "class='dot' r='2.5'");
    begin_legend(p);
    add_key(p, "<path class='faint' d='M0 6h18'/>", "step");
    if (epochs.n_points) add_key(p, "<path class='line' d='M0 6h18'/>", "epoch's mean");
    add_band_key(p, steps.is_thinned || epochs.is_thinned);
    if (!isnan(best)) add_key(p, "<path class='best' d='M9 0V12'/>", "best step");
    end_chart(p);
}

static void add_validation(gnn_page *p)
{
    const char *metric = gnn_event_text(p->summary, "metric");
    double step = gnn_event_number(p->summary, "best_step");
    double best = gnn_event_number(json_object_get(p->summary, "valid"), metric);
    extent e = extent_of(&p->log.score);
    gnn_panel at;
    if (!begin_chart(p, &at, "Validation ", metric, fmin(e.low, best), fmax(e.high, best))) return;
    draw_curve(&at, &p->log.score, "class='line'", "class='dot' r='2.5'");
    bool has_best = !isnan(step) && !isnan(best);
    if (has_best) gnn_panel_draw_dot(&at, step, best, "class='best' r='5'");
    begin_legend(p);
    add_band_key(p, e.is_thinned);
    if (has_best) add_key(p, "<circle class='best' cx='9' cy='6' r='4.5'/>", "best step, whose weights are kept");
    end_chart(p);
}

/* A review records the rate of the steps before it. */
static void add_rate(gnn_page *p)
{
    const gnn_curve *c = &p->log.rate;
    extent e = extent_of(c);
    gnn_panel at;
    if (!(e.low < e.high)) return;
    if (!begin_chart(p, &at, "Learning rate", "", e.high > e.low * LOG_RATIO ? e.low : fmin(0, e.low), e.high)) return;
    gnn_panel_begin_line(&at, "class='line'");
    double from = 0;
    for (const gnn_curve_bin *b = c->bins; b < c->bins + GNN_CURVE_BINS; b++) {
        if (!b->n) continue;
        gnn_panel_add_point(&at, from, b->value);
        gnn_panel_add_point(&at, b->step, b->value);
        from = b->step;
    }
    gnn_panel_end_line(&at);
    begin_legend(p);
    end_chart(p);
}

void gnn_page_add_charts(gnn_page *p)
{
    gnn_text_add(&p->html, "<div class='row'>\n");
    add_loss(p);
    if (p->log.n_validations) add_validation(p);
    add_rate(p);
    gnn_text_add(&p->html, "</div>\n");
}
