/* The GRU cell's inner loops, for one instruction set. */
#include "nn/cpu/lanes.h"
#include "nn/gru.h"

typedef union lanes {
    floats all;
    float at[LANES];
} lanes;

typedef struct gate_lanes {
    lanes r, z, c;
} gate_lanes;

/* `from` is in the first of a row's three runs of d columns, and n columns before its end. */
SPECIALISED void load_gates(gate_lanes *g, const float *from, int64_t d, int64_t n)
{
    g->r.all = load_lanes(from, n), g->z.all = load_lanes(from + d, n), g->c.all = load_lanes(from + 2 * d, n);
}

SPECIALISED void store_gates(float *to, const gate_lanes *g, int64_t d, int64_t n, bool add)
{
    store_lanes(to, g->r.all, n, add);
    store_lanes(to + d, g->z.all, n, add);
    store_lanes(to + 2 * d, g->c.all, n, add);
}

SPECIALISED gnn_gates lane_of(const gate_lanes *g, int j)
{
    return (gnn_gates){g->r.at[j], g->z.at[j], g->c.at[j]};
}

SPECIALISED void set_lane(gate_lanes *g, int j, gnn_gates value)
{
    g->r.at[j] = value.r, g->z.at[j] = value.z, g->c.at[j] = value.c;
}

void GNN_FOR_ISA(gnn_gru_rows)(const gnn_call *c, int64_t first, int64_t end)
{
    int64_t d = c->out.width;
    for (int64_t i = first; i < end; i++)
        for (int64_t at = 0; at < d; at += LANES) {
            gate_lanes x, h;
            load_gates(&x, c->in[0].data + 3 * i * d + at, d, d - at);
            load_gates(&h, c->in[1].data + 3 * i * d + at, d, d - at);
            lanes state = {load_lanes(c->in[2].data + i * d + at, d - at)};
            EACH_LANE (j) state.at[j] = gnn_gru_next(lane_of(&x, j), lane_of(&h, j), state.at[j]);
            store_lanes(c->out.data + i * d + at, state.all, d - at, false);
        }
}

void GNN_FOR_ISA(gnn_gru_grad_rows)(const gnn_call *c, int64_t first, int64_t end)
{
    int64_t d = c->out.width;
    for (int64_t i = first; i < end; i++)
        for (int64_t at = 0; at < d; at += LANES) {
            gate_lanes x, h;
            load_gates(&x, c->in[0].data + 3 * i * d + at, d, d - at);
            load_gates(&h, c->in[1].data + 3 * i * d + at, d, d - at);
            lanes state = {load_lanes(c->in[2].data + i * d + at, d - at)};
            lanes grad = {load_lanes(c->grad_out + i * d + at, d - at)};
            EACH_LANE (j) {
                gnn_gru_grads g = gnn_gru_back(lane_of(&x, j), lane_of(&h, j), state.at[j], grad.at[j]);
                set_lane(&x, j, g.from_input);
                set_lane(&h, j, g.from_state);
                state.at[j] = g.state;
            }
            if (c->grad_in[0]) store_gates(c->grad_in[0] + 3 * i * d + at, &x, d, d - at, c->add[0]);
            if (c->grad_in[1]) store_gates(c->grad_in[1] + 3 * i * d + at, &h, d, d - at, c->add[1]);
            if (c->grad_in[2]) store_lanes(c->grad_in[2] + i * d + at, state.all, d - at, c->add[2]);
        }
}
