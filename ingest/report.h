/* The builder's summary as people read it. */
#ifndef GNN_INGEST_REPORT_H
#define GNN_INGEST_REPORT_H

#include "base/cli.h"

void gnn_build_print(const json_t *summary);

#endif
