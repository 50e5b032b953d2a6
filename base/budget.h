/* What the machine offers this process, and what the process has used. */
#ifndef GNN_BASE_BUDGET_H
#define GNN_BASE_BUDGET_H

#include <stddef.h>
#include <stdint.h>

#include "base/options.h"
#include "base/progress.h"

/* The smaller of the tightest cgroup limit above this process and 15/16 of the system's available memory. */
size_t gnn_available_bytes(void);
/* What --memory comes to: if unset, what is available. One above the cgroup limit is lowered to it, with a note. */
size_t gnn_budget_bytes(gnn_size asked, const gnn_observer *observer);
/* The CPUs that this process may run on. */
int gnn_available_threads(void);

size_t gnn_rss_bytes(void);
size_t gnn_peak_rss_bytes(void);
/* Bytes fetched from storage, by any means, page faults included. */
int64_t gnn_disk_read_bytes(void);
/* A monotonic clock. */
double gnn_seconds(void);

/* A size for people, such as "1.5 GiB": use as gnn_size_text(n).text within one expression. */
typedef struct gnn_short_text {
    char text[32];
} gnn_short_text;
gnn_short_text gnn_size_text(size_t bytes);

#endif
