/* A dry run glances at each part of a source, and works out the graph's size and the disk that it needs. */
#ifndef GNN_INGEST_DRY_RUN_H
#define GNN_INGEST_DRY_RUN_H

#include "ingest/part.h"

typedef struct gnn_dry_part {
    gnn_part *part; /* may be an absent one */
    bool of_relation;
    int owner;     /* an index of the description's relations, or of its types */
    bool held_out; /* its pairs are not edges */
} gnn_dry_part;

/* Adds "dry_run", "files", the counts and the disk to `summary`. */
gnn_status gnn_dry_run(const gnn_description *d, const gnn_dry_part *parts, int n_parts, const gnn_scratch *scratch,
                       json_t *summary, gnn_error *err);

/* Prints such a summary for people. Part of gnn_ingest_report. */
void gnn_dry_run_print(const json_t *summary);

#endif
