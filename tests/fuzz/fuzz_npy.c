#include "tests/fuzz/fuzz.h"

bool fuzz_file(const char *path)
{
    fuzz_stream(path, true);
    return fuzz_stream(path, false);
}
