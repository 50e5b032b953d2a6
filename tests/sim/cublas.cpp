/* cuBLAS: the checks that it makes, those that it leaves to the caller, and a product that runs as stream work. */
#include <cublas_v2.h>
#include <math.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <string.h>

#include <vector>

#include "tests/sim/checker.h"
#include "tests/sim/machine.h"
#include "tests/sim/memory.h"
#include "tests/sim/streams.h"

using namespace sim;

struct cublasContext {
    int device;
    cudaStream_t stream;
};

namespace
{

/* Column-major, as stored. */
struct Matrix {
    const float *values;
    int n_rows, n_columns, leading;
};

Matrix operand(const void *data, cublasOperation_t op, int n_rows, int n_columns, int leading)
{
    const float *values = static_cast<const float *>(data);
    return op == CUBLAS_OP_N ? Matrix{values, n_rows, n_columns, leading} : Matrix{values, n_columns, n_rows, leading};
}

void check_extent(const Matrix &m)
{
    if (m.leading < m.n_rows) finding("cublasGemmEx: leading dimension %d for %d rows", m.leading, m.n_rows);
    if (uintptr_t(m.values) % sizeof(float)) finding("cublasGemmEx: misaligned matrix");
    size_t n_floats = size_t(m.n_columns - 1) * m.leading + m.n_rows;
    usable_range("cublasGemmEx", current_device(), m.values, n_floats * sizeof(float));
}

void check_columns(const Matrix &m, Use use)
{
    for (size_t j = 0; j < size_t(m.n_columns); j++)
        check_access(m.values + j * m.leading, m.n_rows * sizeof(float), use);
}

/* How many of a float's 23 fraction bits the factors keep. */
int fraction_bits(cublasComputeType_t type)
{
    if (type == CUBLAS_COMPUTE_32F_FAST_TF32) return 10;
    if (type == CUBLAS_COMPUTE_32F_FAST_16BF) return 7;
    if (type != CUBLAS_COMPUTE_32F) finding("cublasGemmEx: compute type %d is not modelled", int(type));
    return 23;
}

/* To the nearest, and ties to even. */
float rounded(float x, int kept_bits)
{
    if (kept_bits == 23 || isnan(x)) return x;
    uint32_t bits, unit = 1u << (23 - kept_bits);
    memcpy(&bits, &x, sizeof x);
    bits = (bits + unit / 2 - !(bits & unit)) & -unit;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The copy's leading dimension is its number of rows. */
std::vector<float> rounded_copy(const Matrix &m, int kept_bits)
{
    std::vector<float> copy(size_t(m.n_rows) * m.n_columns);
    for (size_t j = 0; j < size_t(m.n_columns); j++)
        for (int i = 0; i < m.n_rows; i++) copy[j * m.n_rows + i] = rounded(m.values[j * m.leading + i], kept_bits);
    return copy;
}

char letter(cublasOperation_t op)
{
    return op == CUBLAS_OP_N ? 'N' : 'T';
}

/* c (m, n) = scale op(a) op(b) + keep c, with a and b packed. */
struct Product {
    int m, n, k;
    cublasOperation_t a_op, b_op;
    std::vector<float> a, b;
    float scale, keep, *c;
    int c_leading;
};

/* oneDNN's first call compiles its kernels, which takes longer than all the products of most tests. */
constexpr double most_looped_terms = 1 << 18;

/* It reads only our own copies, which need no sanitizer. */
__attribute__((no_sanitize("address", "undefined"))) float dot(const float *a, size_t a_step, const float *b,
                                                               size_t b_step, size_t n)
{
    float sum = 0;
    for (size_t i = 0; i < n; i++) sum += a[i * a_step] * b[i * b_step];
    return sum;
}

void multiply_in_loops(const Product &p)
{
    size_t m = p.m, n = p.n, k = p.k;
    size_t a_row = p.a_op == CUBLAS_OP_N ? 1 : k, a_term = p.a_op == CUBLAS_OP_N ? m : 1;
    size_t b_column = p.b_op == CUBLAS_OP_N ? k : 1, b_term = p.b_op == CUBLAS_OP_N ? 1 : n;
    for (size_t j = 0; j < n; j++)
        for (size_t i = 0; i < m; i++) {
            float sum = dot(&p.a[i * a_row], a_term, &p.b[j * b_column], b_term, k), &out = p.c[j * p.c_leading + i];
            out = p.scale * sum + (p.keep != 0 ? p.keep * out : 0);
        }
}

void multiply_with_dnnl(const Product &p)
{
    int n_threads = omp_get_max_threads();
    omp_set_num_threads(1); /* Its other threads would spin between the small products. */
    /* oneDNN is row-major, so it sees the transposes and computes C' = B' A'. */
    if (dnnl_sgemm(letter(p.b_op), letter(p.a_op), p.n, p.m, p.k, p.scale, p.b.data(),
                   p.b_op == CUBLAS_OP_N ? p.k : p.n, p.a.data(), p.a_op == CUBLAS_OP_N ? p.m : p.k, p.keep, p.c,
                   p.c_leading) != dnnl_success)
        finding("cublasGemmEx: oneDNN refused it");
    omp_set_num_threads(n_threads);
}

cublasContext &own(cublasHandle_t handle)
{
    if (!handle) finding("cuBLAS: a null handle");
    if (handle->device != current_device())
        finding("cuBLAS: wrong device: a handle of device %d is used on device %d", handle->device, current_device());
    return *handle;
}

} // namespace

extern "C" cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    ApiCall call;
    *handle = new cublasContext{current_device(), nullptr};
    acquired(Resource::cublas_handle);
    return CUBLAS_STATUS_SUCCESS;
}

extern "C" cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    ApiCall call;
    finish_device(own(handle).device);
    delete handle;
    released(Resource::cublas_handle);
    return CUBLAS_STATUS_SUCCESS;
}

extern "C" cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId)
{
    ApiCall call;
    own(handle).stream = streamId;
    return CUBLAS_STATUS_SUCCESS;
}

extern "C" cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes)
{
    ApiCall call;
    usable_range("cublasSetWorkspace", own(handle).device, workspace, workspaceSizeInBytes);
    if (uintptr_t(workspace) % 256) finding("cublasSetWorkspace: misaligned workspace");
    if (!handle->stream) finding("cublasSetWorkspace: a later cublasSetStream would undo it");
    return CUBLAS_STATUS_SUCCESS;
}

extern "C" const char *cublasGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "an error that the simulator never returns";
}

extern "C" cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                                       int n, int k, const void *alpha, const void *A, cudaDataType Atype, int lda,
                                       const void *B, cudaDataType Btype, int ldb, const void *beta, void *C,
                                       cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                                       cublasGemmAlgo_t algo)
{
    ApiCall call;
    if (Atype != CUDA_R_32F || Btype != CUDA_R_32F || Ctype != CUDA_R_32F || algo != CUBLAS_GEMM_DEFAULT)
        finding("cublasGemmEx: only float32 matrices and the default algorithm are modelled");
    if (m < 1 || n < 1 || k < 1) finding("cublasGemmEx: an empty product (%d, %d, %d)", m, n, k);
    if (allocation_at(alpha) || allocation_at(beta)) finding("cublasGemmEx: alpha and beta belong on the host");
    float scale = *static_cast<const float *>(alpha), keep = *static_cast<const float *>(beta);
    float *out = static_cast<float *>(C);
    Matrix a = operand(A, transa, m, k, lda), b = operand(B, transb, k, n, ldb), c = {out, m, n, ldc};
    for (const Matrix &each : {a, b, c}) check_extent(each);
    enqueue("cublasGemmEx", own(handle).stream, [=, kept_bits = fraction_bits(computeType)] {
        check_columns(a, Use::read);
        check_columns(b, Use::read);
        if (keep != 0) check_columns(c, Use::read);
        check_columns(c, Use::write);
        /* oneDNN must not fault: some of its kernels move the stack to the heap, which a signal would corrupt. */
        expose_memory(out, running_work()->reach);
        Product p = {m,     n,    k,   transa, transb, rounded_copy(a, kept_bits), rounded_copy(b, kept_bits),
                     scale, keep, out, ldc};
        if (double(m) * n * k <= most_looped_terms) multiply_in_loops(p);
        else multiply_with_dnnl(p);
    });
    return CUBLAS_STATUS_SUCCESS;
}

extern "C" cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                                      int n, int k, const float *alpha, const float *A, int lda, const float *B,
                                      int ldb, const float *beta, float *C, int ldc)
{
    return cublasGemmEx(handle, transa, transb, m, n, k, alpha, A, CUDA_R_32F, lda, B, CUDA_R_32F, ldb, beta, C,
                        CUDA_R_32F, ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
