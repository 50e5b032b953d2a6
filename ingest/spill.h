/* Temporary storage, addressed by byte. Its first bytes are in memory and the others in a nameless file, which is only
 * created when something is written there. One thread at a time. */
#ifndef GNN_INGEST_SPILL_H
#define GNN_INGEST_SPILL_H

#include "base/memory.h"
#include "base/progress.h"

/* The most page cache that one spill keeps the system from reclaiming. */
#define GNN_SPILL_BYTES (16 * GNN_MIB)

/* What the steps of one build share. */
typedef struct gnn_job {
    const char *scratch; /* a folder */
    const gnn_observer *observer;
    int n_threads;
    int64_t spilled_bytes;
} gnn_job;

typedef struct gnn_spill gnn_spill;

gnn_status gnn_spill_create(gnn_job *job, size_t resident_bytes, gnn_spill **out, gnn_error *err);
void gnn_spill_destroy(gnn_spill *s);

gnn_status gnn_spill_write(gnn_spill *s, int64_t offset, const void *data, size_t bytes, gnn_error *err);
gnn_status gnn_spill_read(gnn_spill *s, int64_t offset, void *out, size_t bytes, gnn_error *err);
/* Reads for the last time, and gives the disk space back. */
gnn_status gnn_spill_take(gnn_spill *s, int64_t offset, void *out, size_t bytes, gnn_error *err);

#endif
