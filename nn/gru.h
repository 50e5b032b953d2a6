/* One column of a GRU cell, for both back ends. The backward pass works out the gates anew, so nothing is saved. */
#ifndef GNN_NN_GRU_H
#define GNN_NN_GRU_H

#include "nn/elementary.h"

/* A value for each gate: reset, update and candidate. */
typedef struct gnn_gates {
    float r, z, c;
} gnn_gates;

typedef struct gnn_gru_grads {
    gnn_gates from_input, from_state;
    float state;
} gnn_gru_grads;

GNN_INLINE gnn_gates gnn_gru_gates(gnn_gates from_input, gnn_gates from_state)
{
    float r = gnn_sigmoid(from_input.r + from_state.r);
    gnn_gates g = {r, gnn_sigmoid(from_input.z + from_state.z), gnn_tanh(from_input.c + r * from_state.c)};
    return g;
}

GNN_INLINE float gnn_gru_next(gnn_gates from_input, gnn_gates from_state, float state)
{
    gnn_gates g = gnn_gru_gates(from_input, from_state);
    return g.c + g.z * (state - g.c);
}

GNN_INLINE gnn_gru_grads gnn_gru_back(gnn_gates from_input, gnn_gates from_state, float state, float grad)
{
    gnn_gates g = gnn_gru_gates(from_input, from_state);
    float c = grad * (1 - g.z) * (1 - g.c * g.c);
    float r = c * from_state.c * g.r * (1 - g.r), z = grad * (state - g.c) * g.z * (1 - g.z);
    gnn_gru_grads grads = {{r, z, c}, {r, z, c * g.r}, grad * g.z};
    return grads;
}

#endif
