/* What each op means: the plainest loop, in double precision. Kernels are tested against it, and their gradients
 * against its finite differences. Only the tests and gnn-bench link it. */
#ifndef GNN_NN_REFERENCE_H
#define GNN_NN_REFERENCE_H

#include "nn/op.h"

/* `c` gives the shapes and the arguments, whose arrays are in host memory; in[i] is NULL for an absent input. */
void gnn_reference(const gnn_call *c, double *const *in, double *out);

#endif
