/* The tape. Ops run at once and record themselves, and the backward pass replays them in reverse, so a model is only
 * its forward pass. The first error sticks to the tape and later ops do nothing: check once, with gnn_tape_status.
 *
 * The k-th tensor of a step reuses the k-th buffer of the step before, so shapes are free to change, and allocation
 * stops once the largest batch has been seen. */
#ifndef GNN_NN_TAPE_H
#define GNN_NN_TAPE_H

#include "base/route.h"
#include "nn/params.h"

typedef struct gnn_tape gnn_tape;

/* A tensor on the tape, valid until the next reset. The zero value is an absent input. */
typedef struct gnn_var {
    int id;
} gnn_var;

/* Borrows the parameters, and runs on their device. Only a rehearsal can do without their being placed. */
gnn_status gnn_tape_create(const gnn_params *params, gnn_tape **out, gnn_error *err);
void gnn_tape_destroy(gnn_tape *t);

/* Starts a step. The blocks that its ops name must last until its backward pass. */
void gnn_tape_reset(gnn_tape *t);
gnn_status gnn_tape_status(const gnn_tape *t, gnn_error *err);

/* A tensor that needs no gradient. */
gnn_var gnn_tape_input(gnn_tape *t, gnn_tensor tensor);
/* A dense tensor whose gradient the backward pass leaves in `grad`, if the loss depends on it. */
gnn_var gnn_tape_variable(gnn_tape *t, gnn_tensor tensor, float *grad);
gnn_var gnn_tape_param(gnn_tape *t, const gnn_param *param);
const gnn_tensor *gnn_tape_value(const gnn_tape *t, gnn_var v);
/* The values of a dense tensor as this many rows. It costs nothing, and shares the tensor's gradient. */
gnn_var gnn_tape_reshape(gnn_tape *t, gnn_var v, int32_t n_rows);

/* The columns of x, then those of y, as an input of ops. Those that aggregate rows take each side by itself, so only
 * other ops cost a copy of both. */
gnn_var gnn_tape_beside(gnn_tape *t, gnn_var x, gnn_var y);

/* Runs an op of ops.def on up to GNN_MAX_INPUTS inputs. Models use the wrappers of layers.h. */
gnn_var gnn_tape_apply(gnn_tape *t, gnn_op op, gnn_op_args args, const gnn_var in[GNN_MAX_INPUTS]);

/* Two ways to save memory. Each takes results that only one op uses, and that their own op's backward pass does not
 * read. The first is x + y in x's place, with one gradient for all three, which that pass must leave as it is. */
gnn_var gnn_tape_add_into(gnn_tape *t, gnn_var x, gnn_var y);
/* Lets the gradient of v overwrite it, which the op that uses v must allow. Returns v. */
gnn_var gnn_tape_grad_in_place(gnn_tape *t, gnn_var v);

/* Makes the tape one of several ranks that run the same ops. It borrows the collective, which may be NULL. */
struct gnn_collective;
void gnn_tape_join(gnn_tape *t, struct gnn_collective *collective, int rank);
int gnn_tape_rank(const gnn_tape *t);
/* Replaces an op's result, which nothing has used yet, by its sum over the ranks. The backward pass does the same to
 * its gradient. Every rank must call. */
gnn_var gnn_tape_sum_over_ranks(gnn_tape *t, gnn_var v);
/* From a row for each node that the rank holds, which may be scattered, to one for each that it wants. The backward
 * pass takes the gradients the other way, and sums those of a node. Every rank must call. */
gnn_var gnn_tape_exchange(gnn_tape *t, const gnn_route *route, gnn_var held);
/* Copies a tensor into a parameter that is not trained. */
void gnn_tape_assign(gnn_tape *t, const gnn_param *param, gnn_var v);
/* Passes over the buffers of n tensors that training makes and evaluation does not, so that both share the later ones.
 */
void gnn_tape_skip(gnn_tape *t, int n);

/* Hands each op that follows a block's edges to `divert` in place of its kernel, in a rehearsal too. NULL ends that. */
typedef gnn_status gnn_divert_fn(void *context, const gnn_call *c, gnn_error *err);
void gnn_tape_divert(gnn_tape *t, gnn_divert_fn *divert, void *context);

/* Overwrites the gradient of every parameter that the (1, 1) tensor `loss` depends on, also through ops without rows.
 * Those of the others stay 0, so which parameters a model uses must not depend on the batch. */
void gnn_tape_backward(gnn_tape *t, gnn_var loss);
/* Goes only as far as the parameters from this offset on need, or with 0 all the way. A later call goes on from there.
 */
void gnn_tape_backward_to(gnn_tape *t, gnn_var loss, int64_t offset);

/* Sizes a step without running it. Between these calls ops only check and record their shapes, of which the blocks need
 * hold no more than the counts; the second call returns the bytes that the step's tensors would take. With `reserve`
 * it allocates them too. */
void gnn_tape_begin_rehearsal(gnn_tape *t, bool reserve);
size_t gnn_tape_end_rehearsal(gnn_tape *t);
bool gnn_tape_is_rehearsing(const gnn_tape *t);

#endif
