#include "tests/fuzz/fuzz.h"

bool fuzz_file(const char *path)
{
    return fuzz_keys(path);
}
