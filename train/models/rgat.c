/* Relational GAT, as in OGB's baseline for MAG240M: a GAT layer without self-loops for each relation, summed over those
 * that end at v's type, plus a linear skip connection. With shared weights, both ends of a relation have one W and all
 * types one skip, as far as their widths allow. Without, each relation is PyG's bipartite GATConv with a residual.
 *
 * A score a . W x is (W'a) . x, so a dst is never projected for its score. Nor need a src be, since the sum of
 * alpha W x is W times the sum of alpha x: that is one product for each dst, not one for each of many more src. */
#include "train/models/relational.h"
#include "train/models/tally.h"

enum { W_SRC, W_DST, A_SRC, A_DST, BIAS, W_RESIDUAL };
enum { W_SKIP, B_SKIP };

/* Summing first costs each edge and head a pass over an input row, where projecting costs each src this many. */
enum { MIN_HEAD_WIDTH_TO_SUM_FIRST = 32 };

static bool sums_first(const gnn_relational_layer *l)
{
    return l->n_outputs / l->heads >= MIN_HEAD_WIDTH_TO_SUM_FIRST;
}

static void declare_relation(gnn_relational_layer *l, gnn_params *p, int r, int type)
{
    int32_t d = l->n_outputs, d_src = l->n_inputs[gnn_src_type(l, r)], d_dst = l->n_inputs[type];
    bool shared = l->config->frame.share_weights, has_one_w = shared && d_src == d_dst;
    const gnn_param **own = l->of_relation[r];
    own[W_SRC] = own[W_DST] = gnn_relation_param(l, p, r, GNN_SHAPE(d, d_src), gnn_glorot(d_src, d),
                                                 has_one_w ? "lin.weight" : "lin_src.weight");
    if (!has_one_w)
        own[W_DST] = gnn_relation_param(l, p, r, GNN_SHAPE(d, d_dst), gnn_glorot(d_dst, d), "lin_dst.weight");
    for (int k = A_SRC; k <= A_DST; k++)
        own[k] = gnn_relation_param(l, p, r, GNN_SHAPE(1, l->heads, d / l->heads), gnn_glorot(l->heads, d / l->heads),
                                    k == A_SRC ? "att_src" : "att_dst");
    own[BIAS] = gnn_relation_param(l, p, r, GNN_SHAPE(d), 0, "bias");
    if (!shared) own[W_RESIDUAL] = gnn_relation_param(l, p, r, GNN_SHAPE(d, d_dst), gnn_glorot(d_dst, d), "res.weight");
}

/* A skip has the name of the first type that uses it. */
static void declare_skip(gnn_relational_layer *l, gnn_params *p, int type)
{
    int32_t d = l->n_outputs, d_dst = l->n_inputs[type];
    const gnn_param **own = l->of_type[type];
    for (int other = 0; other < type && !own[W_SKIP]; other++)
        if (l->n_inputs[other] == d_dst)
            own[W_SKIP] = l->of_type[other][W_SKIP], own[B_SKIP] = l->of_type[other][B_SKIP];
    if (own[W_SKIP]) return;
    own[W_SKIP] = gnn_type_param(l, p, type, GNN_SHAPE(d, d_dst), 1 / sqrt(d_dst), "skips", ".weight");
    own[B_SKIP] = gnn_type_param(l, p, type, GNN_SHAPE(d), 1 / sqrt(d_dst), "skips", ".bias");
}

static void declare(gnn_relational_layer *l, gnn_params *p)
{
    for (int type = 0; type < GNN_MAX_TYPES; type++) {
        if (!l->receives[type]) continue;
        GNN_EACH_RELATION_INTO (r, l, type) declare_relation(l, p, r, type);
        if (l->config->frame.share_weights) declare_skip(l, p, type);
    }
}

/* W'a, as (heads, W's inputs). */
static gnn_var pulled_back(gnn_tape *t, const gnn_param *a, const gnn_param *w, int32_t heads)
{
    return gnn_tape_reshape(t, gnn_head_spread(t, gnn_tape_param(t, a), w, heads), heads);
}

static gnn_var attend(gnn_tape *t, const gnn_relational_layer *l, gnn_relational_step *step, int r, gnn_var self)
{
    const gnn_param *const *own = l->of_relation[r];
    const gnn_block *g = &step->graph->relations[r];
    gnn_dropout dropout = gnn_relation_dropout(step, r);
    gnn_var a_dst = pulled_back(t, own[A_DST], own[W_DST], l->heads);
    gnn_var dst_score = gnn_tape_apply(t, GNN_OP_linear, (gnn_op_args){0}, GNN_INPUTS(self, a_dst));
    gnn_var x = step->h[gnn_src_type(l, r)], *dense = step->kept[gnn_src_type(l, r)];
    if (sums_first(l)) {
        gnn_var sums = gnn_attend_rows(t, g, x, pulled_back(t, own[A_SRC], own[W_SRC], l->heads), dst_score, dropout);
        return gnn_head_merge(t, gnn_tape_grad_in_place(t, sums), own[W_SRC], l->heads);
    }
    if (!dense->id) *dense = gnn_load(t, x, false);
    gnn_var z = gnn_linear(t, *dense, own[W_SRC], (gnn_ending){0});
    return gnn_attend(t, g, z, gnn_head_dot(t, z, own[A_SRC], l->heads), dst_score, dropout);
}

static gnn_var forward(gnn_tape *t, const gnn_relational_layer *l, gnn_relational_step *step, int type, gnn_var self,
                       gnn_ending ending)
{
    gnn_tally sum = {.bias = gnn_tape_param(t, l->of_type[type][B_SKIP])};
    gnn_var w_self = gnn_tape_param(t, l->of_type[type][W_SKIP]);
    GNN_EACH_RELATION_INTO (r, l, type) {
        const gnn_param *const *own = l->of_relation[r];
        gnn_tally_add_rows(t, &sum, attend(t, l, step, r, self));
        gnn_tally_add_bias(t, &sum, own[BIAS]);
        if (own[W_RESIDUAL]) w_self = gnn_accumulate(t, w_self, gnn_tape_param(t, own[W_RESIDUAL]));
    }
    gnn_tally_add_product(t, &sum, self, w_self);
    return gnn_tally_finish(t, &sum, ending);
}

const gnn_model_kind gnn_rgat = {
    .name = "rgat",
    .activation = GNN_ELU,
    .has_attention = true,
    .frame = {.head = GNN_HEAD_MLP, .norm = GNN_BATCH_NORM, .share_weights = true},
    .relational = &(const gnn_relational_kind){.declare = declare, .forward = forward, .rereads_input = sums_first}};
