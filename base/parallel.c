#include "base/parallel.h"

#include <omp.h>

void gnn_parallel_for(int n_threads, int64_t n_tasks, gnn_task_fn *run, void *context)
{
    /* oneDNN starts threads of its own unless it is inside an active team, which a team of one is not. */
    int callers_setting = omp_get_max_threads();
    omp_set_num_threads(1);
    if (n_threads <= 1 || n_tasks <= 1) {
        for (int64_t task = 0; task < n_tasks; task++) run(context, task, 0);
    } else {
#pragma omp parallel for schedule(monotonic : dynamic) num_threads(n_threads)
        for (int64_t task = 0; task < n_tasks; task++) run(context, task, omp_get_thread_num());
    }
    omp_set_num_threads(callers_setting);
}
