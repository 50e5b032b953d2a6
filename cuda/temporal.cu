/* The time encoding and the GRU cell: one pass over memory in each direction. */
#include "cuda/waves.cuh"
#include "nn/gru.h"

namespace
{

constexpr int time_frequency = 1; /* which input it is */

template <int N> struct Encode {
    Waves waves;
    float *out;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        Pack<N> p;
        EACH_OF (i, N) p.at[i] = waves.column(column + i)(waves.row(row));
        store(out + row * waves.width + column, p);
    }
};

struct EncodeGrads {
    Waves waves;
    const float *grad_out;

    __device__ Pack<2> operator()(int64_t row, int64_t column, Wave wave) const
    {
        return wave.grads(waves.row(row), grad_out[row * waves.width + column]);
    }
};

/* A pack from each of a row's three runs of d columns. */
template <int N> struct Gates {
    Pack<N> r, z, c;

    __device__ Gates(const float *from, int64_t d) : r(load<N>(from)), z(load<N>(from + d)), c(load<N>(from + 2 * d))
    {
    }

    __device__ gnn_gates at(int i) const
    {
        return {r.at[i], z.at[i], c.at[i]};
    }

    __device__ void set(int i, gnn_gates value)
    {
        r.at[i] = value.r, z.at[i] = value.z, c.at[i] = value.c;
    }

    __device__ void put(float *to, int64_t d, bool add) const
    {
        store(to, r, add);
        store(to + d, z, add);
        store(to + 2 * d, c, add);
    }
};

template <int N> struct Gru {
    const float *from_input, *from_state, *state;
    float *out;
    int64_t d;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        int64_t at = row * d + column, gates_at = 3 * row * d + column;
        Gates<N> x(from_input + gates_at, d), h(from_state + gates_at, d);
        Pack<N> s = load<N>(state + at);
        EACH_OF (i, N) s.at[i] = gnn_gru_next(x.at(i), h.at(i), s.at[i]);
        store(out + at, s);
    }
};

template <int N> struct GruGrads {
    const float *from_input, *from_state, *state, *grad_out;
    float *to[3]; /* any may be NULL */
    bool add[3];
    int64_t d;

    __device__ void operator()(int64_t row, int64_t column) const
    {
        int64_t at = row * d + column, gates_at = 3 * row * d + column;
        Gates<N> x(from_input + gates_at, d), h(from_state + gates_at, d);
        Pack<N> s = load<N>(state + at), grad = load<N>(grad_out + at);
        EACH_OF (i, N) {
            gnn_gru_grads g = gnn_gru_back(x.at(i), h.at(i), s.at[i], grad.at[i]);
            x.set(i, g.from_input);
            h.set(i, g.from_state);
            s.at[i] = g.state;
        }
        if (to[0]) x.put(to[0] + gates_at, d, add[0]);
        if (to[1]) h.put(to[1] + gates_at, d, add[1]);
        if (to[2]) store(to[2] + at, s, add[2]);
    }
};

} // namespace

void encode_time_forward(Gpu &gpu, const gnn_call &c)
{
    with_pack_size(c.out.width, {c.out.data}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        sweep<N>(gpu, c.out.n_rows, c.out.width, Encode<N>{Waves(c.in[0].data, &c.in[time_frequency]), c.out.data});
    });
}

void encode_time_backward(Gpu &gpu, const gnn_call &c)
{
    Waves waves(c.in[0].data, &c.in[time_frequency]);
    sum_wave_grads(gpu, c, time_frequency, waves, EncodeGrads{waves, c.grad_out});
}

void gru_forward(Gpu &gpu, const gnn_call &c)
{
    const float *x = c.in[0].data, *h = c.in[1].data, *state = c.in[2].data;
    with_pack_size(c.out.width, {x, h, state, c.out.data}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        sweep<N>(gpu, c.out.n_rows, c.out.width, Gru<N>{x, h, state, c.out.data, c.out.width});
    });
}

void gru_backward(Gpu &gpu, const gnn_call &c)
{
    const float *x = c.in[0].data, *h = c.in[1].data, *state = c.in[2].data;
    float *const *to = c.grad_in;
    with_pack_size(c.out.width, {x, h, state, c.grad_out, to[0], to[1], to[2]}, [&](auto size) {
        constexpr int N = decltype(size)::value;
        GruGrads<N> visit = {x,          h, state, c.grad_out, {to[0], to[1], to[2]}, {c.add[0], c.add[1], c.add[2]},
                             c.out.width};
        sweep<N>(gpu, c.out.n_rows, c.out.width, visit);
    });
}
