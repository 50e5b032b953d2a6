/* The time encoding, cos(frequency age + phase), and the sums that are its parameters' gradients. */
#ifndef GNN_CUDA_WAVES_CUH
#define GNN_CUDA_WAVES_CUH

#include "cuda/sweep.cuh"

/* One column of the encoding. */
struct Wave {
    double frequency, phase; /* in turns */

    __device__ float operator()(float age) const
    {
        return gnn_cos(gnn_angle_at(frequency, phase, age));
    }

    /* What one value's gradient adds to the frequency's and to the phase's. */
    __device__ Pack<2> grads(float age, float grad) const
    {
        float slope = -grad * gnn_sin(gnn_angle_at(frequency, phase, age));
        return {{age * slope, slope}};
    }
};

/* A matrix with a row for each age, which is computed where it is needed. */
struct Waves {
    const float *ages, *frequency, *phase;
    int32_t width;

    /* `parameters` are the frequency and then the phase, among a call's inputs. */
    Waves(const float *all_ages, const gnn_tensor *parameters)
        : ages(all_ages), frequency(parameters[0].data), phase(parameters[1].data), width(parameters[0].width)
    {
    }

    __device__ float row(int64_t i) const
    {
        return ages[i];
    }

    __device__ Wave column(int64_t j) const
    {
        return {gnn_turns(frequency[j]), gnn_turns(phase[j])};
    }
};

struct WaveGrads {
    float *frequency, *phase; /* either may be NULL */
    bool add_frequency, add_phase;
};

/* The two gradients are summed as alternate columns, so that they share each sine. */
template <class Visitor>
static __global__ void sum_waves(int64_t n_rows, Waves waves, Visitor visit, Sums sums, WaveGrads out)
{
    int64_t column = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    Pack<2> sum = {};
    if (column < waves.width) {
        Wave wave = waves.column(column);
        each_row_of_part(n_rows, [&](int64_t row) { add_scaled(sum, 1, visit(row, column, wave)); });
    }
    if (!sums.complete(2 * column, sum)) return;
    if (out.frequency) store(out.frequency + column, Pack<1>{{sum.at[0]}}, out.add_frequency);
    if (out.phase) store(out.phase + column, Pack<1>{{sum.at[1]}}, out.add_phase);
}

/* Sums visit(row, column, wave) over the output's rows, into the gradients of input `frequency` and of the next. */
template <class Visitor> void sum_wave_grads(Gpu &gpu, const gnn_call &c, int frequency, Waves waves, Visitor visit)
{
    WaveGrads out = {c.grad_in[frequency], c.grad_in[frequency + 1], c.add[frequency], c.add[frequency + 1]};
    if (!out.frequency && !out.phase) return;
    Sums sums(gpu, nullptr, 2 * waves.width, false);
    dim3 block = teams_for(waves.width, warp_threads / 2);
    dim3 grid = sums.grid(gnn_ceil_div(waves.width, block.x), gnn_ceil_div(c.out.n_rows, block.y));
    LAUNCH_ON(gpu, sum_waves<Visitor>, grid, block, c.out.n_rows, waves, visit, sums, out);
}

#endif
