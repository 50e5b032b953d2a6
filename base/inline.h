/* Marks a header's function as shared by host and device code, so that both compute the same bits. */
#ifndef GNN_BASE_INLINE_H
#define GNN_BASE_INLINE_H

#ifdef __CUDACC__
#define GNN_INLINE static inline __host__ __device__
#else
#define GNN_INLINE static inline
#endif

#endif
