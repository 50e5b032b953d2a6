/* Line plots in SVG. A panel draws from its own top left corner, and puts its labels outside its width and height. */
#ifndef GNN_BASE_PLOT_H
#define GNN_BASE_PLOT_H

#include "base/text.h"

/* Larger magnitudes are drawn as this one, so that no axis can overflow. */
#define GNN_PLOT_LIMIT 1e200

/* From one whole number of steps to a greater one. On a logarithmic axis, all three are powers of ten. */
typedef struct gnn_axis {
    double start, step, end;
    bool is_log;
} gnn_axis;

/* A few round steps that cover [low, high], which may be a single value. */
gnn_axis gnn_axis_linear(double low, double high);
/* Needs low > 0. */
gnn_axis gnn_axis_log(double low, double high);

typedef struct gnn_panel {
    gnn_text *svg;
    int width, height;
    gnn_axis x, y;
} gnn_panel;

/* Where a value is drawn. NaN stays NaN. */
double gnn_panel_x(const gnn_panel *p, double value);
double gnn_panel_y(const gnn_panel *p, double value);

/* The grid, of class `grid`, and its labels. y_title may be NULL. */
void gnn_panel_draw_axes(const gnn_panel *p, const char *x_title, const char *y_title);

/* A line through the points added between these calls, but for any whose y is NaN. */
void gnn_panel_begin_line(const gnn_panel *p, const char *attributes);
void gnn_panel_add_point(const gnn_panel *p, double x, double y);
void gnn_panel_end_line(const gnn_panel *p);

void gnn_panel_draw_dot(const gnn_panel *p, double x, double y, const char *attributes);

#endif
