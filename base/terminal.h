/* The progress bar: one line of standard error, drawn only on a terminal. */
#ifndef GNN_BASE_TERMINAL_H
#define GNN_BASE_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>

/* The zero value is ready for use. */
typedef struct gnn_bar {
    char stage[64];
    double started, drawn; /* when the stage began, and when the bar was last drawn */
    int64_t first_done;
    bool visible;
} gnn_bar;

void gnn_bar_update(gnn_bar *bar, const char *stage, int64_t done, int64_t total);
/* Call before printing anything else. */
void gnn_bar_erase(gnn_bar *bar);

#endif
