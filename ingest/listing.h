/* What a layout finds in one place: the arrays of a .npz or .pt, or the tables of a folder. It takes those that it
 * knows by name, and the rest get a note, so that nothing goes missing in silence. */
#ifndef GNN_INGEST_LISTING_H
#define GNN_INGEST_LISTING_H

#include "ingest/layout.h"

/* The zero value is empty. */
typedef struct gnn_listing {
    gnn_path place;
    const char *suffixes; /* NULL for an archive */
    json_t *paths;        /* by name, of what has not been taken */
} gnn_listing;

/* A place that is "" is empty. A folder's names are those of its entries that end with one of `suffixes`, such as
 * ".csv.gz|.csv", less that suffix; the earlier suffix wins, and "/" stands for folders. Closing is due on failure too.
 */
gnn_status gnn_listing_open(gnn_listing *l, const char *place, const char *suffixes, gnn_error *err);
/* Notes what is left, unless `d` is NULL or one of its flags names it. */
void gnn_listing_close(gnn_listing *l, const gnn_description *d);

/* Leaves *path alone if there is no such name. `path` may be NULL. */
bool gnn_listing_take(gnn_listing *l, const char *name, gnn_path *path);
gnn_status gnn_listing_need(gnn_listing *l, const char *name, gnn_path *path, gnn_error *err);
/* Takes the first that is left, and copies its name. */
bool gnn_listing_next(gnn_listing *l, gnn_path *name, gnn_path *path);
/* The names that are left, joined by commas. */
gnn_path gnn_listing_names(const gnn_listing *l);

#endif
