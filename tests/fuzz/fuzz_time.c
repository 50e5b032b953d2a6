/* The text of a time. One that parses must come back the same from its own digits. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "ingest/times.h"
#include "store/schema.h"
#include "tests/fuzz/fuzz.h"

bool fuzz_file(const char *path)
{
    char line[256];
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    char *text = gnn_format("%s", line); /* exact, so that an overrun is seen */
    gnn_time time, again;
    const bool parsed = !gnn_time_parse(text, &time);
    gnn_free(text);
    if (!parsed) return false;
    assert(time.digits >= 0 && time.digits <= GNN_MAX_TIME_DIGITS);
    snprintf(line, sizeof line, "%" PRId64 "e-%d", time.units, time.digits);
    const bool same = !gnn_time_parse(line, &again) && again.units == time.units && again.digits == time.digits;
    assert(same && !gnn_time_precedes(time, again));
    return same;
}
