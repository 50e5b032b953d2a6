/* Carries a failure of the system out of code that has no status to return, and keeps its consequences from being
 * published. A command runs inside a guard.
 *
 * JSON is built without a check at each call. Instead, once a guard holds a failure, such as that of one of Jansson's
 * allocations, all of those on its thread fail. Nothing can then be dumped or parsed, as both allocate. */
#ifndef GNN_BASE_GUARD_H
#define GNN_BASE_GUARD_H

#include "base/error.h"

/* Guards nest, and are of one thread. */
void gnn_guard_begin(void);
/* Returns the failure held, of which `rc` may be only a consequence, or else `rc`. */
gnn_status gnn_guard_end(gnn_status rc, gnn_error *err);
/* Returns the failure held. Call it before publishing what takes no dump of JSON. */
gnn_status gnn_guard_check(gnn_error *err);

/* For a look at a file where failure means "no". Returns whether `rc` is one, and has the guard hold it if it tells of
 * the machine and not of the file, since the answer is then unknown. */
bool gnn_probe_fails(gnn_status rc, const gnn_error *cause);

#endif
