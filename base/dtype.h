/* Element types of stored arrays, and the two 16-bit float formats. */
#ifndef GNN_BASE_DTYPE_H
#define GNN_BASE_DTYPE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint32_t gnn_node; /* a node's internal number, within its type */

typedef enum gnn_dtype { GNN_F32, GNN_F16, GNN_BF16, GNN_U8, GNN_I32, GNN_U32, GNN_I64, GNN_DTYPE_COUNT } gnn_dtype;

size_t gnn_dtype_bytes(gnn_dtype dtype);
const char *gnn_dtype_name(gnn_dtype dtype);

static inline float gnn_float_from_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline float gnn_bf16_to_float(uint16_t h)
{
    return gnn_float_from_bits((uint32_t)h << 16);
}

/* For finite values, which are all that a store holds: the fields are spread to a float's places, and a product then
 * rebiases the exponent, subnormals too. Macros, so that vectors of 32-bit words can use them. */
#define GNN_F16_SPREAD(word) (((word)&0x8000) << 16 | ((word)&0x7fff) << 13)
#define GNN_F16_REBIAS 0x1p112f

static inline float gnn_f16_to_float(uint16_t h)
{
    return gnn_float_from_bits(GNN_F16_SPREAD((uint32_t)h)) * GNN_F16_REBIAS;
}

/* Element i of an array of GNN_F32, GNN_F16 or GNN_BF16. */
static inline float gnn_load_float(const void *array, gnn_dtype dtype, int64_t i)
{
    if (dtype == GNN_F32) return ((const float *)array)[i];
    uint16_t h = ((const uint16_t *)array)[i];
    return dtype == GNN_F16 ? gnn_f16_to_float(h) : gnn_bf16_to_float(h);
}

#endif
