/* A fuzz target defines fuzz_file. Bad input may fail in any orderly way; the sanitizers catch the rest. */
#ifndef GNN_TESTS_FUZZ_H
#define GNN_TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns whether anything was read from the file without an error. */
bool fuzz_file(const char *path);

/* Opens a stream and reads its first rows as each type of cell. Returns whether any type would do. */
bool fuzz_stream(const char *name, bool pairs);
/* The same for some of a .npz or .pt file's keys. */
bool fuzz_keys(const char *path);

/* Writes the bytes to a temporary file, and passes that to fuzz_file. */
bool fuzz_bytes(const uint8_t *data, size_t size);

#endif
