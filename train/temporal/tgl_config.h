/* TGL's config files, as gnn-train's options. Every part that applies is set, so no preset's default shows through. */
#ifndef GNN_TRAIN_TEMPORAL_TGL_CONFIG_H
#define GNN_TRAIN_TEMPORAL_TGL_CONFIG_H

#include "base/options.h"

extern const gnn_dialect gnn_tgl_dialect;

#endif
