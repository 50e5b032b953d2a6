/* A headerless array whose first line ends its own name, which tries types, widths and indices. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "tests/fuzz/fuzz.h"

bool fuzz_file(const char *path)
{
    char line[256] = "";
    FILE *file = fopen(path, "rb");
    bool has_line = file && fgets(line, sizeof line, file);
    if (file) fclose(file);
    char *name = gnn_format("%s:%.*s", path, (int)strcspn(line, "\n/"), line);
    bool was_read = has_line && fuzz_stream(name, line[0] == 'i');
    gnn_free(name);
    return was_read;
}
