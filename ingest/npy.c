/* NumPy's arrays, as .npy files or in a .npz: one or two dimensions, any numeric type, either byte order, C or Fortran
 * order. Where the bytes come from is array_file.h's concern. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "ingest/array_file.h"

enum { MAX_HEADER_BYTES = 16384, MAX_ITEM_BYTES = 16, TEXT_BYTES = 32 };

typedef struct npy_stream {
    gnn_stream base;
    gnn_array_file *file;
    char kind; /* f, i, u or b */
    int item_bytes;
    bool swapped;   /* not in this machine's byte order */
    bool by_column; /* each column is contiguous, rather than each row */
    int64_t data_offset;
    gnn_buffer raw;
    gnn_buffer texts; /* TEXT_BYTES for each 8 bytes of the rows, if any cell is text */
} npy_stream;

#define LOAD(type, bytes) (*(const type *)(bytes))

static int64_t load_integer(const npy_stream *a, const void *item)
{
    bool is_signed = a->kind == 'i';
    switch (a->item_bytes) {
    case 1: return a->kind == 'b' ? LOAD(uint8_t, item) != 0 : is_signed ? LOAD(int8_t, item) : LOAD(uint8_t, item);
    case 2: return is_signed ? LOAD(int16_t, item) : LOAD(uint16_t, item);
    case 4: return is_signed ? LOAD(int32_t, item) : (int64_t)LOAD(uint32_t, item);
    default: return LOAD(int64_t, item);
    }
}

static double load_half(uint16_t bits)
{
    if ((bits & 0x7c00) != 0x7c00) return gnn_f16_to_float(bits);
    return bits & 0x3ff ? NAN : bits & 0x8000 ? -INFINITY : INFINITY;
}

static double load_real(const npy_stream *a, const void *item)
{
    if (a->kind == 'u') return (double)LOAD(uint64_t, item);
    switch (a->item_bytes) {
    case 2: return load_half(LOAD(uint16_t, item));
    case 4: return LOAD(float, item);
    case 8: return LOAD(double, item);
    default: return (double)LOAD(long double, item);
    }
}

static void swap_bytes(char *items, int64_t n_items, int item_bytes)
{
    for (; n_items--; items += item_bytes)
        for (int low = 0, high = item_bytes - 1; low < high; low++, high--) {
            char byte = items[low];
            items[low] = items[high];
            items[high] = byte;
        }
}

static bool all_finite(const uint32_t *floats, int64_t n)
{
    uint32_t carries = 0; /* into the sign bit, from an exponent of all ones */
    for (int64_t i = 0; i < n; i++) carries |= (floats[i] & 0x7f800000) + 0x00800000;
    return !(carries >> 31);
}

/* For ids or classes that are text in other files, or that no int64_t holds. */
static gnn_status spell_out(npy_stream *a, const char *item, int64_t n, int64_t step, char *rows, int64_t offset, int64_t stride, gnn_error *err)
{
    gnn_status rc = gnn_buffer_reserve(&a->texts, (size_t)((a->base.next_row - a->base.first_row) * a->base.row_bytes) / sizeof(char *), TEXT_BYTES, err);
    for (; !rc && n--; item += step, offset += stride) {
        char *text = *(char **)(rows + offset) = (char *)a->texts.data + offset / (int64_t)sizeof text * TEXT_BYTES;
        if (a->kind == 'f') snprintf(text, TEXT_BYTES, "%.17g", load_real(a, item));
        else if (a->kind == 'u') snprintf(text, TEXT_BYTES, "%" PRIu64, (uint64_t)load_integer(a, item));
        else snprintf(text, TEXT_BYTES, "%" PRId64, load_integer(a, item));
    }
    return rc;
}

/* Converts n items, `step` bytes apart, into cells that are `stride` bytes apart, from `offset` in `rows` on. */
static gnn_status convert(npy_stream *a, const char *item, int64_t n, int64_t step, gnn_cell_type type, char *rows,
                          int64_t offset, int64_t stride, gnn_error *err)
{
    if (type == GNN_CELL_TEXT) return spell_out(a, item, n, step, rows, offset, stride, err);
    if (type == GNN_CELL_FLOAT && a->kind == 'f' && a->item_bytes == 4 && step == 4 && stride == 4 &&
        all_finite((const uint32_t *)item, n)) {
        memcpy(rows + offset, item, (size_t)n * sizeof(float));
        return GNN_OK;
    }
    for (; n--; item += step, offset += stride) {
        int64_t integer = a->kind == 'f' ? 0 : load_integer(a, item);
        const char *problem = NULL;
        if (a->kind == 'f' || (a->kind == 'u' && integer < 0))
            problem = gnn_cell_set_real(type, rows + offset, load_real(a, item));
        else gnn_cell_set_integer(type, rows + offset, integer);
        a->base.met_non_integer = problem && a->kind == 'u';
        if (problem) return gnn_fail_row(err, &a->base, offset / a->base.row_bytes, "%.9g %s", load_real(a, item), problem);
    }
    return GNN_OK;
}

static gnn_status convert_rows(npy_stream *a, int64_t n, void *out, gnn_error *err)
{
    const gnn_stream *s = &a->base;
    const gnn_cell_type first = s->columns[0].type;
    const int64_t bytes = a->item_bytes;
    if (a->swapped) swap_bytes(a->raw.data, n * s->n_columns, a->item_bytes);
    if (!a->by_column && gnn_stream_is_all(s, first))
        return convert(a, a->raw.data, n * s->n_columns, bytes, first, out, 0, gnn_cell_bytes(first), err);
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !rc && i < s->n_columns; i++)
        if (s->columns[i].type != GNN_CELL_SKIP)
            rc = convert(a, (char *)a->raw.data + i * (a->by_column ? n : 1) * bytes, n, (a->by_column ? 1 : s->n_columns) * bytes,
                         s->columns[i].type, out, s->columns[i].offset, s->row_bytes, err);
    return rc;
}

static gnn_status npy_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    npy_stream *a = (npy_stream *)s;
    int64_t n = gnn_stream_take_rows(s, gnn_min(max_rows, GNN_BATCH_CELLS / gnn_max(s->n_columns, 1)));
    int64_t row_items = a->by_column ? 1 : s->n_columns;
    gnn_runs runs = {.offset = a->data_offset + s->first_row * row_items * a->item_bytes,
                     .bytes = n * row_items * a->item_bytes,
                     .stride = s->n_rows * a->item_bytes,
                     .count = a->by_column ? s->n_columns : 1};
    gnn_status rc = gnn_buffer_reserve(&a->raw, (size_t)(n * s->n_columns), (size_t)a->item_bytes, err);
    if (!rc && n) rc = gnn_array_file_read(a->file, runs, s->scratch, a->raw.data, err);
    if (!rc && n) rc = convert_rows(a, n, out, err);
    if (s->next_row == s->n_rows) gnn_buffer_free(&a->raw);
    if (!n) gnn_buffer_free(&a->texts);
    *n_rows = rc ? 0 : n;
    return rc;
}

static void npy_close(gnn_stream *s)
{
    npy_stream *a = (npy_stream *)s;
    gnn_array_file_close(a->file);
    gnn_buffer_free(&a->raw);
    gnn_buffer_free(&a->texts);
    gnn_free(a);
}

/* Leaves the header's text, a Python dict, in `header`. */
static gnn_status read_header(npy_stream *a, char header[MAX_HEADER_BYTES + 1], gnn_error *err)
{
    const char *path = a->base.name;
    unsigned char start[12] = {0};
    int64_t file_bytes = gnn_array_file_bytes(a->file);
    gnn_runs magic = {.bytes = sizeof start, .count = 1};
    gnn_status rc = file_bytes < magic.bytes ? GNN_OK : gnn_array_file_read(a->file, magic, NULL, start, err);
    if (rc) return rc;
    if (memcmp(start, "\x93NUMPY", 6) != 0)
        return gnn_fail(err, GNN_EINPUT, "%s: not a .npy file; numpy.save writes one", path);
    if (start[6] < 1 || start[6] > 3) return gnn_fail(err, GNN_EINPUT, "%s: unknown .npy version %d", path, start[6]);
    int header_offset = start[6] == 1 ? 10 : 12;
    size_t length = 0;
    for (int i = header_offset - 1; i >= 8; i--) length = length << 8 | start[i];
    if (length > MAX_HEADER_BYTES)
        return gnn_fail(err, GNN_EINPUT, "%s: a header of %zu bytes is past the limit of %d", path, length,
                        MAX_HEADER_BYTES);
    header[length] = '\0';
    a->data_offset = header_offset + (int64_t)length;
    if (a->data_offset > file_bytes) return gnn_fail(err, GNN_EINPUT, "%s: the file ends early, in its header", path);
    return gnn_array_file_read(a->file, (gnn_runs){header_offset, (int64_t)length, .count = 1}, NULL, header, err);
}

/* The text of a key's value and all that follows; "" when the key is absent. */
static const char *find_value(const char *header, const char *key)
{
    const char *p = strstr(header, key);
    return p ? p + strlen(key) + strspn(p + strlen(key), "'\": ") : "";
}

static gnn_status parse_type(npy_stream *a, const char *descr, gnn_error *err)
{
    char *end = NULL;
    long bytes = descr[0] && strchr("<>|=", descr[0]) && descr[1] ? strtol(descr + 2, &end, 10) : 0;
    bool known = bytes > 0 && bytes <= MAX_ITEM_BYTES && !(bytes & (bytes - 1)) && (*end == '\'' || *end == '"');
    if (known && descr[1] == 'f') known = bytes > 1 && bytes <= (long)sizeof(long double);
    else if (known) known = descr[1] == 'b' ? bytes == 1 : strchr("iu", descr[1]) && bytes <= 8;
    if (!known)
        return gnn_fail(err, GNN_EINPUT, "%s: the type '%s' is not an integer, float or bool", a->base.name,
                        gnn_excerpt(descr, strcspn(descr, "'\"")).text);
    a->kind = descr[1];
    a->item_bytes = (int)bytes;
    a->swapped = descr[0] == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
    a->base.boolean = a->kind == 'b';
    return GNN_OK;
}

static gnn_status parse_shape(npy_stream *a, const char *shape, gnn_error *err)
{
    int64_t sizes[2] = {1, 1};
    const char *p = shape + (*shape == '(');
    for (int n = 0; n < 2 && *p >= '0' && *p <= '9'; n++) {
        char *end;
        sizes[n] = strtoll(p, &end, 10);
        p = end + strspn(end, "L, ");
    }
    a->base.n_rows = sizes[0];
    a->base.n_columns = sizes[1];
    if (*shape == '(' && *p == ')') return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: expected a shape of one or two sizes, not %s", a->base.name,
                    gnn_excerpt(shape, strcspn(shape, ")") + (strchr(shape, ')') != NULL)).text);
}

static gnn_status check_size(const npy_stream *a, gnn_error *err)
{
    const gnn_stream *s = &a->base;
    int64_t bytes, found = gnn_array_file_bytes(a->file) - a->data_offset;
    if (!__builtin_mul_overflow(s->n_rows, s->n_columns, &bytes) && !__builtin_mul_overflow(bytes, a->item_bytes, &bytes) &&
        bytes == found)
        return GNN_OK;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: the header declares %" PRId64 " x %" PRId64 " values of %d bytes, but %" PRId64
                    " bytes follow it",
                    s->name, s->n_rows, s->n_columns, a->item_bytes, found);
}

static gnn_status parse_header(npy_stream *a, const char *header, gnn_error *err)
{
    const char *order = find_value(header, "fortran_order");
    a->by_column = !strncmp(order, "True", 4);
    if (!a->by_column && strncmp(order, "False", 5) != 0)
        return gnn_fail(err, GNN_EINPUT, "%s: the header is malformed: no fortran_order", a->base.name);
    gnn_status rc = parse_type(a, find_value(header, "descr"), err);
    if (!rc) rc = parse_shape(a, find_value(header, "shape"), err);
    return rc ? rc : check_size(a, err);
}

gnn_status gnn_npy_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    npy_stream *a = gnn_calloc(1, sizeof *a);
    if (!a) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    gnn_stream *s = *out = &a->base;
    *s = (gnn_stream){
        .name = name, .counted = true, .read = npy_read, .place = gnn_stream_index_place, .close = npy_close};

    char header[MAX_HEADER_BYTES + 1];
    gnn_status rc = gnn_array_file_open(name, options, &a->file, err);
    if (!rc) rc = read_header(a, header, err);
    if (!rc) rc = parse_header(a, header, err);
    if (rc) return rc;
    if (options->pairs && s->n_rows == 2) {
        if (s->n_columns == 2)
            gnn_note(options->observer, "%s: the shape (2, 2) is taken as sources above destinations", name);
        s->n_rows = s->n_columns;
        s->n_columns = 2;
        a->by_column = !a->by_column;
    }
    return s->n_rows && !s->n_columns ? gnn_fail(err, GNN_EINPUT, "%s: the rows hold no values", name) : GNN_OK;
}
