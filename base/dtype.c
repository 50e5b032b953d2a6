#include "base/dtype.h"

static const struct {
    const char *name;
    size_t bytes;
} dtypes[GNN_DTYPE_COUNT] = {
    [GNN_F32] = {"f32", 4}, [GNN_F16] = {"f16", 2}, [GNN_BF16] = {"bf16", 2}, [GNN_U8] = {"u8", 1},
    [GNN_I32] = {"i32", 4}, [GNN_U32] = {"u32", 4}, [GNN_I64] = {"i64", 8},
};

size_t gnn_dtype_bytes(gnn_dtype dtype)
{
    return dtypes[dtype].bytes;
}

const char *gnn_dtype_name(gnn_dtype dtype)
{
    return dtypes[dtype].name;
}
