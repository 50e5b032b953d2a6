/* The heterogeneous graph transformer (Hu et al., 2020), as PyG's HGTConv. Each type has maps K, Q and V, and each
 * relation and head has matrices A and M and a prior p. One softmax of p (k[u] A) . q[v] / sqrt(d) spans all of v's
 * edges, and m[v] = sum(alpha v[u] M). Then h'[v] = Linear(GELU(m[v])), which a gate mixes with h[v] if they are as
 * wide.
 *
 * A goes to the query's side and M outside the sum, so both run once for each dst. */
#include "train/models/relational.h"
#include "train/models/tally.h"

enum { K, V = 2, Q = 4, OUT = 6, GATE = 8 }; /* each map's weight is followed by its bias */
enum { A, M, PRIOR };

static void declare_map(gnn_relational_layer *l, gnn_params *p, int type, int slot, int32_t n_inputs, const char *name)
{
    double bound = 1 / sqrt(n_inputs);
    l->of_type[type][slot] = gnn_type_param(l, p, type, GNN_SHAPE(l->n_outputs, n_inputs), bound, name, ".weight");
    l->of_type[type][slot + 1] = gnn_type_param(l, p, type, GNN_SHAPE(l->n_outputs), bound, name, ".bias");
}

static const gnn_param *starting_at_one(gnn_param *param)
{
    param->center = 1;
    return param;
}

static void declare(gnn_relational_layer *l, gnn_params *p)
{
    int32_t width = l->n_outputs, d = width / l->heads;
    for (int type = 0; type < GNN_MAX_TYPES; type++) {
        if (l->sends[type]) {
            declare_map(l, p, type, K, l->n_inputs[type], "k_lin.lins");
            declare_map(l, p, type, V, l->n_inputs[type], "v_lin.lins");
        }
        if (!l->receives[type]) continue;
        declare_map(l, p, type, Q, l->n_inputs[type], "q_lin.lins");
        declare_map(l, p, type, OUT, width, "out_lin.lins");
        if (l->n_inputs[type] == width)
            l->of_type[type][GATE] = starting_at_one(gnn_type_param(l, p, type, GNN_SHAPE(1), 0, "skip", ""));
        GNN_EACH_RELATION_INTO (r, l, type) {
            const gnn_param **own = l->of_relation[r];
            own[A] = gnn_relation_param(l, p, r, GNN_SHAPE(width, d), 1 / sqrt(d), "k_rel");
            own[M] = gnn_relation_param(l, p, r, GNN_SHAPE(width, d), 1 / sqrt(d), "v_rel");
            own[PRIOR] = starting_at_one(gnn_relation_param(l, p, r, GNN_SHAPE(1, l->heads), 0, "p_rel"));
        }
    }
}

static gnn_var map(gnn_tape *t, const gnn_relational_layer *l, int type, int slot, gnn_var x, gnn_ending ending)
{
    ending.bias = l->of_type[type][slot + 1];
    return gnn_linear(t, x, l->of_type[type][slot], ending);
}

/* A type's keys, then its values. */
static const gnn_var *offered(gnn_tape *t, const gnn_relational_layer *l, gnn_relational_step *step, int type)
{
    gnn_var *kept = step->kept[type];
    if (kept[0].id) return kept;
    gnn_var x = gnn_load(t, step->h[type], false);
    kept[0] = map(t, l, type, K, x, (gnn_ending){0});
    kept[1] = map(t, l, type, V, x, (gnn_ending){0});
    return kept;
}

/* p A q, for each head. */
static gnn_var query_for(gnn_tape *t, const gnn_relational_layer *l, int r, gnn_var q)
{
    gnn_op_args args = {.heads = l->heads};
    gnn_var a = gnn_tape_reshape(t, gnn_tape_param(t, l->of_relation[r][A]), l->heads);
    a = gnn_tape_apply(t, GNN_OP_head_spread, args, GNN_INPUTS(gnn_tape_param(t, l->of_relation[r][PRIOR]), a));
    return gnn_tape_apply(t, GNN_OP_head_merge, args, GNN_INPUTS(q, gnn_tape_reshape(t, a, l->n_outputs)));
}

static gnn_var forward(gnn_tape *t, const gnn_relational_layer *l, gnn_relational_step *step, int type, gnn_var self,
                       gnn_ending ending)
{
    const gnn_block *blocks = step->graph->relations;
    gnn_var q = map(t, l, type, Q, self, (gnn_ending){0}), scores[2 * GNN_MAX_RELATIONS], total = {0}, messages = {0};
    GNN_EACH_RELATION_INTO (r, l, type) {
        gnn_var keys = offered(t, l, step, gnn_src_type(l, r))[0];
        scores[r] = gnn_edge_dot(t, &blocks[r], keys, query_for(t, l, r, q), l->heads);
        total = gnn_edge_total(t, &blocks[r], scores[r], total);
    }
    GNN_EACH_RELATION_INTO (r, l, type) {
        gnn_var values = offered(t, l, step, gnn_src_type(l, r))[1];
        gnn_var sums = gnn_edge_sum(t, &blocks[r], values, scores[r], total, gnn_relation_dropout(step, r));
        messages = gnn_accumulate(t, messages, gnn_head_spread(t, sums, l->of_relation[r][M], l->heads));
    }
    const gnn_param *gate = l->of_type[type][GATE];
    gnn_var out = map(t, l, type, OUT, gnn_gelu(t, messages), gate ? (gnn_ending){0} : ending);
    if (!gate) return out;
    out = gnn_gate(t, out, self, gate);
    return ending.activation ? gnn_activate(t, out, ending) : out;
}

/* Without a norm, the signal fades through so many maps, and learning is slow to start. */
const gnn_model_kind gnn_hgt = {.name = "hgt",
                                .activation = GNN_RELU,
                                .has_attention = true,
                                .frame = {.head = GNN_HEAD_LINEAR, .norm = GNN_LAYER_NORM, .input_layer = true},
                                .relational = &(const gnn_relational_kind){.declare = declare, .forward = forward}};
