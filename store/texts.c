/* Reads scattered entries of lists of texts, and says what a text may hold. */
#include "store/texts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/open_reader.h"

enum { BYTES_PER_GATHER = 1 << 16, INTEGER_BYTES = 21 };

typedef struct request {
    int64_t row, index;
} request;

static int by_row(const void *left, const void *right)
{
    const request *a = left, *b = right;
    return (a->row > b->row) - (a->row < b->row);
}

static gnn_status sort_requests(const int64_t *rows, int64_t n, gnn_buffer *out, gnn_error *err)
{
    gnn_status rc = gnn_buffer_alloc(out, (size_t)n, sizeof(request), err);
    bool sorted = true;
    for (int64_t i = 0; i < n && !rc; i++) {
        ((request *)out->data)[i] = (request){rows[i], i};
        sorted &= !i || rows[i - 1] <= rows[i];
    }
    if (!sorted) qsort(out->data, (size_t)n, sizeof(request), by_row);
    return rc;
}

static gnn_status gather(gnn_reader *r, const gnn_array *a, const int64_t *rows, int64_t n, void *out, gnn_error *err)
{
    gnn_table *t;
    gnn_status rc = gnn_table_open(r, a, 0, 0, NULL, &t, err);
    if (!rc) rc = gnn_reader_gather(r, t, rows, n, out, err);
    gnn_table_close(t);
    return rc;
}

gnn_status gnn_look_up(gnn_reader *r, const gnn_array *a, int64_t *values, int64_t n, gnn_error *err)
{
    gnn_buffer requests = {0}, found = {0};
    gnn_status rc = sort_requests(values, n, &requests, err);
    if (!rc) rc = gnn_buffer_alloc(&found, (size_t)n, a->row_bytes, err);
    const request *q = requests.data;
    for (int64_t i = 0; i < n && !rc; i++) values[i] = q[i].row;
    if (!rc) rc = gather(r, a, values, n, found.data, err);
    for (int64_t i = 0; i < n && !rc; i++)
        values[q[i].index] = a->spec.dtype == GNN_U32 ? ((uint32_t *)found.data)[i] : ((int64_t *)found.data)[i];
    gnn_buffer_free(&requests);
    gnn_buffer_free(&found);
    return rc;
}

/* Finds where each text begins and ends, and the room that all need with their terminators. */
static gnn_status read_spans(gnn_reader *r, const gnn_array *ends, const request *q, int64_t n, int64_t *spans,
                             size_t *bytes, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int side = 0; side < 2 && !rc; side++) {
        for (int64_t i = 0; i < n; i++) spans[side * n + i] = side || !q[i].row ? q[i].row : q[i].row - 1;
        rc = gather(r, ends, spans + side * n, n, spans + side * n, err);
    }
    for (int64_t i = 0; i < n && !rc; i++) {
        if (!q[i].row) spans[i] = 0;
        if (spans[i] < 0 || spans[n + i] < spans[i] || spans[n + i] - spans[i] > GNN_TEXT_BYTES)
            return gnn_damaged(err, r->store->path, "row %" PRId64 " of %s does not ascend", q[i].row,
                               gnn_array_key(ends).text);
        *bytes += (size_t)(spans[n + i] - spans[i]) + 1;
    }
    return rc;
}

/* Fills `out` with the texts in file order. A text that is wanted again is shared, so the bytes read ascend. */
static gnn_status read_bytes(gnn_reader *r, const gnn_array *text, const request *q, int64_t n, const int64_t *spans,
                             gnn_texts *out, gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_status rc = gnn_buffer_alloc(&room, BYTES_PER_GATHER, sizeof(int64_t), err);
    int64_t *rows = room.data, *starts = out->starts.data, used = 0;
    for (int64_t first = 0, end = 0; first < n && !rc; first = end) {
        int64_t n_rows = 0;
        for (; end < n && n_rows + GNN_TEXT_BYTES <= BYTES_PER_GATHER; end++)
            if (!end || q[end].row != q[end - 1].row)
                for (int64_t at = spans[end]; at < spans[n + end]; at++) rows[n_rows++] = at;
        rc = gather(r, text, rows, n_rows, rows, err);
        const char *from = room.data;
        for (int64_t i = first; i < end && !rc; i++) {
            bool repeats = i && q[i].row == q[i - 1].row;
            starts[q[i].index] = repeats ? starts[q[i - 1].index] : used;
            if (repeats) continue;
            int64_t bytes = spans[n + i] - spans[i];
            *(char *)mempcpy((char *)out->bytes.data + used, from, (size_t)bytes) = '\0';
            from += bytes;
            used += bytes + 1;
        }
    }
    gnn_buffer_free(&room);
    return rc;
}

static gnn_status reserve(gnn_texts *t, int64_t n, size_t bytes, gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&t->starts, (size_t)n, sizeof(int64_t), err);
    return rc ? rc : gnn_buffer_reserve(&t->bytes, bytes, 1, err);
}

gnn_status gnn_texts_read(gnn_reader *r, const gnn_array *text, const gnn_array *ends, const int64_t *rows, int64_t n,
                          gnn_texts *out, gnn_error *err)
{
    gnn_buffer requests = {0}, spans = {0};
    size_t bytes = 0;
    gnn_status rc = sort_requests(rows, n, &requests, err);
    if (!rc) rc = gnn_buffer_alloc(&spans, (size_t)n, 2 * sizeof(int64_t), err);
    if (!rc) rc = read_spans(r, ends, requests.data, n, spans.data, &bytes, err);
    if (!rc) rc = reserve(out, n, bytes, err);
    if (!rc) rc = read_bytes(r, text, requests.data, n, spans.data, out, err);
    gnn_buffer_free(&requests);
    gnn_buffer_free(&spans);
    return rc;
}

gnn_status gnn_texts_of_integers(const int64_t *values, int64_t n, gnn_texts *out, gnn_error *err)
{
    gnn_status rc = reserve(out, n, (size_t)n * INTEGER_BYTES, err);
    for (int64_t i = 0, used = 0; i < n && !rc; i++) {
        ((int64_t *)out->starts.data)[i] = used;
        used += snprintf((char *)out->bytes.data + used, INTEGER_BYTES, "%" PRId64, values[i]) + 1;
    }
    return rc;
}

void gnn_texts_free(gnn_texts *t)
{
    gnn_buffer_free(&t->bytes);
    gnn_buffer_free(&t->starts);
}

bool gnn_plain_integer(const char *text, size_t bytes, int64_t *value)
{
    size_t negative = bytes && *text == '-', n_digits = bytes - negative;
    if (!n_digits || n_digits > 19 || (text[negative] == '0' && bytes > 1)) return false;
    uint64_t size = 0;
    for (size_t i = negative; i < bytes; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9) return false;
        size = size * 10 + digit;
    }
    *value = (int64_t)(negative ? 0 - size : size);
    return size <= (uint64_t)INT64_MAX + negative;
}

size_t gnn_valid_text_bytes(const char *text, size_t bytes)
{
    static const uint32_t smallest[] = {1, 0, 0x80, 0x800, 0x10000}; /* for each count of leading ones */
    const unsigned char *p = (const unsigned char *)text;
    for (size_t at = 0, n; at < bytes; at += n) {
        int ones = p[at] < 0x80 ? 0 : __builtin_clz(~((uint32_t)p[at] << 24));
        n = ones ? (size_t)ones : 1;
        if (ones == 1 || ones > 4 || n > bytes - at) return at;
        uint32_t code = p[at] & (0x7fu >> ones);
        for (size_t i = 1; i < n; i++) {
            if ((p[at + i] & 0xc0) != 0x80) return at;
            code = code << 6 | (p[at + i] & 0x3f);
        }
        if (code < smallest[ones] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return at;
    }
    return bytes;
}
