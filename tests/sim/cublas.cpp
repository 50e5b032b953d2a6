/* cuBLAS: the checks that it makes, those that it leaves to the caller, and a product that runs as stream work. */
#include <cublas_v2.h>
#include <oneapi/dnnl/dnnl.h>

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

Matrix operand(const float *values, cublasOperation_t op, int n_rows, int n_columns, int leading)
{
    return op == CUBLAS_OP_N ? Matrix{values, n_rows, n_columns, leading} : Matrix{values, n_columns, n_rows, leading};
}

void check_extent(const Matrix &m)
{
    if (m.leading < m.n_rows) finding("cublasSgemm: leading dimension %d for %d rows", m.leading, m.n_rows);
    if (uintptr_t(m.values) % sizeof(float)) finding("cublasSgemm: misaligned matrix");
    size_t n_floats = size_t(m.n_columns - 1) * m.leading + m.n_rows;
    usable_range("cublasSgemm", current_device(), m.values, n_floats * sizeof(float));
}

void check_columns(const Matrix &m, Use use)
{
    for (size_t j = 0; j < size_t(m.n_columns); j++)
        check_access(m.values + j * m.leading, m.n_rows * sizeof(float), use);
}

char letter(cublasOperation_t op)
{
    return op == CUBLAS_OP_N ? 'N' : 'T';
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

extern "C" cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
                                      int n, int k, const float *alpha, const float *A, int lda, const float *B,
                                      int ldb, const float *beta, float *C, int ldc)
{
    ApiCall call;
    if (m < 1 || n < 1 || k < 1) finding("cublasSgemm: an empty product (%d, %d, %d)", m, n, k);
    if (allocation_at(alpha) || allocation_at(beta)) finding("cublasSgemm: alpha and beta belong on the host");
    Matrix a = operand(A, transa, m, k, lda), b = operand(B, transb, k, n, ldb), c = {C, m, n, ldc};
    for (const Matrix &each : {a, b, c}) check_extent(each);
    enqueue("cublasSgemm", own(handle).stream, [=, scale = *alpha, keep = *beta] {
        check_columns(a, Use::read);
        check_columns(b, Use::read);
        if (keep != 0) check_columns(c, Use::read);
        check_columns(c, Use::write);
        /* oneDNN is row-major, so it sees the transposes and computes C' = B' A'. */
        if (dnnl_sgemm(letter(transb), letter(transa), n, m, k, scale, B, ldb, A, lda, keep, C, ldc) != dnnl_success)
            finding("cublasSgemm: oneDNN refused the product");
    });
    return CUBLAS_STATUS_SUCCESS;
}
