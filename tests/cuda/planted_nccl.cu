/* Bugs around collectives. */
#include "tests/cuda/planted_ranks.h"

/* One group, in which rank 2 calls in its own way. */
static bool sums_with(const std::function<void(Ranks &)> &call_of_rank_2)
{
    Ranks r;
    r.connect();
    ncclGroupStart();
    for (int i : {0, 1, 3}) r[i].reduce();
    call_of_rank_2(r);
    return ncclGroupEnd() == ncclSuccess && r.have_sum();
}

static bool counts_differ(Rig &, bool bug)
{
    return sums_with([=](Ranks &r) { r[2].reduce(n_items - bug); });
}

static bool types_differ(Rig &, bool bug)
{
    return sums_with([=](Ranks &r) { r[2].reduce(n_items, bug ? ncclInt : ncclFloat); });
}

static bool rank_skips_a_call(Rig &, bool bug)
{
    return sums_with([=](Ranks &r) {
        if (!bug) r[2].reduce();
    });
}

static bool collective_on_other_stream(Rig &, bool bug)
{
    return sums_with(
        [=](Ranks &r) { ncclAllReduce(r[2].in, r[2].out, n_items, ncclFloat, ncclSum, r[2].comm, r[2 + bug].stream); });
}

static bool collective_on_other_memory(Rig &, bool bug)
{
    return sums_with(
        [=](Ranks &r) { ncclAllReduce(r[2 + bug].in, r[2].out, n_items, ncclFloat, ncclSum, r[2].comm, r[2].stream); });
}

/* The same calls are right from a thread each. */
static bool ungrouped_calls(Rig &, bool bug)
{
    Ranks r;
    r.connect();
    if (!bug) return r.on_threads([](const Rank &each) { return !each.reduce() && each.holds(each.out, sum_of_gpus); });
    for (const Rank &each : r) each.reduce();
    return r.have_sum();
}

static bool allocation_in_flight(Rig &, bool bug)
{
    Ranks r;
    r.connect();
    r.reduce();
    if (!bug) cudaStreamSynchronize(r[0].stream);
    void *more;
    cudaMalloc(&more, 1);
    cudaFree(more);
    return r.have_sum();
}

static bool free_in_flight(Rig &rig, bool bug)
{
    Ranks r;
    r.connect();
    r.reduce();
    bool right = bug || r.have_sum();
    cudaFreeHost(rig.host);
    rig.host = nullptr;
    return right;
}

static bool leaked_communicator(Rig &, bool bug)
{
    Ranks r;
    bool connected = r.connect() == ncclSuccess;
    if (bug) r[1].comm = nullptr;
    return connected;
}

static bool use_after_abort(Rig &, bool bug)
{
    Ranks r;
    r.connect();
    ncclComm_t comm = r[1].comm;
    if (bug) r[1].abort();
    ncclResult_t state;
    return !ncclCommGetAsyncError(comm, &state) && !state;
}

static bool two_ranks_on_one_gpu(Rig &, bool bug)
{
    return Ranks(n_gpus + bug).connect() != ncclInvalidUsage;
}

/* Steps as training takes them: a kernel, a sum in place on a second stream, and a kernel that reads the sum. */
static bool train(bool wait_before, bool wait_after)
{
    Ranks ranks;
    ranks.connect();
    return ranks.on_threads([=](const Rank &r) {
        bool right = true;
        for (int step = 2; step < 6; step++) {
            r.fill(r.in, step * (r.device + 1));
            cudaEventRecord(r.event, r.stream);
            if (wait_before) cudaStreamWaitEvent(r.other_stream, r.event, 0);
            ncclAllReduce(r.in, r.in, n_items, ncclFloat, ncclSum, r.comm, r.other_stream);
            if (wait_after) r.follow(r, r.other_stream);
            r.copy_by_kernel(r.host, r.in);
            for (cudaStream_t stream : {r.other_stream, r.stream})
                while (cudaStreamQuery(stream) == cudaErrorNotReady) continue;
            right &= r.host[5] == step * sum_of_gpus;
        }
        return right;
    });
}

static bool sum_before_kernel(Rig &, bool bug)
{
    return train(!bug, true);
}

static bool kernel_before_sum(Rig &, bool bug)
{
    return train(true, !bug);
}

/* The end of a sum on one rank shows that all have begun it, not that they have ended it. */
static bool sum_read_on_other_rank(Rig &, bool bug)
{
    Ranks r;
    r.connect();
    r.reduce();
    if (!bug) r[0].follow(r[1], r[1].stream);
    cudaMemcpyPeerAsync(r[0].in, 0, r[1].out, 1, float_bytes, r[0].stream);
    bool right = r[0].holds(r[0].in, sum_of_gpus);
    return r.have_sum() && right;
}

std::vector<Scenario> nccl_scenarios()
{
    return {SCENARIO(counts_differ),
            SCENARIO(types_differ),
            SCENARIO(rank_skips_a_call),
            SCENARIO(collective_on_other_stream),
            SCENARIO(collective_on_other_memory),
            SCENARIO(ungrouped_calls),
            SCENARIO(allocation_in_flight),
            SCENARIO(free_in_flight),
            SCENARIO(leaked_communicator),
            SCENARIO(use_after_abort),
            SCENARIO(two_ranks_on_one_gpu),
            SCENARIO(sum_before_kernel),
            SCENARIO(kernel_before_sum),
            SCENARIO(sum_read_on_other_rank)};
}
