/* fuzz_NAME SEED...: without libFuzzer, runs a target on its seeds and on mutations that are the same every time.
 * After a crash, the input is left in $TMPDIR/gnn-fuzz-XXXXXX. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "tests/fuzz/fuzz.h"

enum { N_MUTATIONS = 6000, MAX_BYTES = 1 << 16, MAX_EDITS = 3, MAX_RUN = 16 };

/* Returns the new size. */
static size_t edit(uint8_t *data, size_t size, gnn_key key)
{
    const size_t at = gnn_below(gnn_key_fold(key, 0), size), other = gnn_below(gnn_key_fold(key, 1), size);
    const size_t run = 1 + gnn_below(gnn_key_fold(key, 2), gnn_min(MAX_RUN, size - gnn_max(at, other)));
    const uint8_t byte = (uint8_t)gnn_key_fold(key, 3);
    switch (gnn_below(gnn_key_fold(key, 4), 8)) {
    case 0: return at;
    case 1: memmove(data + at, data + at + run, size - at - run); return size - run;
    case 2: memmove(data + at + run, data + at, size - at); return size + run;
    case 3: memmove(data + at, data + other, run); break;
    case 4: memset(data + at, byte & 1 ? 0xff : 0, run); break;
    case 5: data[at] = byte; break;
    default: data[at] ^= 1 << byte % 8;
    }
    return size;
}

int main(int argc, char **argv)
{
    static uint8_t seed[MAX_BYTES], mutant[MAX_BYTES + MAX_EDITS * MAX_RUN];
    int n_read = 0, n_refused = 0;
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file) return perror(argv[i]), 1;
        const size_t size = fread(seed, 1, sizeof seed, file);
        fclose(file);
        fuzz_bytes(seed, size);
        for (int k = 0; k < N_MUTATIONS / (argc - 1); k++) {
            const gnn_key key = gnn_key_fold(size, (uint64_t)k);
            size_t n = size;
            memcpy(mutant, seed, size);
            for (int e = 0; n && e <= k % MAX_EDITS; e++) n = edit(mutant, n, gnn_key_fold(key, (uint64_t)e));
            ++*(fuzz_bytes(mutant, n) ? &n_read : &n_refused);
        }
    }
    printf("%d mutations were read and %d refused\n", n_read, n_refused);
    return !n_read || !n_refused; /* Either would mean that the target misses its reader. */
}
