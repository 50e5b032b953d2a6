/* Temporary storage, written anywhere and read in stretches. Its first bytes are in memory and the others in a nameless
 * file, which is only created when something is written there. One thread at a time. */
#ifndef GNN_INGEST_SPILL_H
#define GNN_INGEST_SPILL_H

#include "base/memory.h"
#include "ingest/job.h"

/* The most page cache that one spill keeps the system from reclaiming. */
#define GNN_SPILL_BYTES (16 * GNN_MIB)

gnn_status gnn_spill_create(gnn_job *job, size_t resident_bytes, gnn_spill **out, gnn_error *err);
void gnn_spill_destroy(gnn_spill *s);
/* Of a job's list of open spills. */
int64_t gnn_spills_disk_bytes(const gnn_spill *first);

gnn_status gnn_spill_write(gnn_spill *s, int64_t offset, const void *data, size_t bytes, gnn_error *err);

/* Bytes [offset, end), to be read in order. */
typedef struct gnn_stretch {
    int64_t offset, end;
    int64_t ahead_bytes;                      /* how much page cache to fill ahead of the reads */
    bool last_use;                            /* gives the disk space back behind them */
    int64_t fetched, released, release_bytes; /* start at 0 */
} gnn_stretch;

gnn_status gnn_spill_read(gnn_spill *s, gnn_stretch *from, void *out, size_t bytes, gnn_error *err);

#endif
