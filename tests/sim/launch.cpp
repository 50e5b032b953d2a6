/* Checks a launch against CUDA's limits, queues it, and later runs its blocks one at a time. */
#include <link.h>
#include <string.h>

#include "tests/sim/block.h"
#include "tests/sim/checker.h"
#include "tests/sim/counts.h"
#include "tests/sim/memory.h"
#include "tests/sim/peers.h"
#include "tests/sim/streams.h"

struct TlsIndex {
    size_t module, offset;
};
extern "C" void *__tls_get_addr(TlsIndex *index);

namespace sim
{

struct ModuleSearch {
    const void *code;
    KernelMemory memory;
};

static int inspect_module(dl_phdr_info *module, size_t, void *data)
{
    KernelMemory memory = {};
    for (const ElfW(Phdr) *p = module->dlpi_phdr; p < module->dlpi_phdr + module->dlpi_phnum; p++) {
        if (p->p_type == PT_TLS) memory.shared.bytes = p->p_memsz;
        if (p->p_type == PT_LOAD && !(p->p_flags & PF_W))
            memory.constants = {module->dlpi_addr, p->p_vaddr + p->p_memsz};
    }
    auto &search = *static_cast<ModuleSearch *>(data);
    if (!memory.constants.holds(search.code, 1)) return 0;
    TlsIndex first = {module->dlpi_tls_modid, 0};
    if (memory.shared.bytes) memory.shared.start = uintptr_t(__tls_get_addr(&first));
    search.memory = memory;
    return 1;
}

/* __shared__ variables are the thread-local storage of the kernel's module, as this host thread sees it. */
static KernelMemory memory_of(const Kernel &kernel)
{
    ModuleSearch search = {reinterpret_cast<const void *>(kernel.run), {}};
    if (!dl_iterate_phdr(inspect_module, &search)) finding("%s: its module is not loaded any more", kernel.name);
    search.memory.arguments = {uintptr_t(kernel.closure), kernel.closure_bytes};
    return search.memory;
}

static uint64_t volume(dim3 box)
{
    return uint64_t(box.x) * box.y * box.z;
}

static void run_grid(const Kernel &kernel)
{
    KernelMemory memory = memory_of(kernel);
    std::vector<unsigned> turns(volume(kernel.grid));
    take_turns(turns.data(), turns.size());
    for (unsigned block : turns) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
        if (memory.shared.bytes) memset(reinterpret_cast<void *>(memory.shared.start), 0xFF, memory.shared.bytes);
        check_new_block(memory);
        run_block(kernel, block);
    }
    check_red_zones(kernel.name);
}

static void check_limits(const Kernel &kernel)
{
    dim3 g = kernel.grid, b = kernel.block;
    if (!volume(g) || volume(g) > INT32_MAX || g.y > 65535 || g.z > 65535)
        finding("%s: invalid grid (%u, %u, %u)", kernel.name, g.x, g.y, g.z);
    if (!volume(b) || volume(b) > max_block_threads || b.z > 64)
        finding("%s: invalid block (%u, %u, %u)", kernel.name, b.x, b.y, b.z);
}

void submit(const Kernel &kernel, cudaStream_t stream, const void *const *pointers, size_t n_pointers)
{
    ApiCall call;
    int device = current_device();
    check_limits(kernel);
    for (size_t i = 0; i < n_pointers; i++)
        if (pointers[i]) reachable_range(kernel.name, device, reach_of(device), pointers[i], 0);

    const char *bytes = static_cast<const char *>(kernel.closure);
    std::vector<char> arguments(bytes, bytes + kernel.closure_bytes);
    Work *work = enqueue(kernel.name, stream, [queued = kernel, arguments]() mutable {
        queued.closure = arguments.data();
        run_grid(queued);
    });
    if (!work) return;
    tally(device, Count::kernels);
    work->reach = reach_of(device);
    work->endless = is_due(Failure::wedge, device);
    if (is_due(Failure::kernel, device)) work->run = [=] { fail_device(device); };
}

} // namespace sim
