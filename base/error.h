/* base/ holds what every other folder uses: errors, checked allocation and I/O, keyed random numbers, threads, the
 * memory budget, progress, option tables, and the block type that the sampler hands to the network.
 *
 * A function that can fail returns a gnn_status and describes the failure once, in one line, where the facts are. */
#ifndef GNN_BASE_ERROR_H
#define GNN_BASE_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gnn_status {
    GNN_OK = 0,
    GNN_EUSAGE,   /* wrong options; programs exit with 2 */
    GNN_EINPUT,   /* a user's file is malformed, or unfit for the job */
    GNN_EIO,      /* the system refused a file operation */
    GNN_ENOMEM,   /* out of memory, or over the budget */
    GNN_ERANGE,   /* no such node or row, or a count past a stated limit */
    GNN_ECORRUPT, /* a store is damaged */
    GNN_EDEVICE,  /* a GPU is absent or failed */
    GNN_ENUMERIC, /* training diverged */
    GNN_ESTOPPED, /* the caller asked to stop */
} gnn_status;

typedef struct gnn_error {
    char message[1024];
} gnn_error;

void gnn_error_set(gnn_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same, followed by ": " and the text of errno. */
void gnn_error_set_errno(gnn_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Macros, so that analysers see which status is returned. */
#define gnn_fail(err, status, ...) (gnn_error_set(err, __VA_ARGS__), (status))
#define gnn_fail_errno(err, ...) (gnn_error_set_errno(err, __VA_ARGS__), GNN_EIO)

#ifdef __cplusplus
}
#endif
#endif
