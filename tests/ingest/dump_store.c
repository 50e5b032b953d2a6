/* dump_store STORE NAME...: verifies a store, then writes the named arrays' bytes to standard output. A name is like
 * relation/1/times or, of the first type or relation, like times. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/reader.h"

static gnn_status print_rows(void *row_bytes, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    (void)first;
    return fwrite(rows, *(size_t *)row_bytes, (size_t)n, stdout) == (size_t)n ? GNN_OK : gnn_fail_errno(err, "stdout");
}

static gnn_status print_array(const gnn_store *store, gnn_reader *reader, const char *name, gnn_error *err)
{
    const gnn_array *a = gnn_store_array(store, GNN_OF_TYPE, 0, name);
    if (!a) a = gnn_store_array(store, GNN_OF_RELATION, 0, name);
    const char *owner = strchr(name, '/');
    if (owner)
        a = gnn_store_array(store, *name == 't' ? GNN_OF_TYPE : GNN_OF_RELATION, (int)strtol(owner + 1, NULL, 10),
                            strrchr(name, '/') + 1);
    if (!a) return gnn_fail(err, GNN_ERANGE, "no array named %s", name);
    size_t row_bytes = gnn_array_row_bytes(a);
    return gnn_array_scan(reader, a, 0, gnn_array_describe(a)->n_rows, print_rows, &row_bytes, err);
}

int main(int argc, char **argv)
{
    if (argc < 2) return 2;
    gnn_store *store = NULL;
    gnn_reader *reader = NULL;
    gnn_error err;
    gnn_status rc = gnn_store_open(argv[1], &store, &err);
    if (!rc) rc = gnn_store_verify(store, NULL, &err);
    if (!rc) rc = gnn_reader_open(store, GNN_IO_AUTO, NULL, &reader, &err);
    for (int i = 2; !rc && i < argc; i++) rc = print_array(store, reader, argv[i], &err);
    if (rc) fprintf(stderr, "%s\n", err.message);
    gnn_reader_close(reader);
    gnn_store_close(store);
    return rc != GNN_OK;
}
