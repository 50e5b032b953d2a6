/* report.html: a run at a glance, in one file that needs nothing else. */
#ifndef GNN_TRAIN_PAGE_H
#define GNN_TRAIN_PAGE_H

#include <jansson.h>

#include "base/error.h"

/* Draws on the folder's metrics, on what the run records of itself, and on its summary, whose `ended_by` is null while
 * the run is unfinished. */
gnn_status gnn_page_save(const char *folder, const json_t *about, const json_t *summary, gnn_error *err);

#endif
