/* Most tables are read twice, and a pipe can be read once. So a pipe's bytes are first copied, still packed, to a
 * temporary file beside the store. */
#ifndef GNN_INGEST_PIPES_H
#define GNN_INGEST_PIPES_H

#include <sys/stat.h>

#include "ingest/spill.h"

typedef struct gnn_pipe_copy {
    gnn_spill *spill;
    int64_t bytes;
    bool partial; /* only the start, for a dry run */
    dev_t device;
    ino_t inode;
    struct gnn_pipe_copy *next;
} gnn_pipe_copy;

/* What a reader needs for temporary files of its own. */
typedef struct gnn_scratch {
    gnn_job *job; /* opened on first use */
    const char *store;
    bool force, dry_run; /* A dry run never opens the job, and keeps the start of each pipe in memory. */
    size_t memory_bytes;
    gnn_pipe_copy *copies;
} gnn_scratch;

/* Whether the name is "-", for standard input, or that of a FIFO. */
bool gnn_is_pipe(const char *name);
/* Drains the pipe, unless that was done before. The copy belongs to `scratch`. */
gnn_status gnn_pipe_keep(gnn_scratch *scratch, const char *name, const gnn_pipe_copy **out, gnn_error *err);
void gnn_scratch_free(gnn_scratch *scratch);

#endif
