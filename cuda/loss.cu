/* Cross-entropy. `saved` keeps what each row's softmax is made from. */
#include "cuda/sweep.cuh"

namespace
{

struct Normalizer {
    float highest, total; /* the sum of exp(logit - highest) */
};

struct Logits {
    const float *values;
    const int32_t *labels;
    Normalizer *normalizers;
    int32_t n_classes;
    float scale;

    explicit Logits(const gnn_call &c)
        : values(c.in[0].data), labels(c.args.labels), normalizers(reinterpret_cast<Normalizer *>(c.saved.data)),
          n_classes(c.in[0].width), scale(c.args.scale)
    {
    }

    __device__ float at(int64_t row, int64_t k) const
    {
        return values[row * n_classes + k];
    }
};

/* The row's loss for its team's first thread, and 0 for the others. */
__device__ float row_loss(const Logits &x, int64_t row)
{
    float highest = -INFINITY, total = 0;
    EACH_PACK (k, 1, x.n_classes) highest = fmaxf(highest, x.at(row, k));
    highest = team_reduce(highest, Larger());
    EACH_PACK (k, 1, x.n_classes) total += expf(x.at(row, k) - highest);
    total = team_sum(total);
    if (threadIdx.x) return 0;
    x.normalizers[row] = {highest, total};
    return x.scale * (logf(total) + (highest - x.at(row, x.labels[row])));
}

__global__ void sum_losses(int64_t n_rows, Logits x, Sums sums)
{
    Pack<1> sum = {};
    each_row_of_part(n_rows, [&](int64_t row) { sum.at[0] += row_loss(x, row); });
    sums.finish(threadIdx.x, sum);
}

struct LogitGrads {
    Logits x;
    const float *grad_loss;
    float *grads;
    bool add;

    __device__ void operator()(int64_t row, int64_t k) const
    {
        Normalizer n = x.normalizers[row];
        float excess = expf(x.at(row, k) - n.highest) / n.total - float(k == x.labels[row]);
        store(grads + row * x.n_classes + k, Pack<1>{{*grad_loss * x.scale * excess}}, add);
    }
};

} // namespace

void cross_entropy_forward(Gpu &gpu, const gnn_call &c)
{
    dim3 block = teams_for(c.in[0].width, warp_threads);
    Sums sums(gpu, c.out.data, 1, false);
    dim3 grid = sums.grid(1, gnn_ceil_div(c.in[0].n_rows, block.y));
    LAUNCH_ON(gpu, sum_losses, grid, block, c.in[0].n_rows, Logits(c), sums);
}

void cross_entropy_backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.in[0].n_rows, c.in[0].width, LogitGrads{Logits(c), c.grad_out, c.grad_in[0], c.add[0]});
}
