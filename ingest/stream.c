/* What all streams share: the choice of format, and the loop that reads one to its end and checks its length. */
#include "ingest/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ingest/arrays.h"
#include "store/names.h"

gnn_status gnn_stream_open_file(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    *out = NULL;
    gnn_stream *s = NULL;
    gnn_status rc = (gnn_is_array_name(name) ? gnn_array_stream_open : gnn_text_open)(name, options, &s, err);
    int64_t widest = rc ? 0 : s->n_columns;
    if (widest > GNN_BATCH_CELLS)
        rc = gnn_fail(err, GNN_EINPUT, "%s: rows of %" PRId64 " values are past the limit of %" PRId64 "%s", name,
                      widest, GNN_BATCH_CELLS, s->counted ? "; an index such as [0] picks one row" : "");
    if (rc) gnn_stream_close(s);
    else *out = s;
    return rc;
}

gnn_status gnn_stream_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    if (!options->communities && !gnn_names_shards(name)) return gnn_stream_open_file(name, options, out, err);
    gnn_stream *s = NULL;
    gnn_status rc = (options->communities ? gnn_communities_open : gnn_shards_open)(name, options, &s, err);
    if (rc) gnn_stream_close(s);
    *out = rc ? NULL : s;
    return rc;
}

void gnn_stream_close(gnn_stream *s)
{
    if (!s) return;
    gnn_free(s->columns);
    s->close(s);
}

void gnn_stream_rewind(gnn_stream *s)
{
    s->first_row = s->next_row = 0;
    if (s->rewind) s->rewind(s);
}

gnn_status gnn_stream_deselect(gnn_stream *s, gnn_error *err)
{
    gnn_stream_rewind(s);
    gnn_free(s->columns);
    s->columns = gnn_calloc((size_t)s->n_columns, sizeof *s->columns);
    s->width = s->row_bytes = s->used_bytes = 0;
    return s->columns ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", s->name);
}

void gnn_stream_select(gnn_stream *s, int64_t column, gnn_cell_type type)
{
    if (type == GNN_CELL_SKIP) return;
    size_t bytes = (size_t)gnn_cell_bytes(type), offset = gnn_round_up((size_t)s->used_bytes, bytes);
    s->columns[column] = (gnn_column){type, (int32_t)offset};
    s->used_bytes = (int64_t)(offset + bytes);
    s->row_alignment = s->width++ && s->row_alignment > bytes ? s->row_alignment : bytes;
    s->row_bytes = (int64_t)gnn_round_up(offset + bytes, s->row_alignment);
}

bool gnn_stream_is_all(const gnn_stream *s, gnn_cell_type type)
{
    for (int64_t i = 0; i < s->n_columns; i++)
        if (s->columns[i].type != type || s->columns[i].offset != i * gnn_cell_bytes(type)) return false;
    return true;
}

int64_t gnn_stream_take_rows(gnn_stream *s, int64_t max_rows)
{
    s->first_row = s->next_row;
    s->next_row += gnn_min(max_rows, s->n_rows - s->first_row);
    return s->next_row - s->first_row;
}

gnn_short_text gnn_stream_index_place(const gnn_stream *s, int64_t row)
{
    gnn_short_text place;
    snprintf(place.text, sizeof place.text, "index %" PRId64, s->first_row + row);
    return place;
}

gnn_short_text gnn_excerpt(const char *bytes, size_t length)
{
    gnn_short_text excerpt = {""};
    size_t n = length < sizeof excerpt.text ? length : sizeof excerpt.text - 1;
    for (size_t i = 0; i < n; i++) excerpt.text[i] = (unsigned char)bytes[i] < ' ' || bytes[i] == 0x7f ? '?' : bytes[i];
    for (size_t i = 0; (i += gnn_valid_text_bytes(excerpt.text + i, n - i)) < n;) excerpt.text[i] = '?';
    return excerpt;
}

gnn_short_text gnn_excerpt_text(const char *text)
{
    return gnn_excerpt(text, strlen(text));
}

gnn_short_text gnn_integer_text(int64_t value)
{
    gnn_short_text number;
    snprintf(number.text, sizeof number.text, "%" PRId64, value);
    return number;
}

static gnn_status fail_count(const gnn_stream *s, const char *bound, int64_t n_rows, int64_t n_expected,
                             const char *expected_from, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: has %s%" PRId64 " rows, but %" PRId64 " are expected from %s", s->name, bound,
                    n_rows, n_expected, expected_from);
}

gnn_status gnn_stream_check_rows(const gnn_stream *s, int64_t n_expected, const char *expected_from, gnn_error *err)
{
    if (s->counted ? s->n_rows == n_expected : s->n_rows >= n_expected) return GNN_OK;
    return fail_count(s, s->counted ? "" : "fewer than ", s->n_rows, n_expected, expected_from, err);
}

/* Blank lines after the last label do not count. Meeting the end also checks a CRC. */
static gnn_status expect_end(gnn_stream *s, const gnn_scan *scan, void *cells, gnn_error *err)
{
    int64_t n_rows = 0;
    const bool blanks_counted = s->blanks_are_rows;
    s->blanks_are_rows = false;
    gnn_status rc = s->read(s, cells, 1, &n_rows, err);
    s->blanks_are_rows = blanks_counted;
    if (rc || !n_rows) return rc;
    return gnn_fail_row(err, s, 0, "more than the %" PRId64 " rows expected from %s%s", scan->n_expected,
                        scan->expected_from, blanks_counted ? " (a blank line counts, as a node without a label)" : "");
}

gnn_status gnn_stream_scan(gnn_stream *s, const gnn_scan *scan, const gnn_observer *observer, gnn_error *err)
{
    int64_t limit = scan->expected_from ? scan->n_expected : INT64_MAX;
    int64_t total = scan->expected_from ? limit : s->counted ? s->n_rows : 0;
    int64_t done = 0, n_rows = 1;
    gnn_buffer cells = {0};
    gnn_status rc = gnn_buffer_alloc(&cells, GNN_BATCH_CELLS, sizeof(int64_t), err);
    while (!rc && done < limit && n_rows) {
        int64_t n_wanted = gnn_min(GNN_BATCH_CELLS / gnn_max(s->width, 1), limit - done);
        n_rows = 0;
        rc = gnn_progress(observer, scan->stage, total ? done : s->file_offset, total ? total : s->file_bytes, err);
        if (!rc) rc = s->read(s, cells.data, n_wanted, &n_rows, err);
        /* A fault in the rows before a malformed one comes first in the file, so it is the one to report. */
        gnn_status visited = n_rows ? scan->visit(scan->context, s, done, n_rows, cells.data, err) : GNN_OK;
        if (visited) rc = visited;
        done += n_rows;
    }
    if (!rc && scan->expected_from)
        rc = done < limit ? fail_count(s, "", done, limit, scan->expected_from, err)
                          : expect_end(s, scan, cells.data, err);
    gnn_buffer_free(&cells);
    return rc;
}
