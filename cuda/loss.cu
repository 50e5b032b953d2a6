/* Losses. Cross-entropy saves what each row's softmax is made from. */
#include "cuda/sweep.cuh"
#include "nn/loss.h"

namespace
{

struct Normalizer {
    float highest, total; /* the sum of exp(logit - highest) */
};

struct Logits {
    const float *values, *class_weights;
    const int32_t *labels;
    Normalizer *normalizers;
    int32_t width;
    float scale;

    explicit Logits(const gnn_call &c)
        : values(c.in[0].data), class_weights(c.args.class_weights), labels(c.args.labels),
          normalizers(reinterpret_cast<Normalizer *>(c.saved.data)), width(c.in[0].width), scale(c.args.scale)
    {
    }

    __device__ float at(int64_t row, int64_t k) const
    {
        return values[row * width + k];
    }

    /* The row's loss for its team's first thread, and 0 for the others. */
    __device__ float operator()(int64_t row) const
    {
        float highest = -INFINITY, total = 0;
        EACH_PACK (k, 1, width) highest = fmaxf(highest, at(row, k));
        highest = team_reduce(highest, Larger());
        EACH_PACK (k, 1, width) total += expf(at(row, k) - highest);
        total = team_sum(total);
        if (threadIdx.x) return 0;
        normalizers[row] = {highest, total};
        return scale * gnn_class_weight(class_weights, labels[row]) * (logf(total) + (highest - at(row, labels[row])));
    }

    __device__ float slope(int64_t row, int64_t k) const
    {
        Normalizer n = normalizers[row];
        float excess = expf(at(row, k) - n.highest) / n.total - float(k == labels[row]);
        return gnn_class_weight(class_weights, labels[row]) * excess;
    }
};

/* Outputs with a target each. */
struct Estimates {
    const float *values, *targets, *class_weights;
    gnn_op op;
    int32_t width;
    float scale;

    explicit Estimates(const gnn_call &c)
        : values(c.in[0].data), targets(c.args.targets), class_weights(c.args.class_weights), op(c.op),
          width(c.in[0].width), scale(c.args.scale)
    {
    }

    __device__ float operator()(int64_t row) const
    {
        float loss = 0;
        EACH_PACK (k, 1, width)
            loss += gnn_target_loss(op, values[row * width + k], targets[row * width + k],
                                    gnn_class_weight(class_weights, k));
        return scale * loss;
    }

    __device__ float slope(int64_t row, int64_t k) const
    {
        return gnn_target_slope(op, values[row * width + k], targets[row * width + k],
                                gnn_class_weight(class_weights, k));
    }
};

template <class Loss> struct Grads {
    Loss loss;
    const float *grad_loss;
    float *grads;
    bool add;

    __device__ void operator()(int64_t row, int64_t k) const
    {
        store(grads + row * loss.width + k, Pack<1>{{*grad_loss * loss.scale * loss.slope(row, k)}}, add);
    }
};

template <class Loss> void backward(Gpu &gpu, const gnn_call &c)
{
    sweep<1>(gpu, c.in[0].n_rows, c.in[0].width, Grads<Loss>{Loss(c), c.grad_out, c.grad_in[0], c.add[0]});
}

} // namespace

void cross_entropy_forward(Gpu &gpu, const gnn_call &c)
{
    sum_all(gpu, c.in[0], Logits(c), c.out.data);
}

void cross_entropy_backward(Gpu &gpu, const gnn_call &c)
{
    backward<Logits>(gpu, c);
}

void binary_cross_entropy_forward(Gpu &gpu, const gnn_call &c)
{
    sum_all(gpu, c.in[0], Estimates(c), c.out.data);
}

void binary_cross_entropy_backward(Gpu &gpu, const gnn_call &c)
{
    backward<Estimates>(gpu, c);
}

void squared_error_forward(Gpu &gpu, const gnn_call &c)
{
    sum_all(gpu, c.in[0], Estimates(c), c.out.data);
}

void squared_error_backward(Gpu &gpu, const gnn_call &c)
{
    backward<Estimates>(gpu, c);
}
