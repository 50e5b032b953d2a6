/* Relational GraphSAGE: a GraphSAGE layer for each relation r, summed over those that end at v's type.
 * h'[v] = sum(W_self[r] h[v] + W_nbr[r] mean(h[u] : u -> v in r) + b[r]). The W_self are added up before they are used.
 */
#include "train/models/relational.h"
#include "train/models/tally.h"

enum { W_NBR, BIAS, W_SELF };

static void declare(gnn_relational_layer *l, gnn_params *p)
{
    for (int type = 0; type < GNN_MAX_TYPES; type++) {
        if (!l->receives[type]) continue;
        GNN_EACH_RELATION_INTO (r, l, type) {
            int32_t d = l->n_outputs, d_src = l->n_inputs[gnn_src_type(l, r)], d_dst = l->n_inputs[type];
            const gnn_param **own = l->of_relation[r];
            own[W_NBR] = gnn_relation_param(l, p, r, GNN_SHAPE(d, d_src), 1 / sqrt(d_src), "lin_l.weight");
            own[BIAS] = gnn_relation_param(l, p, r, GNN_SHAPE(d), 1 / sqrt(d_src), "lin_l.bias");
            own[W_SELF] = gnn_relation_param(l, p, r, GNN_SHAPE(d, d_dst), 1 / sqrt(d_dst), "lin_r.weight");
        }
    }
}

static gnn_var forward(gnn_tape *t, const gnn_relational_layer *l, gnn_relational_step *step, int type, gnn_var self,
                       gnn_ending ending)
{
    gnn_tally sum = {0};
    gnn_var w_self = {0};
    GNN_EACH_RELATION_INTO (r, l, type) {
        const gnn_param *const *own = l->of_relation[r];
        gnn_var nbrs = gnn_neighbor_mean(t, &step->graph->relations[r], step->h[gnn_src_type(l, r)]);
        gnn_tally_add_product(t, &sum, nbrs, gnn_tape_param(t, own[W_NBR]));
        gnn_tally_add_bias(t, &sum, own[BIAS]);
        w_self = gnn_accumulate(t, w_self, gnn_tape_param(t, own[W_SELF]));
    }
    gnn_tally_add_product(t, &sum, self, w_self);
    return gnn_tally_finish(t, &sum, ending);
}

const gnn_model_kind gnn_rsage = {.name = "rsage",
                                  .activation = GNN_RELU,
                                  .relational = &(const gnn_relational_kind){.declare = declare, .forward = forward}};
