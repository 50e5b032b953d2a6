/* Turns the signals that simulated memory provokes into findings. */
#ifndef GNN_SIM_FAULTS_H
#define GNN_SIM_FAULTS_H

namespace sim
{

/* Installs the handlers once. Faults that have nothing to do with the simulator go to the earlier handler. */
void explain_faults();

} // namespace sim

#endif
