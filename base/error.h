/* base/ holds what every other folder uses: errors, checked allocation and I/O, keyed random numbers, threads, the
 * memory budget, progress, option tables, and the block type that the sampler hands to the network.
 *
 * A function that can fail returns a gnn_status and describes the failure once, in one line, where the facts are. */
#ifndef GNN_BASE_ERROR_H
#define GNN_BASE_ERROR_H

#include "include/gnnstream.h" /* gnn_status and gnn_error */

#ifdef __cplusplus
extern "C" {
#endif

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
