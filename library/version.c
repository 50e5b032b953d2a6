#include "include/gnnstream.h"

const char *gnn_version(void)
{
    return GNN_VERSION;
}
