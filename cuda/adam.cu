/* The optimizer: one launch for all parameters, and two more to clip their gradients. */
#include "cuda/sweep.cuh"

namespace
{

struct Squares {
    gnn_tensor x;

    __device__ float operator()(int64_t row) const
    {
        float sum = 0;
        EACH_PACK (k, 1, x.width) sum += x.data[row * x.width + k] * x.data[row * x.width + k];
        return sum;
    }
};

struct Shrink {
    const float *in, *squares;
    float *out; /* may be `in` */
    int64_t width;
    float max_norm;

    __device__ void operator()(int64_t row, int64_t k) const
    {
        out[row * width + k] = in[row * width + k] * fminf(1, max_norm / (sqrtf(*squares) + GNN_CLIP_EPSILON));
    }
};

} // namespace

void clip_norm_forward(Gpu &gpu, const gnn_call &c)
{
    sum_all(gpu, c.in[0], Squares{c.in[0]}, c.saved.data);
    sweep<1>(gpu, c.out.n_rows, c.out.width, Shrink{c.in[0].data, c.saved.data, c.out.data, c.out.width, c.args.scale});
}

static __global__ void update_weights(int64_t n, gnn_adam_step step)
{
    if (team_row() < n) gnn_adam_update(&step, team_row());
}

void adam_step(Gpu &gpu, const gnn_adam_step &step)
{
    dim3 block = teams_for(1, 1);
    LAUNCH_TEAMS(gpu, update_weights, step.n, block, step);
}
