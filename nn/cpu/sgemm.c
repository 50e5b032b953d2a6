#include <dnnl.h>
#include <signal.h>

#include "nn/cpu/cpu.h"

bool gnn_cpu_sgemm(const gnn_product *p, int64_t a_stride, int64_t b_stride)
{
    /* oneDNN's kernels point the stack into the heap, where a signal handler's frame would overwrite other data. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    dnnl_status_t rc = dnnl_sgemm(p->a_transposed ? 'T' : 'N', 'N', p->m, p->n, p->k, 1, p->a, a_stride, p->b, b_stride,
                                  p->add ? 1 : 0, p->c, p->c_stride);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return rc == dnnl_success;
}
