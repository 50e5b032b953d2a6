#include "base/terminal.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/memory.h"

enum { BAR_WIDTH = 24 };
static const double REDRAW_SECONDS = 0.1;

static void draw(const gnn_bar *bar, int64_t done, int64_t total)
{
    fprintf(stderr, "\r\033[K%s ", bar->stage);
    if (total <= 0) {
        fprintf(stderr, "%" PRId64, done);
        return;
    }
    double share = (double)gnn_min(done, total) / (double)total;
    char cells[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++) cells[i] = i < share * BAR_WIDTH ? '#' : '-';
    fprintf(stderr, "[%s] %3.0f%%", cells, 100 * share);
    if (done <= bar->first_done || done >= total) return;
    int64_t left = (int64_t)((bar->drawn - bar->started) * (double)(total - done) / (double)(done - bar->first_done));
    fprintf(stderr, "  ETA %" PRId64 ":%02d:%02d", left / 3600, (int)(left / 60 % 60), (int)(left % 60));
}

void gnn_bar_update(gnn_bar *bar, const char *stage, int64_t done, int64_t total)
{
    double now = gnn_seconds();
    if (strncmp(stage, bar->stage, sizeof bar->stage - 1) != 0 || done < bar->first_done) {
        snprintf(bar->stage, sizeof bar->stage, "%s", stage);
        bar->started = now;
        bar->first_done = done;
    }
    if (now - bar->drawn < REDRAW_SECONDS) return;
    bar->drawn = now;
    bar->visible = isatty(STDERR_FILENO);
    if (bar->visible) draw(bar, done, total);
}

void gnn_bar_erase(gnn_bar *bar)
{
    if (bar->visible) fputs("\r\033[K", stderr);
    bar->visible = false;
}
