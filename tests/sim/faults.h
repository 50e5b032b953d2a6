/* Handles the signals that simulated memory provokes: exposes what the running work may reach, or makes a finding. */
#ifndef GNN_SIM_FAULTS_H
#define GNN_SIM_FAULTS_H

namespace sim
{

/* Installs the handlers, anew each time because cmocka replaces them for each test. Faults that have nothing to do with
 * the simulator go to the earlier handler. */
void handle_faults();

} // namespace sim

#endif
