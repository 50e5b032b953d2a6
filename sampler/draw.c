#include "sampler/draw.h"

#include "sampler/rules.h"

enum { FEISTEL_ROUNDS = 8, MIN_HALF_BITS = 3 };

/* Floyd's algorithm. The sorted insertion has no branch, since none could be predicted. O(k^2). */
static void draw_few(gnn_key key, int64_t first, int64_t n, int32_t k, int64_t *out)
{
    for (int32_t m = 0; m < k; m++) {
        int64_t top = n - k + m;
        int64_t pick = first + gnn_floyd_offer(key, n, k, m);
        bool taken = false;
        for (int32_t i = 0; i < m; i++) taken |= out[i] == pick;
        pick = taken ? first + top : pick;
        for (int32_t i = 0; i < m; i++) {
            int64_t held = out[i];
            out[i] = held < pick ? held : pick;
            pick = held < pick ? pick : held;
        }
        out[m] = pick;
    }
}

/* Takes each number with the chance (still wanted) / (still on offer). O(n). */
static void draw_many(gnn_key key, int64_t first, int64_t n, int32_t k, int64_t *out)
{
    for (int64_t i = 0, m = 0; m < k; i++)
        if (gnn_walk_ticket(key, n, i) < k - m) out[m++] = first + i;
}

void gnn_draw_sorted(gnn_key key, int64_t first, int64_t n, int32_t k, int64_t *out)
{
    if (gnn_draws_by_walk(n, k)) draw_many(key, first, n, k, out);
    else draw_few(key, first, n, k, out);
}

/* A Feistel network permutes the next power of 4, and is applied again until the result is below n. */
int64_t gnn_shuffled(gnn_key key, int64_t n, int64_t i)
{
    int half_bits = MIN_HALF_BITS;
    while (n > (int64_t)1 << 2 * half_bits) half_bits++;
    uint64_t mask = ((uint64_t)1 << half_bits) - 1, x = (uint64_t)i;
    do {
        uint64_t left = x >> half_bits, right = x & mask;
        for (uint64_t round = 0; round < FEISTEL_ROUNDS; round++) {
            uint64_t mixed = left ^ (gnn_key_fold(key, right * FEISTEL_ROUNDS + round) & mask);
            left = right;
            right = mixed;
        }
        x = left << half_bits | right;
    } while (x >= (uint64_t)n);
    return (int64_t)x;
}
