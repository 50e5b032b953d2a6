/* cache.svg: hit rate, disk reads and speed against the host cache's size, in one row of panels for each size of the
 * GPU's cache. Where only the GPU's varies, that is the x axis of a single row. Rows share their scales. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/budget.h"
#include "base/plot.h"
#include "bench/cache.h"

enum { HEADER = 108, ROW_HEIGHT = 340, COLUMN_WIDTH = 400, PANEL_WIDTH = 300, PANEL_HEIGHT = 230, LEFT = 80, TOP = 40 };
enum { HIT_RATE, DISK_READ, SPEED, N_PANELS };
enum { MEASURED = GNN_N_POLICIES, N_SERIES }; /* the series before it are the replays */

/* Colours that colour-blind readers can tell apart, and a different dash for each. */
static const struct {
    const char *name, *style;
} series[N_SERIES] = {
    {"replay: ours (hot rows first)", "stroke='#56b4e9' stroke-width='6' stroke-dasharray='3 2'"},
    {"replay: highest out-degree", "stroke='#d55e00' stroke-width='2' stroke-dasharray='7 4'"},
    {"replay: LRU", "stroke='#cc79a7' stroke-width='2' stroke-dasharray='2 3'"},
    {"replay: Belady (upper bound)", "stroke='#009e73' stroke-width='2' stroke-dasharray='10 3 2 3'"},
    {"measured run", "stroke='#111' stroke-width='1.5'"},
};

typedef struct plot {
    const gnn_sweep *sweep;
    gnn_text svg;
    bool along_gpu;
    int n_across; /* points in a row */
    gnn_axis x, y[N_PANELS];
} plot;

static double x_value(const plot *g, const gnn_point *p)
{
    return 100.0 * (double)(g->along_gpu ? p->n_device_rows : p->n_host_rows) / (double)g->sweep->n_nodes;
}

/* NaN where there is nothing to draw. */
static double y_value(const gnn_point *p, int panel, int which)
{
    if (!p->fits || (panel != HIT_RATE && which != MEASURED)) return NAN;
    if (panel == DISK_READ) return (double)p->disk_read_bytes / GNN_MIB;
    if (panel == SPEED) return p->seeds_per_s;
    const gnn_hits *h = which == MEASURED ? &p->hits : &p->replays[which];
    return 100.0 * (double)(h->n_device_rows + h->n_host_rows) / (double)h->n_rows;
}

static void choose_axes(plot *g)
{
    double x = 0, disk = 0, speed = 0;
    for (const gnn_point *p = g->sweep->points; p < g->sweep->points + g->sweep->n_points; p++) {
        x = fmax(x, x_value(g, p));
        disk = fmax(disk, y_value(p, DISK_READ, MEASURED));
        speed = fmax(speed, y_value(p, SPEED, MEASURED));
    }
    g->x = gnn_axis_linear(0, x);
    g->y[HIT_RATE] = gnn_axis_linear(0, 100);
    g->y[DISK_READ] = gnn_axis_linear(0, disk);
    g->y[SPEED] = gnn_axis_linear(0, speed);
}

static void draw_line(const plot *g, const gnn_panel *at, const gnn_point *row, int panel, int which)
{
    gnn_panel_begin_line(at, series[which].style);
    for (const gnn_point *p = row; p < row + g->n_across; p++)
        gnn_panel_add_point(at, x_value(g, p), y_value(p, panel, which));
    gnn_panel_end_line(at);
}

/* A dot for each run, and a cross on the axis for each size that did not fit. */
static void draw_marks(plot *g, const gnn_panel *at, const gnn_point *row, int panel)
{
    for (const gnn_point *p = row; p < row + g->n_across; p++) {
        double value = y_value(p, panel, MEASURED), x = gnn_panel_x(at, x_value(g, p));
        if (!p->fits) gnn_text_add(&g->svg, "<path d='M%.1f %dm-4-4l8 8m0-8l-8 8' stroke='#c00'/>\n", x, PANEL_HEIGHT);
        if (isnan(value)) continue;
        gnn_panel_draw_dot(at, x_value(g, p), value, panel == SPEED ? "r='7'" : "r='3.5'");
        if (panel != SPEED) continue;
        gnn_text_add(&g->svg, "<text x='%.1f' y='%.1f' font-size='10' font-weight='bold' fill='#fff'>%c</text>\n", x,
                     gnn_panel_y(at, value) + 3.5, toupper(*gnn_point_limit(p)));
    }
    if (panel == SPEED)
        gnn_text_add(&g->svg, "<text x='%d' y='-14'>Limited by: S sample, R read, C compute</text>\n", PANEL_WIDTH / 2);
}

static void draw_panel(plot *g, const gnn_point *row, int panel)
{
    static const char *const titles[N_PANELS] = {"Hit rate, all caches (%)", "Read from disk (MiB)", "Speed (seeds/s)"};
    const gnn_panel at = {&g->svg, PANEL_WIDTH, PANEL_HEIGHT, g->x, g->y[panel]};
    gnn_text_add(&g->svg, "<g transform='translate(%d %d)' text-anchor='middle'>\n", LEFT + panel * COLUMN_WIDTH, TOP);
    if (panel == SPEED && isnan(g->sweep->first->seeds_per_s)) {
        gnn_text_add(&g->svg, "<text x='%d' y='%d'>Speed is not measured on a simulated GPU</text>\n", PANEL_WIDTH / 2,
                     PANEL_HEIGHT / 2);
    } else {
        gnn_panel_draw_axes(&at, g->along_gpu ? "GPU cache (% of the features)" : "Host cache (% of the features)",
                            titles[panel]);
        for (int which = panel == HIT_RATE ? 0 : MEASURED; which < N_SERIES; which++)
            draw_line(g, &at, row, panel, which);
        draw_marks(g, &at, row, panel);
    }
    gnn_text_add(&g->svg, "</g>\n");
}

static void draw_row(plot *g, int index)
{
    const gnn_sweep *s = g->sweep;
    const gnn_point *row = s->points + index * g->n_across;
    int64_t n_fixed_rows = gnn_sweep_rows(s, g->along_gpu ? s->host.sizes[0] : s->gpu.sizes[index]);
    gnn_text_add(&g->svg, "<g transform='translate(0 %d)'>\n", HEADER + index * ROW_HEIGHT);
    if (s->on_gpu)
        gnn_text_add(&g->svg, "<text x='12' y='20' font-weight='bold'>%s cache: %s (%.3g%% of the features)</text>\n",
                     g->along_gpu ? "Host" : "GPU", gnn_size_text(gnn_sweep_bytes(s, n_fixed_rows)).text,
                     100.0 * (double)n_fixed_rows / (double)s->n_nodes);
    for (int panel = 0; panel < N_PANELS; panel++) draw_panel(g, row, panel);
    gnn_text_add(&g->svg, "</g>\n");
}

static void draw_header(plot *g)
{
    const gnn_sweep *s = g->sweep;
    gnn_text_add(&g->svg, "<text x='12' y='26' font-size='17' font-weight='bold'>Cache sweep of ");
    gnn_text_add_xml(&g->svg, s->store_path);
    gnn_text_add(&g->svg, "</text>\n<text x='12' y='48'>%" PRId64 " nodes, %s of features; %" PRId64 " steps on ",
                 s->n_nodes, gnn_size_text(gnn_sweep_bytes(s, s->n_nodes)).text, s->options.max_steps);
    gnn_text_add_xml(&g->svg, s->device);
    gnn_text_add(&g->svg,
                 "</text>\n<text x='12' y='68'>Replays are counted from the runs' batches, not run. A red cross "
                 "is a size that did not fit in memory.</text>\n");
    for (int i = 0; i < N_SERIES; i++) {
        int which = (i + MEASURED) % N_SERIES, x = 12 + i * 236;
        gnn_text_add(&g->svg, "<path d='M%d 92h32' %s/><text x='%d' y='96'>%s</text>\n", x, series[which].style, x + 38,
                     series[which].name);
    }
    gnn_text_add(&g->svg, "<circle cx='28' cy='92' r='3.5'/>\n");
}

gnn_status gnn_sweep_save_plot(const gnn_sweep *s, gnn_error *err)
{
    plot g = {.sweep = s, .along_gpu = s->host.n == 1 && s->gpu.n > 1};
    g.n_across = g.along_gpu ? s->gpu.n : s->host.n;
    int n_rows = s->n_points / g.n_across, width = N_PANELS * COLUMN_WIDTH + 20, height = HEADER + n_rows * ROW_HEIGHT;
    choose_axes(&g);
    gnn_text_add(
        &g.svg,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
        "font-family='sans-serif' font-size='13' fill='#111'>\n<rect width='100%%' height='100%%' fill='#fff'/>\n",
        width, height, width, height);
    draw_header(&g);
    for (int i = 0; i < n_rows; i++) draw_row(&g, i);
    gnn_text_add(&g.svg, "</svg>\n");
    return gnn_text_save(&g.svg, s->options.out, "cache.svg", err);
}
