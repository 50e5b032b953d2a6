/* NVTX ranges, which only have to nest. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "tests/sim/machine.h"

static thread_local int depth;

extern "C" int nvtxRangePushA(const char * /* name */)
{
    if (depth == 16) sim::finding("NVTX ranges are started and never ended");
    return depth++;
}

extern "C" int nvtxRangePop()
{
    if (!depth) sim::finding("an NVTX range is ended that was never started");
    return --depth;
}
