/* For the files that are compiled once for each instruction set, which GNN_ISA names. */
#ifndef GNN_NN_CPU_ISA_H
#define GNN_NN_CPU_ISA_H

#include "nn/cpu/vector.h"

#if defined __AVX512F__
#define LANES 16
#elif defined __AVX2__
#define LANES 8
#else
#define LANES 4
#endif

/* Inlined into callers that pass constants, so that each case gets a loop without branches. */
#define SPECIALISED static inline __attribute__((always_inline))

#define GNN_JOIN(a, b) a##_##b
#define GNN_EXPAND_AND_JOIN(a, b) GNN_JOIN(a, b)
#define GNN_FOR_ISA(name) GNN_EXPAND_AND_JOIN(name, GNN_ISA)

void GNN_FOR_ISA(gnn_sparse_product)(const gnn_product *p);
void GNN_FOR_ISA(gnn_take_head_rows)(const gnn_head_rows *shared);
void GNN_FOR_ISA(gnn_encode_rows)(const gnn_call *c, int64_t first, int64_t end);
void GNN_FOR_ISA(gnn_encode_grad_rows)(const gnn_call *c, float *sums, int64_t first, int64_t end);
void GNN_FOR_ISA(gnn_gru_rows)(const gnn_call *c, int64_t first, int64_t end);
void GNN_FOR_ISA(gnn_gru_grad_rows)(const gnn_call *c, int64_t first, int64_t end);
void GNN_FOR_ISA(gnn_attend_rows)(const gnn_call *c, bool backward, float *time_sums, int64_t first, int64_t end);
void GNN_FOR_ISA(gnn_attend_src_rows)(const gnn_call *c, int64_t first, int64_t end);

#endif
