/* The rows of a view, of any numeric type, byte order and strides. A batch is fetched as one run of bytes or, where
 * columns lie further apart than rows, as a run for each column. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/dtype.h"
#include "ingest/view.h"

enum { TEXT_BYTES = 32 };

typedef struct array_stream {
    gnn_stream base;
    gnn_array_file *file;
    gnn_item item;
    int64_t offset, row_stride, column_stride; /* in the file, in bytes */
    bool by_column;
    int64_t run_bytes;  /* of the first row in a run; each further one adds row_stride */
    int64_t batch_rows; /* as many as keep `raw` within GNN_BATCH_CELLS items */
    gnn_buffer raw;
    gnn_buffer texts; /* TEXT_BYTES for each 8 bytes of the rows, if any cell is text */
} array_stream;

#define LOAD(type, bytes) (*(const type *)(bytes))

static bool is_real(gnn_item type)
{
    return type.kind == 'f' || type.kind == 'B';
}

static int64_t load_integer(gnn_item type, const void *item)
{
    bool is_signed = type.kind == 'i';
    switch (type.bytes) {
    case 1: return type.kind == 'b' ? LOAD(uint8_t, item) != 0 : is_signed ? LOAD(int8_t, item) : LOAD(uint8_t, item);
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

static double load_real(gnn_item type, const void *item)
{
    if (type.kind == 'u') return (double)LOAD(uint64_t, item);
    switch (type.bytes) {
    case 2: return type.kind == 'B' ? gnn_bf16_to_float(LOAD(uint16_t, item)) : load_half(LOAD(uint16_t, item));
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

/* n items that are `step` bytes apart, and their cells, which are `stride` bytes apart from `offset` in the rows on. */
typedef struct series {
    const char *item;
    int64_t n, step, offset, stride;
} series;

/* For ids or classes that are text in other files, or that no int64_t holds. */
static gnn_status spell_out(array_stream *a, series v, char *rows, gnn_error *err)
{
    const int64_t bytes = (a->base.next_row - a->base.first_row) * a->base.row_bytes;
    gnn_status rc = gnn_buffer_reserve(&a->texts, (size_t)bytes / sizeof(char *), TEXT_BYTES, err);
    for (; !rc && v.n--; v.item += v.step, v.offset += v.stride) {
        char *text = *(char **)(rows + v.offset) = (char *)a->texts.data + v.offset / (int64_t)sizeof text * TEXT_BYTES;
        if (is_real(a->item)) snprintf(text, TEXT_BYTES, "%.17g", load_real(a->item, v.item));
        else if (a->item.kind == 'u') snprintf(text, TEXT_BYTES, "%" PRIu64, (uint64_t)load_integer(a->item, v.item));
        else snprintf(text, TEXT_BYTES, "%" PRId64, load_integer(a->item, v.item));
    }
    return rc;
}

static gnn_status fail_cell(const gnn_stream *s, int64_t offset, double value, const char *problem, gnn_error *err)
{
    const int64_t row = offset / s->row_bytes;
    for (int64_t i = 0; s->width > 2 && i < s->n_columns; i++)
        if (s->columns[i].type && s->columns[i].offset == offset % s->row_bytes)
            return gnn_fail_row(err, s, row, "%.9g %s, at [%" PRId64 ", %" PRId64 "]", value, problem,
                                s->first_row + row, i);
    return gnn_fail_row(err, s, row, "%.9g %s", value, problem);
}

static gnn_status convert(array_stream *a, series v, gnn_cell_type type, char *rows, gnn_error *err)
{
    const gnn_item from = a->item;
    if (type == GNN_CELL_TEXT) return spell_out(a, v, rows, err);
    if (type == GNN_CELL_FLOAT && from.kind == 'f' && from.bytes == 4 && v.step == 4 && v.stride == 4 &&
        all_finite((const uint32_t *)v.item, v.n)) {
        memcpy(rows + v.offset, v.item, (size_t)v.n * sizeof(float));
        return GNN_OK;
    }
    for (; v.n--; v.item += v.step, v.offset += v.stride) {
        int64_t integer = is_real(from) ? 0 : load_integer(from, v.item);
        const char *problem = NULL;
        if (is_real(from) || (from.kind == 'u' && integer < 0))
            problem = gnn_cell_set_real(type, rows + v.offset, load_real(from, v.item));
        else gnn_cell_set_integer(type, rows + v.offset, integer);
        if (!problem) continue;
        a->base.met_non_integer = from.kind == 'u';
        return fail_cell(&a->base, v.offset, load_real(from, v.item), problem, err);
    }
    return GNN_OK;
}

static gnn_status convert_rows(array_stream *a, int64_t n, gnn_runs runs, void *out, gnn_error *err)
{
    const gnn_stream *s = &a->base;
    const gnn_cell_type first = s->columns[0].type;
    const int64_t bytes = a->item.bytes, column_step = a->by_column ? runs.bytes : a->column_stride;
    if (a->item.big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        swap_bytes(a->raw.data, runs.bytes * runs.count / bytes, a->item.bytes);
    if (!a->by_column && column_step == bytes && a->row_stride == s->n_columns * bytes && gnn_stream_is_all(s, first))
        return convert(a, (series){a->raw.data, n * s->n_columns, bytes, 0, gnn_cell_bytes(first)}, first, out, err);
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !rc && i < s->n_columns; i++) {
        series column = {(char *)a->raw.data + i * column_step, n, a->row_stride, s->columns[i].offset, s->row_bytes};
        if (s->columns[i].type != GNN_CELL_SKIP) rc = convert(a, column, s->columns[i].type, out, err);
    }
    return rc;
}

static gnn_status read_rows(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    array_stream *a = (array_stream *)s;
    const int64_t n = gnn_stream_take_rows(s, gnn_min(max_rows, a->batch_rows));
    gnn_runs runs = {.stride = a->column_stride, .count = a->by_column ? s->n_columns : 1};
    gnn_status rc = GNN_OK;
    if (n) {
        runs.offset = a->offset + s->first_row * a->row_stride;
        runs.bytes = a->run_bytes + (n - 1) * a->row_stride;
        rc = gnn_buffer_reserve(&a->raw, (size_t)runs.count, (size_t)runs.bytes, err);
    }
    if (!rc && n) rc = gnn_array_file_read(a->file, runs, s->scratch, a->raw.data, err);
    if (!rc && s->next_row == s->n_rows) rc = gnn_array_file_check(a->file, err);
    if (!rc && n) rc = convert_rows(a, n, runs, out, err);
    if (s->next_row == s->n_rows) gnn_buffer_free(&a->raw);
    if (!n) gnn_buffer_free(&a->texts);
    *n_rows = rc ? 0 : n;
    return rc;
}

static void close_stream(gnn_stream *s)
{
    array_stream *a = (array_stream *)s;
    gnn_array_file_close(a->file);
    gnn_buffer_free(&a->raw);
    gnn_buffer_free(&a->texts);
    gnn_free(a);
}

static void plan_runs(array_stream *a)
{
    const int64_t n_columns = gnn_max(a->base.n_columns, 1), most_bytes = GNN_BATCH_CELLS * a->item.bytes;
    if (n_columns == 1) a->column_stride = a->item.bytes;
    const int64_t row_bytes = (n_columns - 1) * a->column_stride + a->item.bytes;
    const bool columns_apart = n_columns > 1 && a->base.n_rows > 1 && a->column_stride > a->row_stride;
    a->by_column = columns_apart || row_bytes > most_bytes;
    a->run_bytes = a->by_column ? a->item.bytes : row_bytes;
    const int64_t spare = most_bytes / (a->by_column ? n_columns : 1) - a->run_bytes;
    a->batch_rows = gnn_min(GNN_BATCH_CELLS / n_columns, 1 + spare / gnn_max(a->row_stride, 1));
}

gnn_status gnn_view_open(const gnn_array_input *in, gnn_view view, gnn_stream **out, gnn_error *err)
{
    gnn_status rc = gnn_view_index(&view, in, err);
    if (rc) return rc;
    const int along = in->options.pairs && view.shape[0] == 2, across = !along; /* the dimensions of rows and columns */
    if (along && view.shape[1] == 2)
        gnn_note(in->options.observer, "%s: the shape (2, 2) is taken as sources above destinations", in->name);
    if (view.shape[along] && !view.shape[across])
        return gnn_fail(err, GNN_EINPUT, "%s: the rows hold no values", in->name);

    array_stream *a = gnn_calloc(1, sizeof *a);
    if (!a) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
    *a = (array_stream){.item = view.item,
                        .offset = view.offset,
                        .row_stride = view.strides[along],
                        .column_stride = view.strides[across]};
    a->base = (gnn_stream){.name = in->name,
                           .n_rows = view.shape[along],
                           .n_columns = view.shape[across],
                           .counted = true,
                           .boolean = view.item.kind == 'b',
                           .read = read_rows,
                           .place = gnn_stream_index_place,
                           .close = close_stream};
    *out = &a->base;
    plan_runs(a);
    return gnn_array_file_open(in, view.extent, &a->file, err);
}
