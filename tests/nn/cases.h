/* The inputs of the conformance test: awkward blocks, and for each op every way of calling it on one. */
#ifndef GNN_TESTS_NN_CASES_H
#define GNN_TESTS_NN_CASES_H

#include "nn/op.h"

typedef struct test_case {
    const char *name;
    int32_t n_src, n_dst;
    int32_t max_degree;         /* each dst has 0 to this many edges, repeats included */
    int32_t hub_degree, n_hubs; /* of the last n_hubs dst, and the first src feeds half of the others */
    int32_t heads, width;       /* width is a multiple of heads */
    int32_t out_width;
    bool misaligned; /* tensors start 4 bytes past an aligned address */
} test_case;

extern const test_case test_cases[];
extern const int n_test_cases;

/* Zeroed memory that lasts until release_case_memory. */
void *case_memory(size_t count, size_t size);
void release_case_memory(void);

const gnn_block *make_block(const test_case *tc);
/* The same block, with its arrays wherever `place_words` copies them. */
const gnn_block *place_block(const gnn_block *host, void *(*place_words)(const void *words, int32_t n));

/* One way of calling an op. */
typedef struct example {
    gnn_call call;                 /* the arguments and the inputs' shapes, in host memory */
    bool scattered;                /* input 0 is scattered rows of call.in[0].dtype */
    bool no_grad[GNN_MAX_INPUTS];  /* that input's gradient is not asked for */
    bool positive[GNN_MAX_INPUTS]; /* that input is a variance */
    double spread;                 /* the inputs lie in (-spread, spread) */
    double stretch;                /* a factor on input 0 alone */
    double steps[GNN_MAX_INPUTS];  /* of each input's finite differences, or 0 for the usual one */
} example;

/* Fills in example number `variant`, or returns false when there are no more. */
bool make_example(gnn_op op, const test_case *tc, const gnn_block *g, int variant, example *out);

#endif
