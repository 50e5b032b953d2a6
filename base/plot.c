#include "base/plot.h"

#include <math.h>

enum { MAX_STEPS = 5 };         /* before the ends are rounded outwards */
#define NARROWEST 1e-4          /* of a range beside its values, so that labels stay short */
#define ROUNDING_ALLOWANCE 1e-9 /* of a step */

static double clamp(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

static gnn_axis round_outwards(double low, double high, double least_step)
{
    double rough = fmax((high - low) / MAX_STEPS, least_step), unit = pow(10, floor(log10(rough)));
    double multiple = rough / unit - ROUNDING_ALLOWANCE;
    double step = unit * (multiple <= 1 ? 1 : multiple <= 2 ? 2 : multiple <= 5 ? 5 : 10);
    double first = floor(low / step + ROUNDING_ALLOWANCE), last = ceil(high / step - ROUNDING_ALLOWANCE);
    return (gnn_axis){.start = step * first, .step = step, .end = step * fmax(last, first + 1)};
}

gnn_axis gnn_axis_linear(double low, double high)
{
    low = clamp(low, -GNN_PLOT_LIMIT, GNN_PLOT_LIMIT), high = clamp(high, -GNN_PLOT_LIMIT, GNN_PLOT_LIMIT);
    double size = fmax(fabs(low), fabs(high));
    if (size < 1 / GNN_PLOT_LIMIT) return round_outwards(0, 1, 0);
    double margin = high - low < size * NARROWEST ? size / 100 : 0;
    return round_outwards(low - margin, high + margin, 0);
}

static double exponent(double value)
{
    return log10(clamp(value, 1 / GNN_PLOT_LIMIT, GNN_PLOT_LIMIT));
}

gnn_axis gnn_axis_log(double low, double high)
{
    gnn_axis a = round_outwards(exponent(low), exponent(high), 1);
    a.is_log = true;
    return a;
}

static double share_of(const gnn_axis *a, double value)
{
    return (clamp(a->is_log ? exponent(value) : value, a->start, a->end) - a->start) / (a->end - a->start);
}

double gnn_panel_x(const gnn_panel *p, double value)
{
    return p->width * share_of(&p->x, value);
}

double gnn_panel_y(const gnn_panel *p, double value)
{
    return p->height * (1 - share_of(&p->y, value));
}

static int count_steps(const gnn_axis *a)
{
    return (int)lround((a->end - a->start) / a->step);
}

static void add_label(gnn_text *svg, const gnn_axis *a, int tick)
{
    double value = (round(a->start / a->step) + tick) * a->step, size = fmax(-a->start, a->end);
    if (a->is_log) gnn_text_add(svg, "%g", pow(10, value));
    else if (value == 0 || size < 1e4 || size >= 1e9) gnn_text_add(svg, "%g", value);
    else if (size < 1e6) gnn_text_add(svg, "%gk", value / 1e3);
    else gnn_text_add(svg, "%gM", value / 1e6);
    gnn_text_add(svg, "</text>\n");
}

void gnn_panel_draw_axes(const gnn_panel *p, const char *x_title, const char *y_title)
{
    gnn_text_add(p->svg, "<g text-anchor='middle'>\n");
    for (int i = 0, n = count_steps(&p->x); i <= n; i++) {
        double x = (double)p->width * i / n;
        gnn_text_add(p->svg, "<path class='grid' d='M%.1f 0V%d' stroke='#ddd'/><text x='%.1f' y='%d'>", x, p->height, x,
                     p->height + 18);
        add_label(p->svg, &p->x, i);
    }
    for (int i = 0, n = count_steps(&p->y); i <= n; i++) {
        double y = (double)p->height * (n - i) / n;
        gnn_text_add(p->svg,
                     "<path class='grid' d='M0 %.1fH%d' stroke='#ddd'/><text x='-8' y='%.1f' text-anchor='end'>", y,
                     p->width, y + 4);
        add_label(p->svg, &p->y, i);
    }
    gnn_text_add(p->svg, "<text x='%d' y='%d'>%s</text>\n", p->width / 2, p->height + 38, x_title);
    if (y_title)
        gnn_text_add(p->svg, "<text transform='translate(-62 %d) rotate(-90)'>%s</text>\n", p->height / 2, y_title);
    gnn_text_add(p->svg, "</g>\n");
}

void gnn_panel_begin_line(const gnn_panel *p, const char *attributes)
{
    gnn_text_add(p->svg, "<polyline fill='none' %s points='", attributes);
}

void gnn_panel_add_point(const gnn_panel *p, double x, double y)
{
    if (!isnan(y)) gnn_text_add(p->svg, "%.1f,%.1f ", gnn_panel_x(p, x), gnn_panel_y(p, y));
}

void gnn_panel_end_line(const gnn_panel *p)
{
    gnn_text_add(p->svg, "'/>\n");
}

void gnn_panel_draw_dot(const gnn_panel *p, double x, double y, const char *attributes)
{
    gnn_text_add(p->svg, "<circle cx='%.1f' cy='%.1f' %s/>\n", gnn_panel_x(p, x), gnn_panel_y(p, y), attributes);
}
