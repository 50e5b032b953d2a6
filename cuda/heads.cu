/* head_spread and head_merge. Each is the other's gradient, so both come down to three products for each head, among a
 * narrow matrix (n, d), a wide one (n, heads * D) and the weights (d, D). cuBLAS reads a head's columns in place. */
#include "cuda/product.cuh"

namespace
{

struct Heads {
    Gpu &gpu;
    const gnn_tensor &weights;
    int32_t n_rows, n_heads, narrow, wide; /* the last two are one head's widths */

    Heads(Gpu &on, const gnn_call &c)
        : gpu(on), weights(c.in[1]), n_rows(c.out.n_rows), n_heads(c.args.heads), narrow(weights.n_rows / n_heads),
          wide(weights.width)
    {
    }

    void widen(const gnn_tensor &from, float *to, bool add) const
    {
        for (int64_t h = 0; h < n_heads && n_rows && to; h++)
            multiply_into(gpu, n_rows, wide, narrow, plain(from, h * narrow), plain(weights, h * narrow * wide),
                          to + h * wide, n_heads * wide, add);
    }

    void condense(const gnn_tensor &from, float *to, bool add) const
    {
        for (int64_t h = 0; h < n_heads && n_rows && to; h++)
            multiply_into(gpu, n_rows, narrow, wide, plain(from, h * wide), transposed(weights, h * narrow * wide),
                          to + h * narrow, n_heads * narrow, add);
    }

    void weight_grads(const gnn_tensor &narrow_side, const gnn_tensor &wide_side, float *to, bool add) const
    {
        if (!to) return;
        if (!n_rows && !add) gpu.clear(to, int64_t(weights.n_rows) * wide);
        for (int64_t h = 0; h < n_heads && n_rows; h++)
            multiply_into(gpu, narrow, wide, n_rows, transposed(narrow_side, h * narrow), plain(wide_side, h * wide),
                          to + h * narrow * wide, wide, add);
    }
};

} // namespace

void head_spread_forward(Gpu &gpu, const gnn_call &c)
{
    Heads(gpu, c).widen(c.in[0], c.out.data, false);
}

void head_spread_backward(Gpu &gpu, const gnn_call &c)
{
    Heads heads(gpu, c);
    heads.condense(output_gradient(c), c.grad_in[0], c.add[0]);
    heads.weight_grads(c.in[0], output_gradient(c), c.grad_in[1], c.add[1]);
}

void head_merge_forward(Gpu &gpu, const gnn_call &c)
{
    Heads(gpu, c).condense(c.in[0], c.out.data, false);
}

void head_merge_backward(Gpu &gpu, const gnn_call &c)
{
    Heads heads(gpu, c);
    heads.weight_grads(output_gradient(c), c.in[0], c.grad_in[1], c.add[1]);
    heads.widen(output_gradient(c), c.grad_in[0], c.add[0]);
}
