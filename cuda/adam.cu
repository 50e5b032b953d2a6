/* The optimizer: one launch for all parameters. */
#include "cuda/layout.cuh"

static __global__ void update_weights(int64_t n, gnn_adam_step step)
{
    if (team_row() < n) gnn_adam_update(&step, team_row());
}

void adam_step(Gpu &gpu, const gnn_adam_step &step)
{
    dim3 block = teams_for(1, 1);
    LAUNCH_TEAMS(gpu, update_weights, step.n, block, step);
}
