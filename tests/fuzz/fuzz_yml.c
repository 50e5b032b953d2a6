#include "tests/fuzz/layout.h"

bool fuzz_file(const char *path)
{
    return fuzz_layout(&gnn_layout_schema, path);
}
