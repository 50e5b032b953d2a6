/* Arrays, by name. A name is one of these, and may end with an index such as [3], [:,0] or [1:]:
 *
 *   FILE.npy   FILE.npz:KEY   FILE.pt   FILE.pt:KEY/SUBKEY   FILE:float32x128
 *
 * A format's reader (npy.c, torch.c, raw.c) only finds a view, which says where the values lie. array_stream.c makes
 * rows of any view, and array_file.c fetches its bytes. gnn_stream_open takes these names; the rest is for layouts. */
#ifndef GNN_INGEST_ARRAYS_H
#define GNN_INGEST_ARRAYS_H

#include "ingest/stream.h"

/* Goes by the spelling alone. */
bool gnn_is_array_name(const char *name);
/* Whether this is a .npz, or a .pt file that holds a dict, tuple or list of arrays. */
bool gnn_holds_keys(const char *path);

/* Passes each key of a .npz or .pt file to `visit`, in the file's order. A .pt file that is one array has the key "".
 */
typedef void gnn_key_fn(void *context, const char *key);
gnn_status gnn_list_keys(const char *path, gnn_key_fn *visit, void *context, gnn_error *err);

#endif
