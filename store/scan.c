/* Reads a range of an array in order, a chunk at a time and one chunk ahead. Each chunk is decoded if need be, and
 * checked against its checksum before any of its rows is passed on. */
#include "store/open_reader.h"

#include <assert.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct scan {
    gnn_reader *reader;
    const gnn_array *array;
    int64_t first, end; /* rows */
    gnn_scan_fn *visit;
    void *context;
    bool mapped;
    gnn_read reads[2]; /* for even and odd chunks */
    char *decoded;     /* room for a chunk, if the array is compressed */
} scan;

static void request_chunk(scan *s, int64_t chunk)
{
    int64_t begin = s->array->chunks[chunk].offset, end = begin + (int64_t)gnn_chunk_stored_bytes(s->array, chunk);
    if (!s->mapped) {
        gnn_read_start(s->reader, &s->reads[chunk % 2], begin, end);
        return;
    }
    /* In steps, because the kernel cuts one piece of advice short at its read-ahead size. */
    const int64_t step = (int64_t)(128 * GNN_KIB);
    for (int64_t at = begin - begin % sysconf(_SC_PAGESIZE); at < end; at += step)
        madvise((char *)s->reader->store->map + at, (size_t)gnn_min(step, end - at), MADV_WILLNEED);
}

static gnn_status visit_chunk(const scan *s, int64_t chunk, const char *data, gnn_error *err)
{
    const gnn_array *a = s->array;
    size_t bytes = gnn_chunk_bytes(a, chunk);
    int64_t chunk_first = chunk << a->shift, chunk_end = chunk_first + (int64_t)(bytes / a->row_bytes);
    if (XXH3_64bits(data, bytes) != a->chunks[chunk].checksum)
        return gnn_damaged(err, s->reader->store->path, "rows %" PRId64 " to %" PRId64 " of %s fail their checksum",
                           chunk_first, chunk_end - 1, gnn_array_key(a).text);
    int64_t first = gnn_max(s->first, chunk_first), n = gnn_min(s->end, chunk_end) - first;
    return s->visit(s->context, first, n, data + (size_t)(first - chunk_first) * a->row_bytes, err);
}

static gnn_status visit_frames(const scan *s, int64_t chunk, const char *stored, gnn_error *err)
{
    const gnn_array *a = s->array;
    const int64_t first = chunk << a->shift;
    assert(s->decoded); /* A compressed array is never mapped. */
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < gnn_chunk_rows(a, chunk) && !rc; i += (int64_t)1 << a->frame_shift)
        rc = gnn_frame_decode(s->reader->decoder, s->reader->store->path, a, first + i,
                              stored + (gnn_row_begin(a, first + i) - a->chunks[chunk].offset),
                              s->decoded + (size_t)i * a->row_bytes, err);
    return rc ? rc : visit_chunk(s, chunk, s->decoded, err);
}

/* Awaits a requested chunk, and visits it unless `rc` tells of an earlier failure. */
static gnn_status receive_chunk(scan *s, int64_t chunk, gnn_status rc, gnn_error *err)
{
    int64_t offset = s->array->chunks[chunk].offset;
    gnn_read *read = &s->reads[chunk % 2];
    if (!s->mapped) rc = gnn_read_finish(s->reader, read, rc, err);
    if (rc) return rc;
    const char *data = s->mapped ? s->reader->store->map + offset : read->data + (offset - read->offset);
    return (s->array->chunks[chunk].compressed ? visit_frames : visit_chunk)(s, chunk, data, err);
}

gnn_status gnn_array_scan(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, gnn_scan_fn *visit,
                          void *context, gnn_error *err)
{
    gnn_status rc = gnn_check_rows(r, a, first, n, err);
    if (rc || !n) return rc;
    scan s = {.reader = r, .array = a, .first = first, .end = first + n, .visit = visit, .context = context};
    int64_t chunk = first >> a->shift, last = (s.end - 1) >> a->shift;
    gnn_buffer buffer = {0};
    s.mapped = gnn_reader_maps(r, a);
    if (!s.mapped) {
        size_t room = gnn_round_up(gnn_chunk_bytes(a, chunk), GNN_BLOCK_BYTES) + GNN_BLOCK_BYTES;
        size_t n_reads = chunk < last ? 2 : 1;
        rc = gnn_buffer_alloc(&buffer, n_reads + a->compressed, room, err);
        if (rc) return rc;
        s.reads[chunk % 2].data = buffer.data;
        s.reads[1 - chunk % 2].data = (char *)buffer.data + room;
        s.decoded = (char *)buffer.data + n_reads * room;
    }
    request_chunk(&s, chunk);
    for (bool more = true; more; chunk++) {
        more = !rc && chunk < last;
        if (more) request_chunk(&s, chunk + 1);
        rc = receive_chunk(&s, chunk, rc, err);
    }
    gnn_buffer_free(&buffer);
    return rc;
}

typedef struct destination {
    char *next;
    size_t row_bytes;
} destination;

static gnn_status copy_rows(void *context, int64_t first, int64_t n, const void *rows, gnn_error *err)
{
    (void)first, (void)err;
    destination *d = context;
    d->next = mempcpy(d->next, rows, (size_t)n * d->row_bytes);
    return GNN_OK;
}

gnn_status gnn_array_load(gnn_reader *r, const gnn_array *a, int64_t first, int64_t n, void *out, gnn_error *err)
{
    return gnn_array_scan(r, a, first, n, copy_rows, &(destination){out, a->row_bytes}, err);
}
