/* The one parallel loop. Callers cut work into tasks by its shape, never by the thread count, so that results do not
 * depend on how many threads there are or on which takes what. */
#ifndef GNN_BASE_PARALLEL_H
#define GNN_BASE_PARALLEL_H

#include <stdint.h>

#define GNN_MAX_THREADS 1024

typedef void gnn_task_fn(void *context, int64_t task);

/* Runs tasks [0, n_tasks) and waits for them; the caller takes the first, and the rest run in any order. Libraries
 * called from a task stay on its thread. */
void gnn_parallel_for(int n_threads, int64_t n_tasks, gnn_task_fn *run, void *context);

#endif
