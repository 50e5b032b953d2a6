/* A team of threads that do the same job side by side and meet on the way: one for each device. Unlike the tasks of a
 * parallel loop, members all run at once, so they may wait for each other. The first failure sticks to the team, and
 * frees every member that waits. */
#ifndef GNN_BASE_TEAM_H
#define GNN_BASE_TEAM_H

#include "base/error.h"

typedef struct gnn_team gnn_team;
typedef gnn_status gnn_member_fn(void *context, int member, gnn_error *err);
/* Called on the thread of gnn_team_run as soon as a member fails, to free others from waits that the team cannot see.
 */
typedef void gnn_alarm_fn(void *context, const gnn_error *cause);

/* A team of one has no thread, and runs on its caller's. */
gnn_status gnn_team_create(int n_members, gnn_team **out, gnn_error *err);
void gnn_team_destroy(gnn_team *t);

/* Has every member call `job`, waits for all, and returns the first failure. */
gnn_status gnn_team_run(gnn_team *t, gnn_member_fn *job, gnn_alarm_fn *alarm, void *context, gnn_error *err);
/* For every member, from its job. The last to arrive calls `deed` while the others wait. */
gnn_status gnn_team_meet(gnn_team *t, int member, gnn_member_fn *deed, void *context, gnn_error *err);

#endif
