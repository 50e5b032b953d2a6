/* NCCL. The nth calls of a clique's ranks form one collective, whose items meet: each adds its input to the sum, and
 * later copies the sum out in its own stream's time. A rank's sends and receives in one group count as one call. */
#include "tests/sim/collectives.h"

#include <nccl.h>
#include <string.h>

#include <algorithm>
#include <map>
#include <optional>

#include "tests/sim/checker.h"
#include "tests/sim/counts.h"
#include "tests/sim/memory.h"
#include "tests/sim/streams.h"

using namespace sim;

namespace
{

struct Call {
    ncclComm_t comm;
    const void *send;
    void *receive;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
    cudaStream_t stream;
    enum Kind { sums, sends, receives } kind = sums;
    int peer = 0;
};

/* What one rank sends to another, as far as either has said. */
struct Letter {
    std::optional<size_t> n_sent, n_expected;
    std::vector<float> floats;
};

struct Collective : Meeting {
    Call first;
    std::map<unsigned, long> callers; /* each thread that has called, and in which of its groups */
    std::vector<float> sum;
    std::map<std::pair<int, int>, Letter> letters; /* by sender and receiver */
};

struct Clique {
    std::vector<ncclComm_t> ranks;
    std::map<long, std::shared_ptr<Collective>> in_flight; /* by number */
};

struct Caller {
    unsigned id; /* never reused, unlike a pthread_t */
    int depth;
    long n_groups;
    std::vector<Call> group;
};

} // namespace

struct ncclComm {
    Clique *clique;
    int rank, device;
    bool destroyed = false;
    long n_calls = 0;
    std::deque<Mark> ends = {}; /* of its calls that may be unfinished */
    std::optional<Point> breaks_at = {};
};

/* Communicators outlive their destruction, so that a late use is recognised. */
static auto &cliques = *new std::deque<Clique>;
static auto &communicators = *new std::deque<ncclComm>;
static thread_local Caller caller;

static ncclComm &usable(const char *user, ncclComm_t comm)
{
    if (!comm || comm->destroyed) finding("%s: a null, destroyed or aborted communicator", user);
    return *comm;
}

static void forget_finished(Clique &clique)
{
    for (auto i = clique.in_flight.begin(); i != clique.in_flight.end();) {
        const Collective &c = *i->second;
        i = c.held && std::any_of(c.seats.begin(), c.seats.end(), host_knows) ? clique.in_flight.erase(i) : ++i;
    }
}

void sim::check_no_collective_in_flight(const char *user)
{
    for (Clique &clique : cliques) {
        forget_finished(clique);
        for (const auto &[number, collective] : clique.in_flight)
            for (const ncclComm *comm : clique.ranks)
                if (collective->seats[comm->rank].n && !comm->destroyed && !has_failed(comm->device))
                    finding("%s: NCCL work is in flight on device %d, so this can deadlock", user, comm->device);
    }
}

static std::shared_ptr<Collective> collective_for(const Call &call)
{
    Clique &clique = *call.comm->clique;
    forget_finished(clique);
    std::shared_ptr<Collective> &c = clique.in_flight[call.comm->n_calls++];
    if (c) return c;
    c = std::make_shared<Collective>();
    c->first = call;
    c->seats.resize(clique.ranks.size());
    return c;
}

static void check_caller(const char *name, const Call &call, Collective &c)
{
    static unsigned n_callers;
    if (!caller.id) caller.id = ++n_callers;
    if (c.callers.emplace(caller.id, caller.n_groups).first->second != caller.n_groups)
        finding("%s: one thread calls for several ranks outside one group, or rank %d has skipped a call", name,
                call.comm->rank);
    if ((call.kind == Call::sums) != (c.first.kind == Call::sums))
        finding("%s: ranks %d and %d differ in whether they sum or exchange", name, c.first.comm->rank,
                call.comm->rank);
}

static void check_partners(const Call &call, Collective &c)
{
    check_caller("ncclAllReduce", call, c);
    if (call.count != c.first.count)
        finding("ncclAllReduce: counts differ: %zu on rank %d, %zu on rank %d", c.first.count, c.first.comm->rank,
                call.count, call.comm->rank);
    if (call.type != c.first.type || call.op != c.first.op)
        finding("ncclAllReduce: types or operations differ on ranks %d and %d", c.first.comm->rank, call.comm->rank);
}

static void check_arguments(const char *name, const Call &call)
{
    int device = call.comm->device;
    size_t bytes = call.count * sizeof(float);
    if (call.type != ncclFloat || call.op != ncclSum) finding("%s: only sums of floats are modelled", name);
    if (!call.count && call.kind == Call::sums) finding("%s: a count of 0", name);
    if (alive(name, call.stream).device != device)
        finding("%s: wrong device: a stream of device %d is used on device %d", name, call.stream->device, device);
    if (bytes && call.kind != Call::receives) check_device_range(name, device, call.send, bytes);
    if (bytes && call.kind != Call::sends) check_device_range(name, device, call.receive, bytes);
    if ((uintptr_t(call.send) | uintptr_t(call.receive)) % sizeof(float)) finding("%s: misaligned buffer", name);
    if (call.send != call.receive && overlap(call.send, call.receive, bytes)) finding("%s: the buffers overlap", name);
}

static void add_input(const Call &call, Collective &c)
{
    check_access(call.send, call.count * sizeof(float), Use::read);
    c.sum.resize(call.count);
    for (size_t i = 0; i < call.count; i++) c.sum[i] += static_cast<const float *>(call.send)[i];
}

static void write_output(const Call &call, const Collective &c)
{
    check_access(call.receive, call.count * sizeof(float), Use::write);
    memcpy(call.receive, c.sum.data(), call.count * sizeof(float));
}

static ncclResult_t take_seat(const char *name, const Call &call, const std::shared_ptr<Collective> &c,
                              std::function<void()> arrive, std::function<void()> run)
{
    ncclComm &comm = *call.comm;
    tally(comm.device, Count::nccl_calls);
    Work *work = append(name, *call.stream, std::move(run));
    if (!work) return ncclUnhandledCudaError;
    work->meeting = c;
    work->arrive = std::move(arrive);
    while (!comm.ends.empty() && host_knows(comm.ends.front().point)) comm.ends.pop_front();
    comm.ends.push_back(work->end);
    c->seats[comm.rank] = work->end.point;
    if (is_due(Failure::nccl, comm.device)) {
        c->cancelled = true;
        comm.breaks_at = {work->end.point.stream, work->end.point.n - 1};
    }
    return ncclSuccess;
}

static ncclResult_t issue(const Call &call)
{
    const char *name = "ncclAllReduce";
    ncclComm &comm = usable(name, call.comm);
    if (settings().refuses_sums) return ncclSystemError;
    std::shared_ptr<Collective> c = collective_for(call);
    check_partners(call, *c);
    check_arguments(name, call);
    tally(comm.device, Count::nccl_bytes, call.count * sizeof(float));
    return take_seat(
        name, call, c, [=] { add_input(call, *c); }, [=] { write_output(call, *c); });
}

static Letter &letter_of(const Call &call, Collective &c)
{
    int rank = call.comm->rank;
    return c.letters[call.kind == Call::sends ? std::pair(rank, call.peer) : std::pair(call.peer, rank)];
}

static void carry(const std::vector<Call> &calls, Call::Kind kind, Collective &c)
{
    for (const Call &call : calls) {
        Letter &letter = letter_of(call, c);
        if (letter.n_sent != letter.n_expected)
            finding("ncclSend, ncclRecv: ranks %d and %d disagree on what one sends", call.comm->rank, call.peer);
        if (call.kind != kind || !call.count) continue;
        const float *sent = static_cast<const float *>(call.send);
        if (sent)
            check_access(sent, call.count * sizeof(float), Use::read), letter.floats.assign(sent, sent + call.count);
        else {
            check_access(call.receive, call.count * sizeof(float), Use::write);
            memcpy(call.receive, letter.floats.data(), call.count * sizeof(float));
        }
    }
}

/* One rank's sends and receives. */
static ncclResult_t issue(const std::vector<Call> &calls)
{
    const char *name = "ncclSend, ncclRecv";
    ncclComm &comm = usable(name, calls[0].comm);
    std::shared_ptr<Collective> c = collective_for(calls[0]);
    check_caller(name, calls[0], *c);
    for (const Call &call : calls) {
        check_arguments(name, call);
        Letter &letter = letter_of(call, *c);
        std::optional<size_t> &count = call.kind == Call::sends ? letter.n_sent : letter.n_expected;
        if (count || call.stream != calls[0].stream)
            finding("%s: only one of each for a peer, on one stream, is modelled", name);
        count = call.count;
        if (call.kind == Call::sends && call.peer != comm.rank)
            tally(comm.device, Count::nccl_bytes, call.count * sizeof(float));
    }
    return take_seat(
        name, calls[0], c, [=] { carry(calls, Call::sends, *c); }, [=] { carry(calls, Call::receives, *c); });
}

static ncclComm &retire(const char *user, ncclComm_t comm)
{
    usable(user, comm).destroyed = true;
    released(Resource::communicator);
    return *comm;
}

extern "C" ncclResult_t ncclGetVersion(int *version)
{
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

extern "C" const char *ncclGetErrorString(ncclResult_t result)
{
    switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "a CUDA call failed";
    case ncclSystemError: return "a system call failed";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    default: return "an error that the simulator never returns";
    }
}

extern "C" ncclResult_t ncclCommInitAll(ncclComm_t *comm, int ndev, const int *devlist)
{
    ApiCall call;
    if (!comm || ndev < 1) return ncclInvalidArgument;
    DeviceSet taken = 0;
    for (int rank = 0; rank < ndev; rank++) {
        int device = devlist ? devlist[rank] : rank;
        if (!exists(device)) return ncclInvalidArgument;
        if (taken & only(device)) return ncclInvalidUsage;
        if (has_failed(device)) return ncclUnhandledCudaError;
        taken |= only(device);
    }
    if (settings().refuses_nccl) return ncclSystemError;
    Clique &clique = cliques.emplace_back();
    for (int rank = 0; rank < ndev; rank++) {
        comm[rank] = &communicators.emplace_back(ncclComm{&clique, rank, devlist ? devlist[rank] : rank});
        clique.ranks.push_back(comm[rank]);
        acquired(Resource::communicator);
    }
    return ncclSuccess;
}

static ncclUniqueId the_id()
{
    ncclUniqueId id;
    for (size_t i = 0; i < sizeof id.internal; i++) id.internal[i] = char(i + 1);
    return id;
}

extern "C" ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    *uniqueId = the_id();
    return ncclSuccess;
}

/* Simulated GPUs cannot reach those of another process, so a sound call fails as it would without a network. */
extern "C" ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank)
{
    ApiCall call;
    if (memcmp(commId.internal, the_id().internal, sizeof commId.internal) != 0)
        finding("%s: the id is not the one that ncclGetUniqueId gave", __func__);
    return !comm || rank < 0 || rank >= nranks ? ncclInvalidArgument : ncclSystemError;
}

extern "C" ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    ApiCall call;
    if (comm)
        for (const Mark &end : retire(__func__, comm).ends) wait_for(end);
    return ncclSuccess;
}

extern "C" ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    ApiCall call;
    if (comm)
        for (const Mark &end : retire(__func__, comm).ends) withdraw(end.point);
    return ncclSuccess;
}

/* Only the rank that met the failure reports it; its partners just wait. */
extern "C" ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    ApiCall call;
    const std::optional<Point> &breaks_at = usable(__func__, comm).breaks_at;
    *asyncError = breaks_at && reached(*breaks_at) ? ncclSystemError : ncclSuccess;
    return ncclSuccess;
}

extern "C" ncclResult_t ncclGroupStart()
{
    caller.depth++;
    return ncclSuccess;
}

extern "C" ncclResult_t ncclGroupEnd()
{
    ApiCall call;
    if (!caller.depth) finding("%s: no group is open", __func__);
    if (--caller.depth) return ncclSuccess;
    caller.n_groups++;
    ncclResult_t result = ncclSuccess;
    std::map<int, std::vector<Call>> transfers; /* by rank */
    for (const Call &each : caller.group)
        if (each.kind != Call::sums) transfers[usable(__func__, each.comm).rank].push_back(each);
        else if (ncclResult_t error = issue(each)) result = error;
    for (const auto &[rank, calls] : transfers)
        if (ncclResult_t error = issue(calls)) result = error;
    caller.group.clear();
    return result;
}

extern "C" ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
                                      ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    ncclGroupStart(); /* A call outside any group is a group of one. */
    caller.group.push_back({comm, sendbuff, recvbuff, count, datatype, op, stream});
    return ncclGroupEnd();
}

extern "C" ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                                 cudaStream_t stream)
{
    ncclGroupStart();
    caller.group.push_back({comm, sendbuff, nullptr, count, datatype, ncclSum, stream, Call::sends, peer});
    return ncclGroupEnd();
}

extern "C" ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                                 cudaStream_t stream)
{
    ncclGroupStart();
    caller.group.push_back({comm, nullptr, recvbuff, count, datatype, ncclSum, stream, Call::receives, peer});
    return ncclGroupEnd();
}
