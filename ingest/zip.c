/* libarchive would not do here: it tells no member's offset, which reading in place needs, and it does not compare a
 * name's two copies. No CRC covers a name, so without that a damaged one would make an array vanish. */
#include "ingest/zip.h"

#include <inttypes.h>
#include <string.h>

#include "base/io.h"

enum { END_BYTES = 22, LOCATOR_BYTES = 20, END64_BYTES = 56, ENTRY_BYTES = 46, LOCAL_BYTES = 30 }; /* of records */
enum { MAX_FIELD_BYTES = 65535, MAX_MEMBERS = 65536, MAX_DEFLATE_RATIO = 1032 };
enum { STORED = 0, DEFLATED = 8, ENCRYPTED = 1, ZIP64_FIELD = 1 };

typedef struct directory {
    const gnn_array_input *in;
    uint64_t n_members, start, end, next;
} directory;

typedef struct entry {
    uint64_t bytes, packed_bytes, header_offset;
    unsigned flags, method;
    uint32_t crc;
    size_t name_bytes;
    char name[GNN_KEY_BYTES];
} entry;

static gnn_status fail_zip(const directory *d, const char *cause, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: the zip data is cut short or corrupt: %s", d->in->path, cause);
}

static gnn_status fetch(const directory *d, uint64_t offset, void *out, size_t bytes, gnn_error *err)
{
    uint64_t size = (uint64_t)d->in->bytes;
    if (offset > size || bytes > size - offset) return fail_zip(d, "a record lies outside the file", err);
    return gnn_read_at(d->in->fd, d->in->path, out, bytes, (int64_t)offset, NULL, err);
}

static gnn_status read_end64(directory *d, const unsigned char *locator, uint64_t *bytes, gnn_error *err)
{
    unsigned char record[END64_BYTES];
    d->end = gnn_little_endian(locator + 8, 8);
    gnn_status rc = fetch(d, d->end, record, sizeof record, err);
    if (rc) return rc;
    d->n_members = gnn_little_endian(record + 32, 8);
    *bytes = gnn_little_endian(record + 40, 8);
    d->start = gnn_little_endian(record + 48, 8);
    return memcmp(record, "PK\6\6", 4) ? fail_zip(d, "its zip64 record is missing", err) : GNN_OK;
}

/* The last record is followed by a comment, whose length it gives. */
static gnn_status find_directory(directory *d, gnn_error *err)
{
    unsigned char tail[LOCATOR_BYTES + END_BYTES + MAX_FIELD_BYTES];
    int64_t n = gnn_min(d->in->bytes, sizeof tail), at = n - END_BYTES;
    gnn_status rc = fetch(d, (uint64_t)(d->in->bytes - n), tail, (size_t)n, err);
    if (rc) return rc;
    while (at >= 0 &&
           (memcmp(tail + at, "PK\5\6", 4) != 0 || (int64_t)gnn_little_endian(tail + at + 20, 2) > n - at - END_BYTES))
        at--;
    if (at < 0) return fail_zip(d, "it has no directory", err);
    uint64_t bytes = gnn_little_endian(tail + at + 12, 4);
    d->n_members = gnn_little_endian(tail + at + 10, 2);
    d->start = gnn_little_endian(tail + at + 16, 4);
    d->end = (uint64_t)(d->in->bytes - n + at);
    if (at >= LOCATOR_BYTES && !memcmp(tail + at - LOCATOR_BYTES, "PK\6\7", 4))
        rc = read_end64(d, tail + at - LOCATOR_BYTES, &bytes, err);
    if (rc) return rc;
    if (d->start > d->end || d->end - d->start != bytes) return fail_zip(d, "its directory is out of place", err);
    d->next = d->start;
    if (d->n_members <= MAX_MEMBERS) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: %" PRIu64 " members are past the limit of %d", d->in->path, d->n_members,
                    MAX_MEMBERS);
}

/* The zip64 field holds only those numbers that are all ones in the entry. */
static void widen(entry *e, const unsigned char *field, const unsigned char *end)
{
    for (const unsigned char *next; end - field >= 4; field = next) {
        next = field + gnn_min(4 + (int64_t)gnn_little_endian(field + 2, 2), end - field);
        if (gnn_little_endian(field, 2) != ZIP64_FIELD) continue;
        uint64_t *numbers[] = {&e->bytes, &e->packed_bytes, &e->header_offset};
        const unsigned char *p = field + 4;
        for (size_t i = 0; i < GNN_COUNT_OF(numbers); i++)
            if (*numbers[i] == UINT32_MAX && next - p >= 8) *numbers[i] = gnn_little_endian(p, 8), p += 8;
    }
}

static gnn_status read_entry(directory *d, entry *e, gnn_error *err)
{
    unsigned char record[ENTRY_BYTES], extra[MAX_FIELD_BYTES];
    gnn_status rc = fetch(d, d->next, record, sizeof record, err);
    if (rc) return rc;
    if (memcmp(record, "PK\1\2", 4) != 0) return fail_zip(d, "its directory is damaged", err);
    *e = (entry){.flags = (unsigned)gnn_little_endian(record + 8, 2),
                 .method = (unsigned)gnn_little_endian(record + 10, 2),
                 .crc = (uint32_t)gnn_little_endian(record + 16, 4),
                 .packed_bytes = gnn_little_endian(record + 20, 4),
                 .bytes = gnn_little_endian(record + 24, 4),
                 .name_bytes = gnn_little_endian(record + 28, 2),
                 .header_offset = gnn_little_endian(record + 42, 4)};
    if (e->name_bytes >= sizeof e->name)
        return gnn_fail(err, GNN_EINPUT, "%s: a member's name of %zu bytes is past the limit of %zu", d->in->path,
                        e->name_bytes, sizeof e->name - 1);
    size_t extra_bytes = gnn_little_endian(record + 30, 2);
    rc = fetch(d, d->next + ENTRY_BYTES, e->name, e->name_bytes, err);
    if (!rc) rc = fetch(d, d->next + ENTRY_BYTES + e->name_bytes, extra, extra_bytes, err);
    if (!rc) widen(e, extra, extra + extra_bytes);
    d->next += ENTRY_BYTES + e->name_bytes + extra_bytes + gnn_little_endian(record + 32, 2);
    return rc;
}

/* The sizes are the directory's, since a member's own header may have been written before they were known. */
static gnn_status locate(const directory *d, const entry *e, gnn_extent *extent, gnn_error *err)
{
    unsigned char header[LOCAL_BYTES + sizeof e->name];
    gnn_status rc = fetch(d, e->header_offset, header, LOCAL_BYTES + e->name_bytes, err);
    if (rc) return rc;
    if (memcmp(header, GNN_ZIP_MAGIC, 4) != 0) return fail_zip(d, "a member's header is missing", err);
    if (gnn_little_endian(header + 26, 2) != e->name_bytes || memcmp(header + LOCAL_BYTES, e->name, e->name_bytes) != 0)
        return fail_zip(d, "a member's name differs from that in the directory", err);
    if (e->flags & ENCRYPTED || (e->method != STORED && e->method != DEFLATED))
        return gnn_fail(err, GNN_EINPUT, "%s: the member '%s' is encrypted, or neither stored nor deflated",
                        d->in->path, gnn_excerpt_text(e->name).text);
    uint64_t offset = e->header_offset + LOCAL_BYTES + e->name_bytes + gnn_little_endian(header + 28, 2);
    bool fits = offset <= d->start && e->packed_bytes <= d->start - offset && e->bytes <= INT64_MAX;
    if (!fits || (e->method == STORED ? e->bytes != e->packed_bytes : e->bytes / MAX_DEFLATE_RATIO > e->packed_bytes))
        return fail_zip(d, "a member declares more than the file can hold", err);
    *extent = (gnn_extent){(int64_t)offset,   (int64_t)e->packed_bytes,
                           (int64_t)e->bytes, e->method == STORED ? GNN_PACKED_NOT : GNN_PACKED_DEFLATE,
                           .has_crc = true,   e->crc};
    return GNN_OK;
}

gnn_status gnn_zip_list(const gnn_array_input *in, gnn_member_fn *visit, void *context, gnn_error *err)
{
    directory d = {.in = in};
    gnn_status rc = find_directory(&d, err);
    for (uint64_t i = 0; !rc && i < d.n_members; i++) {
        entry e;
        gnn_extent extent;
        rc = read_entry(&d, &e, err);
        if (!rc) rc = locate(&d, &e, &extent, err);
        if (!rc) visit(context, e.name, extent);
    }
    return rc || d.next == d.end ? rc : fail_zip(&d, "its directory has the wrong length", err);
}
