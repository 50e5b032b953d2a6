/* The replays against caches simulated the plain way, Belady against a search of every policy, and the sweep's checks.
 */
#include <math.h>

#include "base/random.h"
#include "bench/cache.h"
#include "tests/check.h"

enum { MAX_NODES = 40000, N_BATCHES = 9, MAX_CAPACITIES = 8, N_FEW = 6 };

static struct {
    int n_nodes;
    bool uses[N_BATCHES][MAX_NODES];
    uint32_t degrees[MAX_NODES];
} trace;

/* A third of the rows are ten times as popular as the rest, and batches differ in size; some are empty. */
static void make_trace(int n_nodes, uint64_t seed)
{
    trace.n_nodes = n_nodes;
    for (int b = 0; b < N_BATCHES; b++) {
        gnn_key key = gnn_key_fold(gnn_key_fold(seed, 1), (uint64_t)b);
        uint64_t percent = key % 8 * (n_nodes == N_FEW ? 8 : 1);
        for (int row = 0; row < n_nodes; row++)
            trace.uses[b][row] = gnn_key_fold(key, (uint64_t)row) % 100 < percent * (row % 3 == 1 ? 10 : 1);
    }
    for (int row = 0; row < n_nodes; row++) trace.degrees[row] = gnn_key_fold(seed, (uint64_t)row + 2) % 50;
}

static gnn_replay *replay_trace(const int64_t *capacities, int n_capacities)
{
    static gnn_node rows[MAX_NODES];
    gnn_error err;
    gnn_buffer degrees = {0};
    gnn_replay *r;
    assert_ok(gnn_buffer_alloc(&degrees, (size_t)trace.n_nodes, sizeof(uint32_t), &err));
    memcpy(degrees.data, trace.degrees, degrees.capacity);
    assert_ok(
        gnn_replay_create((gnn_replay_shape){trace.n_nodes, N_BATCHES, n_capacities, capacities}, &degrees, &r, &err));
    for (int b = 0; b < N_BATCHES; b++) {
        int64_t n = 0;
        for (int row = 0; row < trace.n_nodes; row++)
            if (trace.uses[b][row]) rows[n++] = (gnn_node)row;
        gnn_replay_batch(r, rows, n);
    }
    return r;
}

/* How much a policy wants a row just before a batch. */
static int64_t worth(gnn_policy policy, int row, int batch)
{
    if (policy == GNN_POLICY_OURS) return 0;
    if (policy == GNN_POLICY_DEGREE) return trace.degrees[row];
    int step = policy == GNN_POLICY_LRU ? -1 : 1, at = policy == GNN_POLICY_LRU ? batch - 1 : batch;
    while (at >= 0 && at < N_BATCHES && !trace.uses[at][row]) at += step;
    return -step * at;
}

typedef struct candidate {
    int64_t worth;
    int row;
} candidate;

static int best_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return a->worth != b->worth ? (a->worth < b->worth ? 1 : -1) : a->row - b->row;
}

/* Before each batch, keeps the best of the rows at hand. At the start every row is. */
static int64_t simulate(gnn_policy policy, int64_t capacity)
{
    static candidate candidates[MAX_NODES];
    static bool at_hand[MAX_NODES];
    memset(at_hand, true, sizeof at_hand);
    int64_t n_hits = 0;
    for (int b = 0; b < N_BATCHES; b++) {
        int64_t n = 0;
        for (int row = 0; row < trace.n_nodes; row++)
            if (at_hand[row]) candidates[n++] = (candidate){worth(policy, row, b), row};
        qsort(candidates, (size_t)n, sizeof *candidates, best_first);
        memcpy(at_hand, trace.uses[b], sizeof at_hand);
        for (int64_t i = 0; i < n && i < capacity; i++) {
            n_hits += trace.uses[b][candidates[i].row];
            at_hand[candidates[i].row] = true;
        }
    }
    return n_hits;
}

static void every_policy_matches_a_plain_simulation(void **state)
{
    (void)state;
    static const int sizes[] = {1, 7, 50, 300, 1 << 14, MAX_NODES};
    for (size_t i = 0; i < GNN_COUNT_OF(sizes); i++) {
        int n = sizes[i];
        for (uint64_t seed = 0; seed < (n < 1000 ? 30 : 1); seed++) {
            const int64_t capacities[MAX_CAPACITIES] = {n / 10, 0, 1, n / 4, n / 10, n / 2, n - 1, n};
            make_trace(n, seed);
            gnn_replay *r = replay_trace(capacities, MAX_CAPACITIES);
            for (gnn_policy policy = 0; policy < GNN_N_POLICIES; policy++)
                for (int c = 0; c < MAX_CAPACITIES; c++)
                    assert_int_equal(gnn_replay_hits(r, policy, capacities[c]), simulate(policy, capacities[c]));
            gnn_replay_destroy(r);
        }
    }
}

/* The most hits of any sequence of cache contents, as bit sets, working back from the last batch. */
static int64_t most_hits_possible(int64_t capacity)
{
    int64_t later[1 << N_FEW] = {0}, now[1 << N_FEW]; /* by the rows at hand */
    for (int b = N_BATCHES - 1; b >= 0; b--) {
        unsigned used = 0;
        for (int row = 0; row < N_FEW; row++) used |= (unsigned)trace.uses[b][row] << row;
        for (unsigned at_hand = 0; at_hand < 1 << N_FEW; at_hand++) {
            now[at_hand] = 0;
            for (unsigned kept = 0; kept <= at_hand; kept++)
                if (!(kept & ~at_hand) && __builtin_popcount(kept) <= capacity)
                    now[at_hand] = gnn_max(now[at_hand], __builtin_popcount(kept & used) + later[kept | used]);
        }
        memcpy(later, now, sizeof later);
    }
    return later[(1 << N_FEW) - 1];
}

static void no_policy_can_beat_belady(void **state)
{
    (void)state;
    static const int64_t capacities[] = {0, 1, 2, 3, 4, 5, 6};
    for (uint64_t seed = 0; seed < 200; seed++) {
        make_trace(N_FEW, seed);
        gnn_replay *r = replay_trace(capacities, GNN_COUNT_OF(capacities));
        for (int64_t c = 0; c <= N_FEW; c++)
            assert_int_equal(gnn_replay_hits(r, GNN_POLICY_BELADY, c), most_hits_possible(c));
        gnn_replay_destroy(r);
    }
}

static void any_other_answer_fails_the_sweep(void **state)
{
    (void)state;
    gnn_error err;
    gnn_point points[] = {
        {.answer = {2, 1, 7}},
        {.answer = {nextafter(2, 3), 1, 7}},
        {.answer = {2, nextafter(1, 0), 7}},
        {.answer = {2, 1, 8}},
        {.answer = {2, 1, 7}},
    };
    gnn_sweep s = {.points = points, .first = points};
    for (int i = 1; i < 4; i++)
        assert_fails(gnn_sweep_check_answer(&s, &points[i], &err), GNN_ENUMERIC, "changed the answer");
    assert_ok(gnn_sweep_check_answer(&s, &points[4], &err));
}

static void a_replay_that_is_one_row_off_fails_the_sweep(void **state)
{
    (void)state;
    static const gnn_hits wrong[] = {{10, 3, 2}, {9, 4, 2}, {9, 3, 1}};
    gnn_error err;
    gnn_point p = {.hits = {9, 3, 2}, .replays = {{9, 3, 2}}};
    gnn_sweep s = {.points = &p};
    assert_ok(gnn_sweep_check_replay(&s, &p, &err));
    for (size_t i = 0; i < GNN_COUNT_OF(wrong); i++) {
        p.replays[GNN_POLICY_OURS] = wrong[i];
        assert_fails(gnn_sweep_check_replay(&s, &p, &err), GNN_ENUMERIC, "disagrees with the trainer");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_matches_a_plain_simulation),
        cmocka_unit_test(no_policy_can_beat_belady),
        cmocka_unit_test(any_other_answer_fails_the_sweep),
        cmocka_unit_test(a_replay_that_is_one_row_off_fails_the_sweep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
