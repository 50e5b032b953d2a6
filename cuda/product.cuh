/* Matrix products, by cuBLAS in the device's precision. */
#ifndef GNN_CUDA_PRODUCT_CUH
#define GNN_CUDA_PRODUCT_CUH

#include "cuda/gpu.cuh"

/* A row-major matrix as one side of a product. */
struct Factor {
    const float *data;
    int32_t stride; /* floats between rows, as stored */
    cublasOperation_t op;
};

inline Factor plain(const gnn_tensor &t, int64_t first = 0)
{
    return {t.data + first, t.width, CUBLAS_OP_N};
}

inline Factor transposed(const gnn_tensor &t, int64_t first = 0)
{
    return {t.data + first, t.width, CUBLAS_OP_T};
}

inline gnn_tensor output_gradient(const gnn_call &c)
{
    gnn_tensor grad = c.out;
    grad.data = c.grad_out;
    return grad;
}

inline cublasComputeType_t compute_type(gnn_precision precision)
{
    if (precision == GNN_PRECISION_TF32) return CUBLAS_COMPUTE_32F_FAST_TF32;
    return precision == GNN_PRECISION_BF16 ? CUBLAS_COMPUTE_32F_FAST_16BF : CUBLAS_COMPUTE_32F;
}

/* Row-major out (m, n) (+)= a (m, k) b (k, n), where no size is 0. cuBLAS is column-major and so sees each matrix
 * transposed: it is asked for out' = b' a'. */
inline void multiply_into(Gpu &gpu, int32_t m, int32_t n, int32_t k, Factor a, Factor b, float *out, int32_t out_stride,
                          bool add)
{
    const float one = 1, keep = add;
    gpu.launched(cublasGemmEx(gpu.card.blas, b.op, a.op, n, m, k, &one, b.data, CUDA_R_32F, b.stride, a.data,
                              CUDA_R_32F, a.stride, &keep, out, CUDA_R_32F, out_stride,
                              compute_type(gpu.card.precision), CUBLAS_GEMM_DEFAULT));
}

/* The same for a dense `out` and any sizes. */
inline void multiply(Gpu &gpu, int32_t m, int32_t n, int32_t k, Factor a, Factor b, float *out, bool add)
{
    if (m && n && k) multiply_into(gpu, m, n, k, a, b, out, n, add);
    else if (!add) gpu.clear(out, int64_t(m) * n);
}

#endif
