/* What the rest of the simulator asks of its NCCL. */
#ifndef GNN_SIM_COLLECTIVES_H
#define GNN_SIM_COLLECTIVES_H

namespace sim
{

/* Allocating and freeing can wait for other GPUs, and so deadlock with a collective. One is in flight from its first
 * call until the host has seen it end on some rank, or has aborted every rank that called. */
void check_no_collective_in_flight(const char *user);

} // namespace sim

#endif
