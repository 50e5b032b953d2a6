/* A file that is written in order and appears whole or not at all. Until then it has no name, where the file system
 * allows that, so even a kill leaves nothing. It keeps only its last few MiB in the page cache. */
#ifndef GNN_TRAIN_PREDICT_OUTFILE_H
#define GNN_TRAIN_PREDICT_OUTFILE_H

#include <stdbool.h>

#include "base/memory.h"

/* The zero value may be closed. */
typedef struct gnn_outfile {
    char *path, *folder, *draft;
    int fd;
    bool is_open, has_draft, may_replace;
    int64_t bytes, flushed_bytes;
} gnn_outfile;

/* Makes the folder if need be. Fails with GNN_EINPUT if the file exists and may not be replaced. Close `f` then too. */
gnn_status gnn_outfile_open(gnn_outfile *f, const char *path, bool may_replace, gnn_error *err);
gnn_status gnn_outfile_write(gnn_outfile *f, const void *data, size_t bytes, gnn_error *err);
/* Gives files that belong together their names. The first never stands beside others from another time. */
gnn_status gnn_outfiles_publish(gnn_outfile *files, int n_files, gnn_error *err);
void gnn_outfile_close(gnn_outfile *f);

#endif
