#include "train/ranking.h"

#include <assert.h>

enum { DIGIT_BITS = 8, N_DIGITS = 1 << DIGIT_BITS, MAX_WAITING = GNN_TALLY_LEVELS / 8 };

/* How many negatives and how many positives have one key. */
typedef struct gnn_level {
    int64_t count[2];
    uint32_t key;
} gnn_level;

/* A threshold on its way down, with the scores at or above it. */
typedef struct sweep {
    int64_t n_positives, n_negatives;
    double wins, precisions, reciprocal_ranks;
} sweep;

/* Lowers the threshold past a group of equal scores. */
static void lower(sweep *s, int64_t n_positives, int64_t n_negatives)
{
    s->wins += (double)n_negatives * ((double)s->n_positives + (double)n_positives / 2);
    s->reciprocal_ranks += (double)n_positives / (1 + (double)s->n_negatives + (double)n_negatives / 2);
    s->n_positives += n_positives;
    s->n_negatives += n_negatives;
    s->precisions += (double)n_positives * (double)s->n_positives / (double)(s->n_positives + s->n_negatives);
}

static gnn_ranking outcome(const sweep *s)
{
    double n_positives = (double)s->n_positives;
    return (gnn_ranking){s->wins / n_positives / (double)s->n_negatives, s->precisions / n_positives,
                         s->reciprocal_ranks / n_positives};
}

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
    sweep s = {0};
    for (int64_t p = 0, q = 0; p < n_positives || q < n_negatives;) {
        uint32_t key =
            q == n_negatives || (p < n_positives && positives[p] < negatives[q]) ? positives[p] : negatives[q];
        while (p < n_positives && positives[p] == key) p++;
        while (q < n_negatives && negatives[q] == key) q++;
        lower(&s, p - s.n_positives, q - s.n_negatives);
    }
    return outcome(&s);
}

static gnn_tally sized_for(int64_t max_scores)
{
    int64_t n = gnn_max(max_scores, 1);
    return (gnn_tally){.max_levels = gnn_min(n, GNN_TALLY_LEVELS + MAX_WAITING),
                       .max_waiting = gnn_min(n, MAX_WAITING)};
}

size_t gnn_tally_bytes(int64_t max_scores)
{
    gnn_tally t = sized_for(max_scores);
    return gnn_round_up((size_t)t.max_levels * sizeof(gnn_level) + 3 * (size_t)t.max_waiting * sizeof(uint32_t),
                        4 * GNN_KIB);
}

gnn_status gnn_tally_open(gnn_tally *t, int64_t max_scores, gnn_error *err)
{
    *t = sized_for(max_scores);
    gnn_status rc = gnn_buffer_alloc(&t->memory, gnn_tally_bytes(max_scores), 1, err);
    if (rc) return rc;
    t->levels = t->memory.data;
    t->spare = (uint32_t *)(t->levels + t->max_levels);
    t->waiting[0] = t->spare + t->max_waiting;
    t->waiting[1] = t->waiting[0] + t->max_waiting;
    gnn_tally_reset(t);
    return GNN_OK;
}

void gnn_tally_close(gnn_tally *t)
{
    gnn_buffer_free(&t->memory);
}

void gnn_tally_reset(gnn_tally *t)
{
    t->n_levels = t->n_waiting[0] = t->n_waiting[1] = 0;
    t->mask = UINT32_MAX;
}

/* Joins the levels whose keys are equal under the mask. */
static void join_levels(gnn_tally *t)
{
    int64_t n = 0;
    for (int64_t i = 0; i < t->n_levels; i++) {
        gnn_level level = t->levels[i];
        level.key &= t->mask;
        if (n && t->levels[n - 1].key == level.key)
            for (int side = 0; side < 2; side++) t->levels[n - 1].count[side] += level.count[side];
        else t->levels[n++] = level;
    }
    t->n_levels = n;
}

/* Merges one side's waiting keys into the levels, from the back, which needs no second array. */
static void settle(gnn_tally *t, bool side)
{
    int64_t i = t->n_levels, k = t->n_waiting[side];
    uint32_t *keys = t->waiting[side];
    sort(keys, k, t->spare);
    t->n_levels += k;
    t->n_waiting[side] = 0;
    assert(t->n_levels <= t->max_levels);
    while (k) {
        gnn_level *to = &t->levels[i + k - 1];
        if (i && t->levels[i - 1].key > keys[k - 1]) *to = t->levels[--i];
        else *to = (gnn_level){{!side, side}, keys[--k]};
    }
    for (join_levels(t); t->n_levels > GNN_TALLY_LEVELS; join_levels(t)) t->mask <<= 1;
}

void gnn_tally_add(gnn_tally *t, float score, bool is_positive)
{
    if (t->n_waiting[is_positive] == t->max_waiting) settle(t, is_positive);
    t->waiting[is_positive][t->n_waiting[is_positive]++] = gnn_ranking_key(score);
}

gnn_ranking gnn_tally_measure(gnn_tally *t)
{
    settle(t, false);
    settle(t, true);
    sweep s = {0};
    for (int64_t i = 0; i < t->n_levels; i++) lower(&s, t->levels[i].count[1], t->levels[i].count[0]);
    return outcome(&s);
}
