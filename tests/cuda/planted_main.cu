/* Usage: planted SCENARIO bug|control. Exits with 0 for a right result and 1 for a wrong one, unless the simulator
 * stops it first. With no arguments, lists the scenarios. */
#include <stdio.h>
#include <string.h>

#include "tests/cuda/planted.h"

constexpr size_t array_bytes = n_items * sizeof(int);

Rig::Rig()
{
    cudaSetDevice(0);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&other_stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    cudaHostAlloc(&host, array_bytes, cudaHostAllocDefault);
    cudaMalloc(&in, array_bytes);
    cudaMalloc(&out, array_bytes);
    for (int i = 0; i < n_items; i++) host[i] = i;
    upload(in, stream);
    cudaStreamSynchronize(stream);
}

Rig::~Rig()
{
    cudaFree(out);
    cudaFree(in);
    cudaFreeHost(host);
    cudaEventDestroy(event);
    cudaStreamDestroy(other_stream);
    cudaStreamDestroy(stream);
}

void Rig::upload(int *to, cudaStream_t on) const
{
    cudaMemcpyAsync(to, host, array_bytes, cudaMemcpyHostToDevice, on);
}

void Rig::download(cudaStream_t on) const
{
    cudaMemcpyAsync(host, out, array_bytes, cudaMemcpyDeviceToHost, on);
}

void Rig::clear_out() const
{
    cudaMemsetAsync(out, 0, array_bytes, stream);
}

bool Rig::out_is(int first, int step, int n) const
{
    download(stream);
    cudaStreamSynchronize(stream);
    for (int i = 0; i < n; i++)
        if (host[i] != first + step * i) return false;
    return true;
}

int main(int argc, char **argv)
{
    for (const auto &group :
         {kernel_scenarios(), host_scenarios(), peer_scenarios(), nccl_scenarios(), setting_scenarios()})
        for (const Scenario &scenario : group) {
            if (argc == 1) puts(scenario.name);
            if (argc != 3 || strcmp(argv[1], scenario.name) != 0) continue;
            Rig rig;
            if (scenario.is_right(rig, !strcmp(argv[2], "bug"))) return 0;
            fputs("wrong result\n", stderr);
            return 1;
        }
    return argc == 1 ? 0 : 2;
}
