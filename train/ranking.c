#include "train/ranking.h"

enum { DIGIT_BITS = 8, N_DIGITS = 1 << DIGIT_BITS };

/* A radix sort, whose even number of passes ends in `keys`. qsort would take memory that no plan has counted. */
static void sort(uint32_t *keys, int64_t n, uint32_t *spare)
{
    for (int shift = 0; shift < 32; shift += DIGIT_BITS) {
        int64_t next[N_DIGITS + 1] = {0};
        for (int64_t i = 0; i < n; i++) next[(keys[i] >> shift) % N_DIGITS + 1]++;
        for (int digit = 1; digit < N_DIGITS; digit++) next[digit] += next[digit - 1];
        for (int64_t i = 0; i < n; i++) spare[next[(keys[i] >> shift) % N_DIGITS]++] = keys[i];
        uint32_t *sorted = spare;
        spare = keys, keys = sorted;
    }
}

gnn_ranking gnn_ranking_measure(uint32_t *positives, int64_t n_positives, uint32_t *negatives, int64_t n_negatives,
                                uint32_t *spare)
{
    sort(positives, n_positives, spare);
    sort(negatives, n_negatives, spare);
    double wins = 0, precisions = 0;
    /* Each round lowers the threshold to the next positive's score. p and q count those at or above it. */
    for (int64_t p = 0, q = 0; p < n_positives;) {
        uint32_t threshold = positives[p];
        while (q < n_negatives && negatives[q] < threshold) q++;
        int64_t p_above = p, q_above = q;
        while (p < n_positives && positives[p] == threshold) p++;
        while (q < n_negatives && negatives[q] == threshold) q++;
        wins += (double)(p - p_above) * ((double)(n_negatives - q) + (double)(q - q_above) / 2);
        precisions += (double)(p - p_above) * (double)p / (double)(p + q);
    }
    return (gnn_ranking){wins / (double)n_positives / (double)n_negatives, precisions / (double)n_positives};
}
