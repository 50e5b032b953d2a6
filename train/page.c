#include "train/page.h"

gnn_status gnn_page_save(const char *folder, const json_t *about, const json_t *summary, gnn_error *err)
{
    (void)folder, (void)about, (void)summary, (void)err;
    return GNN_OK;
}
