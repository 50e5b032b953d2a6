/* The GNN_SIM_* variables, which docs/simulator.md explains. A bad value is a finding. */
#ifndef GNN_SIM_SETTINGS_H
#define GNN_SIM_SETTINGS_H

#include <stddef.h>

namespace sim
{

constexpr int max_devices = 16;

enum class Order { forward, reverse, random };
enum class Peers { all, none, pairs };
enum class Failure { kernel, alloc, nccl, wedge, none };

struct Injection {
    Failure kind;
    int device;
    long nth; /* from 1 */
};

struct Settings {
    int n_devices;
    size_t device_bytes;
    Order order;
    long seed;
    Peers peers;
    bool refuses_nccl, refuses_sums;
    int patience_seconds;
    Injection injection;
};
const Settings &settings();

} // namespace sim

#endif
