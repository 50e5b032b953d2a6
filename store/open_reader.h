/* Private to store/: what a reader holds, and the steps that tables and scans build on. */
#ifndef GNN_STORE_OPEN_READER_H
#define GNN_STORE_OPEN_READER_H

#include <stdatomic.h>

#include "store/frames.h"
#include "store/open_store.h"
#include "store/queue.h"
#include "store/reader.h"

#define GNN_STAGING_BYTES (GNN_CHUNK_BYTES + 2 * GNN_BLOCK_BYTES) /* holds the widest row */

/* One read into the staging buffer. */
typedef struct gnn_fetch {
    gnn_read read;
    size_t staged_at;    /* counted without wrapping */
    int64_t first, last; /* its rows */
    int64_t first_at;    /* the file offset of the first, or of its frame */
} gnn_fetch;

struct gnn_reader {
    const gnn_store *store;
    gnn_engine engine;
    gnn_read_counts counts;
    int64_t max_gap_bytes;
    atomic_bool cancelled;
    int fd;
    gnn_queue *queue;   /* NULL if every array is served from the map */
    ZSTD_DCtx *decoder; /* with `frame`, only if the store has compressed rows */
    gnn_buffer frame;
    /* Fetches and their staging space are two rings, filled and emptied in the same order. */
    gnn_buffer staging;
    size_t staged_end;
    size_t n_started, n_finished;
    gnn_fetch fetches[GNN_QUEUE_DEPTH];
};

/* Starts reading bytes [begin, end) of the file, widened to the alignment, into read->data. */
void gnn_read_start(gnn_reader *r, gnn_read *read, int64_t begin, int64_t end);
/* Due once for every read that was started, also after a failure. It passes `rc` on, or else its own status. */
gnn_status gnn_read_finish(gnn_reader *r, gnn_read *read, gnn_status rc, gnn_error *err);

/* Fails with GNN_ERANGE unless the array has rows [first, first + n). */
gnn_status gnn_check_rows(const gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, gnn_error *err);

#endif
