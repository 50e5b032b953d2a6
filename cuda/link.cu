#include "cuda/link.cuh"

#include <cassert>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <mutex>
#include <new>

/* The part of NCCL 2's interface that we call. The simulator's NCCL is built from NVIDIA's header, and so checks it. */
struct Nccl {
    enum { success = 0, in_progress = 7, float32 = 7, sum = 0 };
    const char *(*GetErrorString)(int result);
    int (*CommInitAll)(void **comms, int n, const int *gpus);
    int (*GetUniqueId)(gnn_link_id *id);
    int (*CommInitRank)(void **comm, int n, gnn_link_id id, int rank);
    int (*CommDestroy)(void *comm);
    int (*CommAbort)(void *comm);
    int (*CommGetAsyncError)(void *comm, int *result);
    int (*GroupStart)();
    int (*GroupEnd)();
    int (*AllReduce)(const void *from, void *to, size_t n, int type, int op, void *comm, cudaStream_t stream);
    int (*Send)(const void *from, size_t n, int type, int peer, void *comm, cudaStream_t stream);
    int (*Recv)(void *to, size_t n, int type, int peer, void *comm, cudaStream_t stream);
};

struct Link {
    Nccl nccl = {};
    int n = 0, n_ranks = 0; /* its own cards, and those of all processes */
    Card *cards[GNN_MAX_DEVICES] = {};
    std::recursive_mutex gate; /* guards what follows, and the cards' GNN_FENCE_REDUCED */
    void *comms[GNN_MAX_DEVICES] = {};
    bool aborted = false;
    const char *failure = nullptr; /* the first */
    int culprit = 0;               /* the index of its GPU */
    char async_failure[256] = {};
};

namespace
{

/* Left to itself, NCCL connects the GPUs in the first sum. By then the caches have taken the memory that it needs, and
 * it is too late to fall back on copies. This runs as the plugin loads, before CUDA has threads to race with. */
__attribute__((constructor)) void connect_early()
{
    setenv("NCCL_RUNTIME_CONNECT", "0", 0);
}

gnn_status load(Nccl &nccl, bool among_processes, gnn_error *err)
{
    const char *named = getenv("GNN_NCCL_LIBRARY");
    void *library = dlopen(named && *named ? named : "libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) (nccl.name = reinterpret_cast<decltype(nccl.name)>(dlsym(library, "nccl" #name)))
    if (library && FIND(GetErrorString) && FIND(CommInitAll) && FIND(CommDestroy) && FIND(CommAbort) &&
        FIND(CommGetAsyncError) && FIND(GroupStart) && FIND(GroupEnd) && FIND(AllReduce) && FIND(Send) && FIND(Recv) &&
        (!among_processes || (FIND(GetUniqueId) && FIND(CommInitRank))))
        return GNN_OK;
#undef FIND
    return fail(err, GNN_EDEVICE, "NCCL does not load (%s); GNN_NCCL_LIBRARY can name its file", dlerror());
}

int join_others(Link &link, const gnn_link_place &place)
{
    int result = link.nccl.GroupStart();
    for (int r = 0; r < link.n && result == Nccl::success; r++) {
        Gpu current(link.cards[r]);
        result = link.nccl.CommInitRank(&link.comms[r], place.n_ranks, place.id, place.first_rank + r);
    }
    int ended = link.nccl.GroupEnd();
    return result == Nccl::success ? ended : result;
}

gnn_status connect(Link &link, const gnn_link_place *place, gnn_error *err)
{
    int gpus[GNN_MAX_DEVICES];
    for (int r = 0; r < link.n; r++) gpus[r] = link.cards[r]->index;
    int result = place ? join_others(link, *place) : link.nccl.CommInitAll(link.comms, link.n, gpus);
    cudaGetLastError();
    if (result == Nccl::success) return GNN_OK;
    return fail(err, GNN_EDEVICE, "NCCL cannot connect the GPUs: %s", link.nccl.GetErrorString(result));
}

void blame(Link &link, int culprit, const char *failure)
{
    if (!link.failure) link.failure = failure, link.culprit = culprit;
}

void abort_all(Link &link)
{
    if (link.aborted) return;
    link.aborted = true;
    link.nccl.GroupStart(); /* One thread aborts for every rank, and they may wait for each other. */
    for (int r = 0; r < link.n; r++) link.nccl.CommAbort(link.comms[r]);
    link.nccl.GroupEnd();
}

} // namespace

gnn_status draw_link_id(gnn_link_id *id, gnn_error *err)
{
    Nccl nccl = {};
    gnn_status rc = load(nccl, true, err);
    if (rc || !id) return rc;
    assert(nccl.GetUniqueId);
    int result = nccl.GetUniqueId(id);
    if (result == Nccl::success) return rc;
    return fail(err, GNN_EDEVICE, "NCCL cannot connect the machines: %s", nccl.GetErrorString(result));
}

gnn_status link_gpus(gnn_device *const *devices, int n_devices, const gnn_link_place *place, gnn_error *err)
{
    assert(n_devices > 0);
    Link *link = new (std::nothrow) Link;
    if (!link) return fail(err, GNN_ENOMEM, "out of memory");
    for (; link->n < n_devices; link->n++) link->cards[link->n] = static_cast<Card *>(devices[link->n]);
    link->n_ranks = place ? place->n_ranks : link->n;
    gnn_status rc = load(link->nccl, place != nullptr, err);
    if (!rc) rc = connect(*link, place, err);
    if (rc) delete link;
    else
        for (int r = 0; r < n_devices; r++) link->cards[r]->link = link;
    return rc;
}

void unlink_gpus(gnn_device *any)
{
    Gpu gpu(any);
    Link *link = gpu.card.link;
    {
        Lull lull(gpu); /* It must end before the gate is deleted. */
    }
    for (int r = 0; r < link->n; r++) {
        if (!link->aborted) link->nccl.CommDestroy(link->comms[r]);
        link->cards[r]->link = nullptr;
    }
    delete link;
}

/* Has `call` queue each rank's part of one group. `doing` names the work in a GPU's failure, and `refusal` in NCCL's.
 */
template <typename Call>
static gnn_status queue_group(gnn_device *any, const char *doing, const char *refusal, gnn_error *err, Call call)
{
    Link &link = *static_cast<Card *>(any)->link;
    std::lock_guard<std::recursive_mutex> hold(link.gate);
    if (link.aborted) return fail(err, GNN_EDEVICE, "cuda:%d: %s failed: %s", link.culprit, doing, link.failure);
    int result = link.nccl.GroupStart();
    for (int r = 0; r < link.n && result == Nccl::success; r++)
        result = call(link, r, link.cards[r]->streams[GNN_COLLECTIVE_STREAM]);
    int ended = link.nccl.GroupEnd();
    if (result == Nccl::success) result = ended;

    gnn_status rc = GNN_OK;
    for (int r = 0; r < link.n && !rc; r++) {
        Gpu gpu(link.cards[r], GNN_COLLECTIVE_STREAM);
        gpu.count(GNN_LAUNCHES);
        gpu.mark(GNN_FENCE_REDUCED);
        rc = gpu.status(doing, err); /* A GPU's own failure says more than NCCL's. */
        if (rc) blame(link, gpu.culprit, gpu.failure);
    }
    if (!rc && result != Nccl::success) {
        rc = fail(err, GNN_EDEVICE, "%s: %s", refusal, link.nccl.GetErrorString(result));
        blame(link, any->index, refusal);
    }
    if (rc) abort_all(link);
    return rc;
}

gnn_status all_reduce(gnn_device *any, float *const *arrays, int64_t n, gnn_error *err)
{
    return queue_group(any, "summing gradients", "NCCL cannot sum the gradients", err,
                       [=](Link &link, int r, cudaStream_t stream) {
                           return link.nccl.AllReduce(arrays[r], arrays[r], size_t(n), Nccl::float32, Nccl::sum,
                                                      link.comms[r], stream);
                       });
}

gnn_status exchange_rows(gnn_device *any, const gnn_transfer *transfers, gnn_error *err)
{
    return queue_group(
        any, "exchanging rows", "NCCL cannot exchange rows", err, [=](Link &link, int r, cudaStream_t stream) {
            gnn_transfer t = transfers[r];
            int result = Nccl::success;
            for (int peer = 0; peer < link.n_ranks && result == Nccl::success; peer++) {
                size_t n_out = size_t(t.n_sent[peer]) * size_t(t.width),
                       n_in = size_t(t.n_received[peer]) * size_t(t.width);
                result = link.nccl.Send(t.sent, n_out, Nccl::float32, peer, link.comms[r], stream);
                if (result == Nccl::success)
                    result = link.nccl.Recv(t.received, n_in, Nccl::float32, peer, link.comms[r], stream);
                t.sent += n_out, t.received += n_in;
            }
            return result;
        });
}

void check_link(Gpu &gpu)
{
    if (!gpu.card.link) return;
    Link &link = *gpu.card.link;
    std::unique_lock<std::recursive_mutex> hold(link.gate, std::try_to_lock);
    if (!hold) return;
    for (int r = 0; r < link.n && !link.failure; r++) {
        /* NCCL does not notice a dead partner, whose own thread may be waiting at the gate. */
        int index = link.cards[r]->index, result = Nccl::success;
        cudaError_t state = cudaEventQuery(link.cards[r]->fences[GNN_FENCE_REDUCED]);
        if (state != cudaSuccess && state != cudaErrorNotReady) blame(link, index, cudaGetErrorString(state));
        else link.nccl.CommGetAsyncError(link.comms[r], &result);
        if (result == Nccl::success || result == Nccl::in_progress) continue;
        snprintf(link.async_failure, sizeof link.async_failure, "NCCL on cuda:%d says: %s", index,
                 link.nccl.GetErrorString(result));
        blame(link, index, link.async_failure);
    }
    cudaGetLastError();
    if (link.failure) gpu.failure = link.failure, gpu.culprit = link.culprit;
}

Lull::Lull(Gpu &gpu) : link(gpu.card.link)
{
    if (!link) return;
    link->gate.lock();
    for (int r = 0; r < link->n && !link->aborted; r++) {
        if (gpu.await(*link->cards[r], GNN_FENCE_REDUCED)) continue;
        blame(*link, gpu.culprit, gpu.failure);
        abort_all(*link);
    }
}

Lull::~Lull()
{
    if (link) link->gate.unlock();
}
