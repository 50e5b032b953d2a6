/* Bugs between GPUs, and between their host threads. */
#include "tests/cuda/planted_ranks.h"

static void enable_access(const Rank &r, const Rank &peer)
{
    r.use();
    cudaDeviceEnablePeerAccess(peer.device, 0);
}

/* The bug enables the opposite direction. */
static bool peer_argument_without_access(Rig &, bool bug)
{
    Ranks r;
    enable_access(r[bug], r[!bug]);
    r[0].copy_by_kernel(r[0].out, r[1].in);
    return r[0].holds(r[0].out, 2);
}

static __global__ void copy_through(float *to, const float *const *table)
{
    to[threadIdx.x] = table[0][threadIdx.x];
}

static bool peer_access_enabled_late(Rig &, bool bug)
{
    Ranks r;
    auto **table = reinterpret_cast<const float **>(r[2].host);
    *table = r[1].in;
    if (!bug) enable_access(r[0], r[1]);
    LAUNCH(copy_through, 1, n_items, r[0].use().stream, r[0].out, table);
    if (bug) enable_access(r[0], r[1]);
    return r[0].holds(r[0].out, 2);
}

static bool lingering_peer_error(Rig &, bool bug)
{
    Ranks r;
    enable_access(r[0], r[1]);
    bool refused = cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled;
    if (!bug) cudaGetLastError();
    return refused && r[0].fill(r[0].out, 1) == cudaSuccess;
}

static void copy_from_peer(const Rank &r, const Rank &owner)
{
    cudaMemcpyPeerAsync(r.out, r.device, owner.in, owner.device, float_bytes, r.stream);
}

static bool peer_copy_before_kernel(Rig &, bool bug)
{
    Ranks r;
    r[1].fill(r[1].in, 7);
    if (!bug) r[0].follow(r[1], r[1].stream);
    copy_from_peer(r[0], r[1]);
    bool right = r[0].holds(r[0].out, 7);
    return r[1].holds(r[1].in, 7) && right;
}

/* Fifteen ranks read one array, and its owner forgets one of them. */
static bool overwrite_before_every_reader(Rig &, bool bug)
{
    Ranks r(16);
    for (int i = 1; i < 16; i++) copy_from_peer(r[i], r[0]);
    for (int i = 1; i < 16; i++)
        if (!bug || i != 6) r[0].follow(r[i], r[i].stream);
    r[0].fill(r[0].in, 7);
    return r.on_threads([](const Rank &each) { return !poll_a_while(each.stream); }) && r[6].holds(r[6].out, 1);
}

static bool free_under_a_peer(Rig &, bool bug)
{
    Ranks r;
    copy_from_peer(r[0], r[1]);
    if (!bug) cudaStreamSynchronize(r[0].stream);
    cudaFree(r[1].use().in);
    r[1].in = nullptr;
    return r[0].holds(r[0].out, 2);
}

static bool pinned_result_read_early(Rig &, bool bug)
{
    Ranks r;
    r[3].copy_by_kernel(r[0].host, r[3].in);
    cudaEventRecord(r[3].event, r[3].stream);
    while (!bug && cudaEventQuery(r[3].event) == cudaErrorNotReady) continue;
    return r[0].host[5] == 4;
}

static bool timing_without_timed_event(Rig &r, bool bug)
{
    cudaEvent_t timed;
    cudaEventCreate(&timed);
    cudaEventRecord(r.event, r.stream);
    cudaEventRecord(timed, r.stream);
    float ms = 0;
    bool early = cudaEventElapsedTime(&ms, bug ? r.event : timed, timed) == cudaErrorNotReady;
    cudaEventSynchronize(timed);
    bool timely = cudaEventElapsedTime(&ms, timed, timed) == cudaSuccess;
    cudaEventDestroy(timed);
    return early && timely && ms > 0;
}

/* Only the simulator's lock lies between the threads' writes. */
static bool host_race_between_calls(Rig &, bool bug)
{
    Ranks r(2);
    volatile long words[2];
    volatile int turn = 0;
    return r.on_threads([&](const Rank &each) {
        while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != each.device) continue;
        bool right = each.holds(each.in, each.device + 1);
        words[bug ? 0 : each.device] = 1;
        right &= cudaStreamQuery(each.stream) == cudaSuccess;
        __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED);
        return right;
    });
}

std::vector<Scenario> peer_scenarios()
{
    return {SCENARIO(peer_argument_without_access),  SCENARIO(peer_access_enabled_late),
            SCENARIO(lingering_peer_error),          SCENARIO(peer_copy_before_kernel),
            SCENARIO(overwrite_before_every_reader), SCENARIO(free_under_a_peer),
            SCENARIO(pinned_result_read_early),      SCENARIO(timing_without_timed_event),
            SCENARIO(host_race_between_calls)};
}
