/* Cuts appended rows into chunks. The cuts depend only on the row size, and the manifest lists arrays by name, so how
 * appends were sized or interleaved leaves no trace in a store's contents. */
#include "store/writer.h"

#include <assert.h>
#include <stdlib.h>
#include <xxhash.h>

#include "store/draft.h"
#include "store/frames.h"
#include "store/lmdb_file.h"
#include "store/manifest.h"

struct gnn_array_writer {
    gnn_writer *writer;
    gnn_array_writer *next;
    gnn_array array;
    gnn_buffer chunk; /* empty once the array is finished */
    size_t filled_bytes;
};

struct gnn_writer {
    char *path;
    gnn_draft draft;
    gnn_lmdb_writer *file; /* NULL after publication or a failed write, so that a store cannot lack a chunk */
    gnn_array_writer *arrays;
    int n_arrays;
    gnn_compressor compressor;
};

gnn_status gnn_writer_create(const char *path, bool force, gnn_writer **out, gnn_error *err)
{
    *out = NULL;
    gnn_writer *w = gnn_calloc(1, sizeof *w);
    if (!w) return gnn_no_memory(err, path);
    w->path = gnn_format("%s", path);
    gnn_status rc = w->path ? gnn_draft_begin(&w->draft, w->path, force, err) : gnn_no_memory(err, path);
    if (!rc) rc = gnn_lmdb_create(w->draft.store, w->path, &w->file, err);
    if (rc) gnn_writer_destroy(w);
    else *out = w;
    return rc;
}

static void close_file(gnn_writer *w)
{
    gnn_lmdb_destroy(w->file);
    w->file = NULL;
}

static gnn_status check_is_open(const gnn_writer *w, gnn_error *err)
{
    return w->file ? GNN_OK : gnn_fail(err, GNN_EIO, "%s: the writer has already failed or published", w->path);
}

void gnn_writer_destroy(gnn_writer *w)
{
    if (!w) return;
    while (w->arrays) {
        gnn_array_writer *a = w->arrays;
        w->arrays = a->next;
        gnn_buffer_free(&a->chunk);
        gnn_free(a->array.chunks);
        gnn_free(a);
    }
    close_file(w);
    gnn_compressor_free(&w->compressor);
    gnn_draft_discard(&w->draft);
    gnn_free(w->path);
    gnn_free(w);
}

const char *gnn_writer_scratch(const gnn_writer *w)
{
    return w->draft.scratch;
}

gnn_status gnn_writer_begin(gnn_writer *w, const gnn_array_spec *spec, gnn_array_writer **out, gnn_error *err)
{
    *out = NULL;
    gnn_array array = {.spec = *spec};
    array.spec.n_rows = 0;
    gnn_error why;
    if (gnn_array_measure(&array, &why)) return gnn_fail(err, GNN_EINPUT, "%s: %s", w->path, why.message);
    for (const gnn_array_writer *other = w->arrays; other; other = other->next)
        if (!gnn_array_compare(&other->array, &array))
            return gnn_fail(err, GNN_EINPUT, "%s: %s is written twice", w->path, gnn_array_key(&array).text);
    while (array.row_bytes << (array.shift + 1) <= GNN_CHUNK_BYTES) array.shift++;

    gnn_array_writer *a = gnn_calloc(1, sizeof *a);
    if (!a) return gnn_no_memory(err, w->path);
    *a = (gnn_array_writer){.writer = w, .next = w->arrays, .array = array};
    gnn_status rc = gnn_buffer_alloc(&a->chunk, (size_t)1 << array.shift, array.row_bytes, err);
    if (rc) {
        gnn_free(a);
        return rc;
    }
    *out = w->arrays = a;
    w->n_arrays++;
    return GNN_OK;
}

/* Adds a chunk, for which array->chunks has room. */
static gnn_status put_chunk(gnn_writer *w, gnn_array *array, const void *rows, size_t bytes, gnn_error *err)
{
    gnn_chunk *chunk = &array->chunks[array->n_chunks];
    *chunk = (gnn_chunk){.checksum = XXH3_64bits(rows, bytes)};
    size_t stored_bytes;
    gnn_status rc = gnn_compressor_run(&w->compressor, w->path, array, rows, bytes, &stored_bytes, err);
    if (rc) return rc;
    if (stored_bytes) {
        chunk->compressed = array->compressed = true;
        rows = w->compressor.stored.data;
        bytes = stored_bytes;
    }
    return gnn_lmdb_put_chunk(w->file, gnn_chunk_key(array, array->n_chunks++).text, rows, bytes, err);
}

static gnn_status write_chunk(gnn_array_writer *a, const void *rows, size_t bytes, gnn_error *err)
{
    gnn_writer *w = a->writer;
    gnn_array *array = &a->array;
    gnn_status rc = check_is_open(w, err);
    if (rc) return rc;
    gnn_chunk *chunks = gnn_realloc(array->chunks, (size_t)array->n_chunks + 1, sizeof *chunks);
    if (chunks) array->chunks = chunks;
    rc = chunks ? put_chunk(w, array, rows, bytes, err) : gnn_no_memory(err, w->path);
    a->filled_bytes = 0;
    if (rc) close_file(w);
    return rc;
}

gnn_status gnn_writer_append(gnn_array_writer *a, const void *rows, int64_t n_rows, gnn_error *err)
{
    assert(a->chunk.data && n_rows >= 0);
    const size_t chunk_bytes = a->array.row_bytes << a->array.shift, total = (size_t)n_rows * a->array.row_bytes;
    a->array.spec.n_rows += n_rows;
    gnn_status rc = GNN_OK;
    for (size_t done = 0, bytes; done < total && !rc; done += bytes) {
        const char *from = (const char *)rows + done;
        bytes = (size_t)gnn_min((int64_t)(total - done), (int64_t)(chunk_bytes - a->filled_bytes));
        if (bytes < chunk_bytes) {
            memcpy((char *)a->chunk.data + a->filled_bytes, from, bytes);
            from = a->chunk.data;
        }
        a->filled_bytes += bytes;
        if (a->filled_bytes == chunk_bytes) rc = write_chunk(a, from, chunk_bytes, err);
    }
    return rc;
}

gnn_status gnn_writer_finish(gnn_array_writer *a, gnn_error *err)
{
    gnn_status rc = a->filled_bytes ? write_chunk(a, a->chunk.data, a->filled_bytes, err) : GNN_OK;
    gnn_buffer_free(&a->chunk);
    return rc;
}

gnn_status gnn_writer_read_back(const gnn_array_writer *a, int64_t row, void *rows, int64_t *first, int64_t *end,
                                gnn_error *err)
{
    gnn_writer *w = a->writer;
    const gnn_array *array = &a->array;
    assert(!a->chunk.data && row >= 0 && row < array->spec.n_rows);
    const int64_t i = row >> array->shift, n_rows = gnn_chunk_rows(array, i);
    const gnn_chunk *chunk = &array->chunks[i];
    void *stored = chunk->compressed ? w->compressor.stored.data : rows;
    const gnn_key_text key = gnn_chunk_key(array, i);
    size_t bytes = 0;
    gnn_status rc = check_is_open(w, err);
    if (!rc) rc = gnn_lmdb_get_chunk(w->file, key.text, stored, &bytes, err);
    if (rc) return rc;
    if (chunk->compressed)
        bytes = ZSTD_decompress(rows, GNN_CHUNK_BYTES, stored, bytes - gnn_index_bytes(gnn_frames_in(array, n_rows)));
    if (bytes != gnn_chunk_bytes(array, i) || XXH3_64bits(rows, bytes) != chunk->checksum)
        return gnn_fail(err, GNN_EIO, "%s: chunk %s does not read back as it was written", w->path, key.text);
    *first = i << array->shift;
    *end = *first + n_rows;
    return GNN_OK;
}

/* Fills c->arrays with shallow copies. */
static gnn_status list_arrays(const gnn_writer *w, gnn_catalog *c, gnn_error *err)
{
    c->arrays = gnn_calloc((size_t)w->n_arrays, sizeof *c->arrays);
    if (!c->arrays) return gnn_no_memory(err, w->path);
    for (const gnn_array_writer *a = w->arrays; a; a = a->next) {
        if (a->chunk.data)
            return gnn_fail(err, GNN_EINPUT, "%s: %s is unfinished", w->path, gnn_array_key(&a->array).text);
        c->arrays[c->n_arrays++] = a->array;
    }
    qsort(c->arrays, (size_t)c->n_arrays, sizeof *c->arrays, gnn_array_compare);
    return GNN_OK;
}

gnn_status gnn_writer_publish(gnn_writer *w, const gnn_node_type *types, int n_types, const gnn_relation *relations,
                              int n_relations, gnn_error *err)
{
    gnn_catalog c = {(gnn_node_type *)types, (gnn_relation *)relations, NULL, n_types, n_relations, 0};
    char *manifest = NULL;
    size_t bytes = 0;
    gnn_error why;
    gnn_status rc = check_is_open(w, err);
    if (!rc) rc = list_arrays(w, &c, err);
    if (!rc && gnn_catalog_check(&c, &why)) rc = gnn_fail(err, GNN_EINPUT, "%s: %s", w->path, why.message);
    if (!rc) rc = gnn_manifest_encode(&c, w->path, &manifest, &bytes, err);
    if (!rc) rc = gnn_lmdb_complete(w->file, manifest, bytes, err);
    close_file(w);
    if (!rc) rc = gnn_draft_publish(&w->draft, err);
    gnn_free(manifest);
    gnn_free(c.arrays);
    return rc;
}
