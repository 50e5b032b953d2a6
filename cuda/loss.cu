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

__global__ void find_normalizers(int64_t n_rows, Logits x)
{
    int64_t row = team_row();
    if (row >= n_rows) return;
    float highest = -INFINITY, total = 0;
    EACH_PACK (k, 1, x.n_classes) highest = fmaxf(highest, x.at(row, k));
    highest = team_reduce(highest, Larger());
    EACH_PACK (k, 1, x.n_classes) total += expf(x.at(row, k) - highest);
    total = team_sum(total);
    if (threadIdx.x == 0) x.normalizers[row] = {highest, total};
}

struct RowLoss {
    Logits x;

    __device__ Pack<1> operator()(int64_t row, int64_t /* column */) const
    {
        Normalizer n = x.normalizers[row];
        return {{x.scale * (logf(n.total) + (n.highest - x.at(row, x.labels[row])))}};
    }
};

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
    LAUNCH_TEAMS(gpu, find_normalizers, c.in[0].n_rows, block, Logits(c));
    sweep_and_sum<1>(gpu, c.in[0].n_rows, 1, RowLoss{Logits(c)}, c.out.data, false);
}

void cross_entropy_backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.in[0].n_rows, c.in[0].width, LogitGrads{Logits(c), c.grad_out, c.grad_in[0], c.add[0]});
}
