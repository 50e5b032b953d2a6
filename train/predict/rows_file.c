#include "train/predict/rows_file.h"

#include <stdlib.h>

#include "base/io.h"
#include "ingest/clicks.h"

gnn_status gnn_rows_file_ingest(const char *path, const gnn_store *like, const gnn_train_options *machine,
                                const gnn_observer *observer, gnn_store_fn *use, void *context, gnn_error *err)
{
    char *folder = gnn_format("%s/.gnn-predict-XXXXXX", machine->scratch);
    if (!folder) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = mkdtemp(folder) ? GNN_OK : gnn_fail_errno(err, "%s: cannot create a folder", machine->scratch);
    if (!rc) {
        char *store_path = gnn_format("%s/rows", folder);
        gnn_build_options how = {.memory = machine->memory, .threads = machine->threads};
        rc = store_path ? gnn_ingest_clicks_like(path, like, store_path, &how, observer, err)
                        : gnn_fail(err, GNN_ENOMEM, "out of memory");
        if (!rc) rc = use(context, store_path, err);
        gnn_remove_tree(folder);
        gnn_free(store_path);
    }
    gnn_free(folder);
    return rc;
}
