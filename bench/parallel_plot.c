/* parallel.svg: a row of panels for each factor that varies, with the other factors at their first values. */
#include <inttypes.h>
#include <math.h>

#include "base/plot.h"
#include "bench/parallel.h"

enum { HEADER = 88, ROW_HEIGHT = 300, COLUMN_WIDTH = 310, PANEL_WIDTH = 220, PANEL_HEIGHT = 200, LEFT = 76, TOP = 40 };
enum { ROWS, EDGES, EXCHANGED, IMBALANCE, N_PANELS };

static const char *const factor_names[GNN_N_FACTORS] = {"Devices", "Batch size", "Layers"};

/* All maps load and compute the same, so their lines narrow in turn, to show through each other. */
static const struct {
    const char *color, *dashes;
    double width;
} series[GNN_N_DIVISIONS] = {{"#111", "none", 1.5},
                             {"#56b4e9", "none", 6},
                             {"#d55e00", "7 4", 3.5},
                             {"#009e73", "none", 2},
                             {"#cc79a7", "2 3", 1.5}};

/* The cases of one row, by rising value of its factor. */
typedef struct row {
    const gnn_study *study;
    gnn_factor factor;
    int n;
    const gnn_case *cases[GNN_MAX_VALUES];
} row;

static double x_value(const row *r, const gnn_case *c)
{
    return (double)gnn_case_value(r->study, c, r->factor);
}

static double y_value(const gnn_study *s, const gnn_case *c, int panel, gnn_division division)
{
    const gnn_work *w = &c->divided[division];
    double n = (double)s->n_batches;
    if (panel == ROWS) return (double)w->rows.all / n / 1e3;
    if (panel == EDGES) return (double)w->edges.all / n / 1e3;
    if (panel == EXCHANGED) return (double)w->exchanged_bytes / n / 1e6;
    return 100 * gnn_tally_imbalance(w->edges, gnn_case_value(s, c, GNN_BY_DEVICES));
}

static row row_along(const gnn_study *s, gnn_factor factor)
{
    row r = {.study = s, .factor = factor};
    for (const gnn_case *c = s->cases; c < s->cases + s->n_cases; c++) {
        if (c->at[GNN_BY_DEVICES] + c->at[GNN_BY_BATCH_SIZE] + c->at[GNN_BY_DEPTH] != c->at[factor]) continue;
        int at = r.n++;
        for (; at > 0 && x_value(&r, r.cases[at - 1]) > x_value(&r, c); at--) r.cases[at] = r.cases[at - 1];
        r.cases[at] = c;
    }
    return r;
}

static void begin_series(gnn_text *svg, gnn_division division)
{
    gnn_text_add(svg, "<g stroke='%s' fill='%s' stroke-width='%g' stroke-dasharray='%s'>\n", series[division].color,
                 series[division].color, series[division].width, series[division].dashes);
}

static void draw_series(const gnn_panel *at, const row *r, int panel, gnn_division division)
{
    begin_series(at->svg, division);
    gnn_panel_begin_line(at, "");
    for (int i = 0; i < r->n; i++)
        gnn_panel_add_point(at, x_value(r, r->cases[i]), y_value(r->study, r->cases[i], panel, division));
    gnn_panel_end_line(at);
    for (int i = 0; i < r->n; i++)
        gnn_panel_draw_dot(at, x_value(r, r->cases[i]), y_value(r->study, r->cases[i], panel, division),
                           "r='2' stroke-dasharray='none'");
    gnn_text_add(at->svg, "</g>\n");
}

static void draw_panel(gnn_text *svg, const row *r, int panel)
{
    static const char *const titles[N_PANELS] = {"Rows loaded (thousands)", "Edges computed (thousands)",
                                                 "Exchanged (MB)", "Imbalance of edges (%)"};
    double low = INFINITY, high = 0, top = 0;
    for (int i = 0; i < r->n; i++) {
        low = fmin(low, x_value(r, r->cases[i])), high = fmax(high, x_value(r, r->cases[i]));
        for (gnn_division division = 0; division < GNN_N_DIVISIONS; division++)
            top = fmax(top, y_value(r->study, r->cases[i], panel, division));
    }
    gnn_panel at = {svg, PANEL_WIDTH, PANEL_HEIGHT, gnn_axis_linear(low, high), gnn_axis_linear(0, top)};
    if (at.x.step < 1) at.x = (gnn_axis){.start = low - (low == high), .step = 1, .end = high + (low == high)};
    gnn_text_add(svg, "<g transform='translate(%d %d)' text-anchor='middle'>\n", LEFT + panel * COLUMN_WIDTH, TOP);
    gnn_panel_draw_axes(&at, factor_names[r->factor], titles[panel]);
    for (gnn_division division = 0; division < GNN_N_DIVISIONS; division++)
        if (r->study->has[division]) draw_series(&at, r, panel, division);
    gnn_text_add(svg, "</g>\n");
}

static void draw_row(gnn_text *svg, const gnn_study *s, gnn_factor factor, int index)
{
    row r = row_along(s, factor);
    gnn_text_add(svg, "<g transform='translate(0 %d)'>\n<text x='12' y='20' font-weight='bold'>",
                 HEADER + index * ROW_HEIGHT);
    const char *gap = "";
    for (gnn_factor fixed = 0; fixed < GNN_N_FACTORS; fixed++) {
        if (fixed == factor) continue;
        gnn_text_add(svg, "%s%s: %" PRId64, gap, factor_names[fixed], s->values[fixed][0]);
        gap = ". ";
    }
    gnn_text_add(svg, "</text>\n");
    for (int panel = 0; panel < N_PANELS; panel++) draw_panel(svg, &r, panel);
    gnn_text_add(svg, "</g>\n");
}

static void draw_header(gnn_text *svg, const gnn_study *s)
{
    gnn_text_add(svg, "<text x='12' y='26' font-size='17' font-weight='bold'>Data and split parallelism on ");
    gnn_text_add_xml(svg, s->store_path);
    gnn_text_add(svg,
                 "</text>\n<text x='12' y='48'>The mean of %" PRId64
                 " batches over all devices, counted and not run.</text>\n",
                 s->n_batches);
    int x = 12;
    for (gnn_division division = 0; division < GNN_N_DIVISIONS; division++) {
        if (!s->has[division]) continue;
        const char *map = gnn_division_partitioner(division);
        begin_series(svg, division);
        gnn_text_add(svg, "<path d='M%d 72h32'/></g><text x='%d' y='76'>%s%s</text>\n", x, x + 38,
                     map ? "split: " : "data", map ? map : "");
        x += 170;
    }
}

gnn_status gnn_study_save_plot(const gnn_study *s, gnn_error *err)
{
    gnn_factor factors[GNN_N_FACTORS] = {GNN_BY_DEVICES}; /* which stays if none varies */
    int n_rows = 0;
    for (gnn_factor factor = 0; factor < GNN_N_FACTORS; factor++)
        if (s->n_values[factor] > 1) factors[n_rows++] = factor;
    if (!n_rows) n_rows = 1;
    int width = N_PANELS * COLUMN_WIDTH + 20, height = HEADER + n_rows * ROW_HEIGHT;
    gnn_text svg = {0};
    gnn_text_add(
        &svg,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
        "font-family='sans-serif' font-size='13' fill='#111'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
        width, height, width, height);
    draw_header(&svg, s);
    for (int i = 0; i < n_rows; i++) draw_row(&svg, s, factors[i], i);
    gnn_text_add(&svg, "</svg>\n");
    return gnn_text_save(&svg, s->out, "parallel.svg", err);
}
