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
/* Waits for what was written to reach the disk, after which a memory cap can reclaim its pages. */
gnn_status gnn_spill_settle(gnn_spill *s, gnn_error *err);

/* Joins small writes that follow one another. The zero value may be closed. */
typedef struct gnn_appender {
    gnn_spill *spill;
    int64_t offset; /* of the buffer */
    char *buffer;
    size_t used, capacity;
} gnn_appender;

gnn_status gnn_appender_open(gnn_appender *a, gnn_spill *s, int64_t offset, size_t capacity, gnn_error *err);
/* `bytes` is at most the capacity. */
gnn_status gnn_append(gnn_appender *a, const void *data, size_t bytes, gnn_error *err);
/* Writes the rest, unless `rc` tells of a failure, which it passes on. */
gnn_status gnn_appender_close(gnn_appender *a, gnn_status rc, gnn_error *err);

static inline int64_t gnn_appender_end(const gnn_appender *a)
{
    return a->offset + (int64_t)a->used;
}

#endif
