/* Tables of numbers as text. The first row settles the separator and the width.
 *
 * The file is taken a window at a time. A window is cut into blocks of whole lines, which threads parse while one of
 * them unpacks the next window. The cuts depend on the text alone, and the blocks are handed on in order, so neither
 * the rows nor the first error depend on the threads. Only a stream that is being read holds buffers: about 14 MiB. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/parallel.h"
#include "ingest/input.h"
#include "ingest/lines.h"

enum { MAX_LINE_BYTES = 2 << 20, READ_BYTES = 512 << 10, BLOCK_BYTES = 16 << 10 };
enum { MAX_BLOCKS = READ_BYTES / BLOCK_BYTES + 2 };

/* The unfinished line of the window before, then fresh text. */
typedef struct window {
    char *text;
    const char *fresh, *lines_end, *end;
    bool last;
    gnn_status rc; /* of reading it, which is reported once the text before it has been parsed */
    gnn_error error;
} window;

/* Its lines start within BLOCK_BYTES, so 16 bits can number them. */
typedef struct block {
    const char *start;
    gnn_lines rest; /* where parsing stopped, with lines counted from `start`: short of the end at a bad row */
    int64_t slot;   /* of its first cell in `cells`, and of its first row in `row_lines` */
    int64_t n_rows, n_taken;
} block;

typedef struct text_stream {
    gnn_stream base;
    gnn_stream_options options;
    int64_t first_line; /* after any header */
    bool ended;

    gnn_input *input;
    window now, ahead;
    gnn_lines lines; /* the part of `now` from the current block on */

    gnn_cell_type type; /* that the blocks were parsed as */
    block blocks[MAX_BLOCKS];
    int n_blocks, current;
    gnn_buffer cells, row_lines; /* by slot; uint16_t lines within a block */
    gnn_buffer places;           /* int64_t: the line of each row of the latest read */
} text_stream;

static void read_ahead(text_stream *t)
{
    window *w = &t->ahead;
    size_t held = (size_t)(t->now.end - t->now.lines_end), got = 0;
    if (t->now.last || held >= MAX_LINE_BYTES) return;
    memcpy(w->text, t->now.lines_end, held);
    w->rc = gnn_input_read(t->input, w->text + held, READ_BYTES, &got, &w->error);
    w->fresh = w->text + held;
    w->last = got < READ_BYTES;
    held += got;
    if (w->last && held && w->text[held - 1] != '\n') w->text[held++] = '\n';
    w->lines_end = w->end = w->text + held;
    if (held && w->lines_end[-1] == '\r') w->lines_end--; /* Its \n may be yet to come. */
    while (w->lines_end > w->text && !gnn_ends_line(w->lines_end[-1])) w->lines_end--;
}

/* Moves on to the window that was read ahead. */
static gnn_status turn_window(text_stream *t, gnn_error *err)
{
    if (t->now.end - t->now.lines_end >= MAX_LINE_BYTES)
        return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": longer than the limit of %s", t->base.name,
                        t->lines.line, gnn_size_text(MAX_LINE_BYTES).text);
    if (t->ahead.rc) return gnn_fail(err, t->ahead.rc, "%s", t->ahead.error.message);
    window used = t->now;
    t->now = t->ahead;
    t->ahead = used;
    t->lines.next = t->now.text;
    t->lines.end = t->now.lines_end;
    t->base.file_offset = gnn_input_file_offset(t->input);
    return GNN_OK;
}

/* Makes a whole line the next, unless the file has ended. */
static gnn_status fill(text_stream *t, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    while (!rc && t->lines.next == t->lines.end && !t->now.last) {
        read_ahead(t);
        rc = turn_window(t, err);
    }
    return rc;
}

static gnn_status open_text(text_stream *t, gnn_error *err)
{
    t->now.text = gnn_realloc(NULL, MAX_LINE_BYTES + READ_BYTES + 2, 1);
    t->ahead.text = gnn_realloc(NULL, MAX_LINE_BYTES + READ_BYTES + 2, 1);
    if (!t->now.text || !t->ahead.text) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", t->base.name);
    t->lines.next = t->lines.end = t->now.lines_end = t->now.end = t->now.text;
    t->lines.line = 1;
    gnn_status rc = gnn_input_open(t->base.name, &t->input, err);
    if (!rc) rc = fill(t, err);
    if (!rc && t->lines.end - t->lines.next > 3 && !memcmp(t->lines.next, "\xef\xbb\xbf", 3)) t->lines.next += 3;
    return rc;
}

static void close_text(text_stream *t)
{
    gnn_input_close(t->input);
    gnn_free(t->now.text);
    gnn_free(t->ahead.text);
    gnn_buffer_free(&t->cells);
    gnn_buffer_free(&t->row_lines);
    t->input = NULL;
    t->now = t->ahead = (window){0};
}

/* A cell takes at least a byte of fresh text, except in the first row. So a block's slot follows from its place. */
static void cut_blocks(text_stream *t)
{
    t->n_blocks = t->current = 0;
    for (const char *start = t->lines.next, *end; start < t->lines.end; start = end) {
        end = t->lines.end - start > BLOCK_BYTES ? gnn_line_after(start + BLOCK_BYTES) : t->lines.end;
        block *b = &t->blocks[t->n_blocks++];
        *b = (block){start, t->lines, .slot = b > t->blocks ? t->base.width + (start - t->now.fresh) : 0};
        b->rest.next = start;
        b->rest.end = end;
        b->rest.line = 0;
    }
}

static void parse_block(void *context, int64_t index)
{
    text_stream *t = context;
    block b = t->blocks[index]; /* A copy, since neighbours share a cache line. */
    uint16_t *row_lines = (uint16_t *)t->row_lines.data + b.slot;
    gnn_error unnumbered;
    for (; gnn_lines_seek_row(&b.rest, t->type == GNN_CELL_LABEL); b.n_rows++) {
        row_lines[b.n_rows] = (uint16_t)b.rest.line;
        if (gnn_lines_parse_row(&b.rest, t->type, t->cells.data, b.slot + b.n_rows * b.rest.width, &unnumbered)) break;
    }
    t->blocks[index] = b;
}

static void read_or_parse(void *context, int64_t task)
{
    if (task) parse_block(context, task - 1);
    else read_ahead(context);
}

static void parse_window(text_stream *t)
{
    cut_blocks(t);
    gnn_parallel_for(t->options.n_threads, 1 + t->n_blocks, read_or_parse, t);
}

/* Parses the rest of the window again, when the caller asks for another type. */
static void retype(text_stream *t, gnn_cell_type type)
{
    const block *b = &t->blocks[t->current];
    if (t->current < t->n_blocks && b->n_taken)
        for (int n = ((uint16_t *)t->row_lines.data)[b->slot + b->n_taken - 1]; n >= 0; n--) gnn_lines_skip(&t->lines);
    t->type = type;
    cut_blocks(t);
    gnn_parallel_for(t->options.n_threads, t->n_blocks, parse_block, t);
}

static gnn_status start_reading(text_stream *t, gnn_cell_type type, gnn_error *err)
{
    size_t n_slots = READ_BYTES + 2 * (size_t)t->base.width + 1;
    gnn_status rc = open_text(t, err);
    while (!rc && t->lines.line < t->first_line && t->lines.next < t->lines.end) {
        gnn_lines_skip(&t->lines);
        rc = fill(t, err);
    }
    if (!rc) rc = gnn_buffer_alloc(&t->cells, n_slots, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&t->row_lines, n_slots, sizeof(uint16_t), err);
    t->type = type;
    if (!rc) parse_window(t);
    return rc;
}

static int64_t take_rows(text_stream *t, block *b, void *out, int64_t first_row, int64_t max_rows)
{
    int64_t n = gnn_min(b->n_rows - b->n_taken, max_rows - first_row), width = t->base.width;
    int64_t cell_bytes = (int64_t)gnn_cell_bytes(t->type), *places = (int64_t *)t->places.data + first_row;
    const uint16_t *row_lines = (uint16_t *)t->row_lines.data + b->slot + b->n_taken;
    memcpy((char *)out + first_row * width * cell_bytes,
           (char *)t->cells.data + (b->slot + b->n_taken * width) * cell_bytes, (size_t)(n * width * cell_bytes));
    for (int64_t i = 0; i < n; i++) places[i] = t->lines.line + row_lines[i];
    b->n_taken += n;
    return n;
}

/* A bad row is parsed once more, now that its line is known, for the message. */
static gnn_status leave_block(text_stream *t, const block *b, gnn_error *err)
{
    gnn_lines rest = b->rest;
    t->lines.line = rest.line += t->lines.line;
    t->lines.next = rest.next;
    t->current++;
    return rest.next < rest.end ? gnn_lines_parse_row(&rest, t->type, t->cells.data, 0, err) : GNN_OK;
}

static gnn_status leave_window(text_stream *t, gnn_error *err)
{
    t->ended = t->now.last;
    gnn_status rc = t->ended ? GNN_OK : turn_window(t, err);
    if (t->ended) close_text(t);
    else if (!rc) parse_window(t);
    return rc;
}

static gnn_status text_read(gnn_stream *s, gnn_cell_type type, void *out, int64_t max_rows, int64_t *n_rows,
                            gnn_error *err)
{
    text_stream *t = (text_stream *)s;
    *n_rows = 0;
    gnn_status rc = gnn_buffer_reserve(&t->places, (size_t)max_rows, sizeof(int64_t), err);
    if (!rc && !t->ended && !t->input) rc = start_reading(t, type, err);
    if (!rc && !t->ended && type != t->type) retype(t, type);
    while (!rc && !t->ended && *n_rows < max_rows) {
        block *b = &t->blocks[t->current];
        if (t->current == t->n_blocks) rc = leave_window(t, err);
        else if (b->n_taken == b->n_rows) rc = leave_block(t, b, err);
        else *n_rows += take_rows(t, b, out, *n_rows, max_rows);
    }
    if (!*n_rows) gnn_buffer_free(&t->places);
    return rc;
}

static gnn_short_text text_place(const gnn_stream *s, int64_t row)
{
    gnn_short_text place;
    const int64_t *lines = ((const text_stream *)s)->places.data;
    snprintf(place.text, sizeof place.text, "line %" PRId64, lines[row]);
    return place;
}

static void text_close(gnn_stream *s)
{
    text_stream *t = (text_stream *)s;
    close_text(t);
    gnn_buffer_free(&t->places);
    gnn_free(t);
}

static gnn_status seek_row(text_stream *t, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    while (!rc && !t->ended && !gnn_lines_seek_row(&t->lines, false)) {
        t->ended = t->now.last;
        rc = fill(t, err);
    }
    return rc;
}

static gnn_status skip_header(text_stream *t, const gnn_observer *observer, gnn_error *err)
{
    gnn_lines *lines = &t->lines;
    gnn_status rc = gnn_lines_check_header(lines, t->options.pairs, err);
    if (rc) return rc;
    gnn_note(observer, "%s: line %" PRId64 " is taken as a header: '%s'", lines->name, lines->line,
             gnn_excerpt(lines->next, strcspn(lines->next, "\r\n")).text);
    gnn_lines_skip(lines);
    t->first_line = lines->line;
    rc = seek_row(t, err);
    if (!rc && !t->ended) gnn_lines_measure(lines);
    return rc;
}

/* A separator may end the lines, unless the header gives that column a name: then its values are missing. */
static gnn_status read_shape(text_stream *t, gnn_error *err)
{
    const gnn_observer *observer = t->options.quiet ? NULL : t->options.observer;
    gnn_lines *lines = &t->lines;
    gnn_status rc = seek_row(t, err);
    bool has_header = !rc && !t->ended && !gnn_lines_measure(lines);
    gnn_lines header = *lines;
    if (has_header) rc = skip_header(t, observer, err);
    if (rc || t->ended || !gnn_lines_last_is_empty(lines)) return rc;
    if (header.separator == lines->separator && header.width > lines->width)
        return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ", column %" PRId64 ": is empty, but the header names it",
                        lines->name, lines->line, lines->width + 1);
    gnn_note(observer, "%s: line %" PRId64 " ends with a separator; the empty column %" PRId64 " is left out",
             lines->name, lines->line, lines->width + 1);
    return GNN_OK;
}

gnn_status gnn_text_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    text_stream *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    gnn_stream *s = *out = &t->base;
    *s = (gnn_stream){.name = name, .read = text_read, .place = text_place, .close = text_close};
    t->options = *options;
    t->lines.name = name;

    gnn_status rc = open_text(t, err);
    if (!rc) rc = read_shape(t, err);
    if (rc) return rc;
    s->counted = t->ended;
    s->width = t->ended ? 0 : t->lines.width;
    s->n_rows = s->width ? gnn_input_most_bytes(t->input) / s->width + 1 : 0;
    s->file_bytes = gnn_input_file_bytes(t->input);
    s->file_offset = 0;
    close_text(t); /* Reading starts afresh, as blank lines before the first value may be labels. */
    return GNN_OK;
}
