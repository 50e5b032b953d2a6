/* Values with no header, as NumPy's tofile and memmap write them: FILE:float32x128 is rows of 128, little-endian. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/io.h"
#include "ingest/array_formats.h"

static const struct {
    const char *name;
    char kind;
    int bytes;
} types[] = {
    {"bool", 'b', 1},     {"int8", 'i', 1},    {"int16", 'i', 2},   {"int32", 'i', 4},  {"int64", 'i', 8},
    {"uint8", 'u', 1},    {"uint16", 'u', 2},  {"uint32", 'u', 4},  {"uint64", 'u', 8}, {"float16", 'f', 2},
    {"bfloat16", 'B', 2}, {"float32", 'f', 4}, {"float64", 'f', 8},
};

bool gnn_raw_parse(const char *text, size_t length, gnn_item *item, int64_t *width)
{
    for (size_t i = 0; i < GNN_COUNT_OF(types); i++) {
        size_t n = strlen(types[i].name);
        if (length < n + 2 || memcmp(text, types[i].name, n) != 0 || text[n] != 'x') continue;
        *item = (gnn_item){.kind = types[i].kind, .bytes = types[i].bytes};
        *width = strtoll(text + n + 1, NULL, 10);
        return n + 1 + strspn(text + n + 1, "0123456789") == length;
    }
    return false;
}

gnn_status gnn_raw_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err)
{
    gnn_view v = {gnn_plain_extent(0, in->bytes), .n_dims = 2};
    char start[sizeof GNN_NPY_MAGIC] = "";
    gnn_status rc = gnn_read_at(in->fd, in->path, start, sizeof start - 1, 0, &(size_t){0}, err);
    if (rc) return rc;
    if (!strcmp(start, GNN_NPY_MAGIC))
        return gnn_fail(err, GNN_EUSAGE, "%s has a .npy header, which gives its type; leave out ':%s'", in->path,
                        in->key);
    if (!gnn_raw_parse(in->key, strlen(in->key), &v.item, &v.shape[1]) || !v.shape[1] || v.shape[1] > GNN_BATCH_CELLS)
        return gnn_fail(err, GNN_EUSAGE, "%s: expected a width from 1 to %" PRId64, in->name, GNN_BATCH_CELLS);
    const int64_t row_bytes = v.shape[1] * v.item.bytes;
    v.shape[0] = in->bytes / row_bytes;
    if (gnn_view_pack(&v, false) == in->bytes) return gnn_view_open(in, v, out, err);
    return gnn_fail(err, GNN_EINPUT, "%s: %" PRId64 " bytes are not a whole number of rows of %" PRId64 " bytes",
                    in->name, in->bytes, row_bytes);
}
