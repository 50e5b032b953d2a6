/* Private to store/: the locked, hidden folder in which a store is built, and the rename that publishes it.
 *
 *     PARENT/.NAME.partial/lock       held with flock, so a killed writer's lock dies with it
 *                         /store/     becomes PARENT/NAME
 *                         /scratch/   the caller's temporary files */
#ifndef GNN_STORE_DRAFT_H
#define GNN_STORE_DRAFT_H

#include <stdbool.h>

#include "base/error.h"

typedef struct gnn_draft {
    const char *path; /* as the user spelt it */
    char *target;     /* the same, resolved */
    char *parent, *root, *lock, *store, *scratch;
    int lock_fd;
    bool force, locked;
} gnn_draft;

/* Fills a zeroed draft, which borrows `path` and must be discarded after a failure too. */
gnn_status gnn_draft_begin(gnn_draft *d, const char *path, bool force, gnn_error *err);
gnn_status gnn_draft_publish(gnn_draft *d, gnn_error *err);
void gnn_draft_discard(gnn_draft *d);

#endif
