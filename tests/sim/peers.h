/* Which devices' memory a kernel may touch. */
#ifndef GNN_SIM_PEERS_H
#define GNN_SIM_PEERS_H

#include "tests/sim/machine.h"

namespace sim
{

/* The device itself, and the peers to which it has enabled access so far. */
DeviceSet reach_of(int device);

} // namespace sim

#endif
