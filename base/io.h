/* Checked file I/O: whole transfers despite EINTR and short counts, and errors that name the file. */
#ifndef GNN_BASE_IO_H
#define GNN_BASE_IO_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Reads until `bytes` or the end of the file. With got == NULL, meeting the end first is an error. */
gnn_status gnn_read_at(int fd, const char *path, void *out, size_t bytes, int64_t offset, size_t *got, gnn_error *err);
gnn_status gnn_write_at(int fd, const char *path, const void *data, size_t bytes, int64_t offset, gnn_error *err);

/* Flushes a file, or a folder's list of names, to the disk. */
gnn_status gnn_sync_path(const char *path, gnn_error *err);
/* Creates a folder and any missing parents, and makes sure that it can be written. */
gnn_status gnn_make_folders(const char *path, gnn_error *err);
/* Removes as much as it can of a folder and its contents, and follows no link. */
void gnn_remove_tree(const char *path);

typedef struct gnn_new_file {
    const char *name;
    const void *data;
    size_t bytes;
} gnn_new_file;

/* Replaces files of a folder. All are written in full before the first takes its place, so a full disk changes none. */
gnn_status gnn_write_files(const char *folder, const gnn_new_file *files, int n_files, gnn_error *err);

static inline gnn_status gnn_write_file(const char *folder, const char *name, const void *data, size_t bytes,
                                        gnn_error *err)
{
    const gnn_new_file file = {name, data, bytes};
    return gnn_write_files(folder, &file, 1, err);
}

#endif
