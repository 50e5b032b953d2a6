/* Small CUDA programs, each of which can be run with one planted bug or without it. They show that the simulator
 * catches the bug, and that it has nothing to say about the correct twin. */
#ifndef GNN_TESTS_CUDA_PLANTED_H
#define GNN_TESTS_CUDA_PLANTED_H

#include <cuda_runtime.h>

#include <vector>

constexpr int n_items = 128; /* of each array; also the threads of a launch */

/* Owns what a scenario needs, on device 0. */
struct Rig {
    cudaStream_t stream, other_stream;
    cudaEvent_t event;
    int *host;     /* pinned; starts as 0, 1, 2... */
    int *in, *out; /* `in` starts as 0, 1, 2... and `out` uninitialised */

    Rig();
    ~Rig();
    void upload(int *to, cudaStream_t on) const;
    void download(cudaStream_t on) const;
    void clear_out() const;
    /* Whether out[i] == first + step * i for all i < n, once `stream` has finished. */
    bool out_is(int first, int step, int n = n_items) const;
};

struct Scenario {
    const char *name;
    bool (*is_right)(Rig &rig, bool bug);
};
#define SCENARIO(function)                                                                                             \
    Scenario                                                                                                           \
    {                                                                                                                  \
#function, function                                                                                            \
    }

std::vector<Scenario> kernel_scenarios();
std::vector<Scenario> host_scenarios();
std::vector<Scenario> peer_scenarios();
std::vector<Scenario> nccl_scenarios();
std::vector<Scenario> setting_scenarios();

#endif
