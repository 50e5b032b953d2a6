/* Maps as .npy files, by the user's ids. */
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "sampler/partition/partition.h"

enum { HEADER_BYTES = 128, MAX_HEADER_BYTES = 4096, PIECE = 4096 };
static const char magic[] = "\x93NUMPY";

typedef struct map_file {
    const char *path;
    const gnn_graph *graph;
    uint8_t *owner;
    int n_parts, type;
    uint8_t *entries; /* in writing */
    int fd, item_bytes;
    bool is_signed, is_big_endian;
    int64_t start;
} map_file;

static gnn_status in_order_of_ids(map_file *f, gnn_reader *reader, gnn_scan_fn *visit, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (f->type = 0; f->type < f->graph->topology.n_types && !rc; f->type++) {
        const gnn_array *by_id = gnn_store_array(f->graph->store, GNN_OF_TYPE, f->type, GNN_BY_ID);
        rc = gnn_array_scan(reader, by_id, 0, gnn_array_describe(by_id)->n_rows, visit, f, err);
    }
    return rc;
}

static gnn_status check_nodes(const map_file *f, const gnn_node *nodes, int64_t n, gnn_error *err)
{
    int64_t n_nodes = gnn_store_type(f->graph->store, f->type)->n_nodes;
    for (int64_t i = 0; i < n; i++)
        if (nodes[i] >= n_nodes)
            return gnn_fail(err, GNN_ECORRUPT, "%s: the store names a node that it lacks", f->graph->path);
    return GNN_OK;
}

/* What follows a key of the header's dictionary, or "". */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": (") : "";
}

static gnn_status read_header(map_file *f, gnn_error *err)
{
    char bytes[MAX_HEADER_BYTES + 1] = {0};
    size_t got;
    struct stat about;
    if (fstat(f->fd, &about)) return gnn_fail_errno(err, "%s", f->path);
    gnn_status rc = gnn_read_at(f->fd, f->path, bytes, MAX_HEADER_BYTES, 0, &got, err);
    if (rc) return rc;
    if (!memcmp(bytes, "\x1f\x8b", 2) || !memcmp(bytes, "PK", 2))
        return gnn_fail(err, GNN_EINPUT, "%s: this is %s; unpack the map's .npy file from it", f->path,
                        *bytes == 'P' ? "a zip or .npz archive" : "a gzip file");
    int lead = bytes[6] == 1 ? 10 : 12;
    uint32_t length = 0;
    memcpy(&length, bytes + 8, (size_t)lead - 8);
    f->start = (int64_t)lead + length;
    if (memcmp(bytes, magic, strlen(magic)) != 0 || f->start > (int64_t)got)
        return gnn_fail(err, GNN_EINPUT, "%s: this is no .npy file; a map comes from gnn-partition or numpy.save",
                        f->path);
    bytes[f->start] = 0;
    const char *dtype = value_of(bytes + lead, "descr");
    if (*dtype == '[')
        return gnn_fail(err, GNN_EINPUT, "%s: a map holds integers, and this array holds records", f->path);
    if (strlen(dtype) < 4 || !strchr("iu", dtype[1]) || !strchr("1248", dtype[2]))
        return gnn_fail(err, GNN_EINPUT, "%s: a map holds integers, and this array's dtype is '%.*s'", f->path,
                        (int)strspn(dtype, "<>|=?bcfiumMOSUV0123456789"), dtype);
    f->is_big_endian = dtype[0] == '>', f->is_signed = dtype[1] == 'i', f->item_bytes = dtype[2] - '0';
    char *rest;
    int64_t n = strtoll(value_of(bytes + lead, "shape"), &rest, 10);
    if (strncmp(rest, ",)", 2) != 0 && strncmp(rest, ", 1)", 4) != 0)
        return gnn_fail(err, GNN_EINPUT, "%s: a map is a vector with a part for each node, and this array is not",
                        f->path);
    if (n != f->graph->n_nodes)
        return gnn_fail(err, GNN_EINPUT, "%s: the map has %" PRId64 " entries, and %s has %" PRId64 " nodes", f->path,
                        n, f->graph->path, f->graph->n_nodes);
    if (about.st_size < f->start + n * f->item_bytes)
        return gnn_fail(err, GNN_EINPUT, "%s: the file is cut short after %" PRId64 " of its %" PRId64 " entries",
                        f->path, (about.st_size - f->start) / f->item_bytes, n);
    return GNN_OK;
}

static int64_t entry_at(const map_file *f, const uint8_t *bytes)
{
    int top = f->is_big_endian ? 0 : f->item_bytes - 1, step = f->is_big_endian ? 1 : -1;
    uint64_t value = f->is_signed && bytes[top] >> 7 ? UINT64_MAX : 0;
    for (int i = 0; i < f->item_bytes; i++) value = value << 8 | bytes[top + i * step];
    return (int64_t)value;
}

static gnn_status read_entries(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    const map_file *f = context;
    const gnn_node *nodes = rows;
    int64_t base = f->graph->topology.first_of_type[f->type];
    uint8_t piece[PIECE * sizeof(int64_t)];
    gnn_status rc = check_nodes(f, nodes, n, err);
    for (int64_t i = 0; i < n && !rc; i++) {
        int64_t entry = base + first + i;
        if (i % PIECE == 0)
            rc = gnn_read_at(f->fd, f->path, piece, (size_t)(gnn_min(PIECE, n - i) * f->item_bytes),
                             f->start + entry * f->item_bytes, NULL, err);
        if (rc) break;
        int64_t part = entry_at(f, piece + i % PIECE * f->item_bytes);
        bool is_negative = f->is_signed && part < 0;
        if (part < 0 || part >= f->n_parts)
            return gnn_fail(
                err, GNN_EINPUT, "%s: entry %" PRId64 " is part %s%" PRIu64 ", and the devices have parts 0 to %d",
                f->path, entry, is_negative ? "-" : "", is_negative ? -(uint64_t)part : (uint64_t)part, f->n_parts - 1);
        f->owner[base + nodes[i]] = (uint8_t)part;
    }
    return rc;
}

gnn_status gnn_owners_read(const char *path, const gnn_graph *graph, gnn_reader *reader, int n_parts,
                           gnn_owners *owners, gnn_error *err)
{
    map_file f = {.path = path, .graph = graph, .n_parts = n_parts, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (f.fd < 0) return gnn_fail_errno(err, "%s", path);
    gnn_status rc = read_header(&f, err);
    if (!rc) rc = gnn_buffer_alloc(&owners->of_node, (size_t)graph->n_nodes, 1, err);
    owners->n_ranks = n_parts, f.owner = owners->of_node.data;
    if (!rc) rc = in_order_of_ids(&f, reader, read_entries, err);
    close(f.fd);
    return rc;
}

static gnn_status put_entries(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    const map_file *f = context;
    const gnn_node *nodes = rows;
    int64_t base = f->graph->topology.first_of_type[f->type];
    gnn_status rc = check_nodes(f, nodes, n, err);
    for (int64_t i = 0; i < n && !rc; i++) f->entries[base + first + i] = f->owner[base + nodes[i]];
    return rc;
}

static void put_header(char *out, int64_t n)
{
    int used =
        snprintf(out, HEADER_BYTES, "%s\1%c%c%c{'descr': '|i1', 'fortran_order': False, 'shape': (%" PRId64 ",), }",
                 magic, 0, HEADER_BYTES - 10, 0, n);
    memset(out + used, ' ', (size_t)(HEADER_BYTES - used));
    out[HEADER_BYTES - 1] = '\n';
}

gnn_status gnn_owners_write(const char *path, const gnn_graph *graph, gnn_reader *reader, const gnn_owners *owners,
                            gnn_error *err)
{
    size_t bytes = HEADER_BYTES + (size_t)graph->n_nodes;
    gnn_buffer file = {0};
    char *folder = gnn_format("%s", path), *name = gnn_format("%s", path);
    gnn_status rc =
        folder && name ? gnn_buffer_alloc(&file, bytes, 1, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!rc) {
        put_header(file.data, graph->n_nodes);
        map_file f = {.graph = graph, .owner = owners->of_node.data, .entries = (uint8_t *)file.data + HEADER_BYTES};
        rc = in_order_of_ids(&f, reader, put_entries, err);
    }
    if (!rc) rc = gnn_write_file(dirname(folder), basename(name), file.data, bytes, err);
    gnn_buffer_free(&file);
    gnn_free(folder), gnn_free(name);
    return rc;
}
