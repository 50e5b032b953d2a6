/* Tables as text. The first rows settle the separator and the width.
 *
 * The file is taken a window at a time. A window is cut into blocks of whole records, which threads parse while one of
 * them unpacks the next window. The cuts depend on the text alone, and the blocks are handed on in order, so neither
 * the rows nor the first error depend on the threads. Only a stream that is being read holds buffers: about 16 MiB. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/parallel.h"
#include "ingest/input.h"
#include "ingest/shape.h"

enum { MAX_LINE_BYTES = 2 << 20, READ_BYTES = 512 << 10, BLOCK_BYTES = 16 << 10 };
enum { MAX_BLOCKS = READ_BYTES / BLOCK_BYTES + 2, WINDOW_BYTES = MAX_LINE_BYTES + READ_BYTES + GNN_LINES_PADDING };

/* The unfinished record of the window before, then fresh text. */
typedef struct window {
    char *text;
    const char *fresh, *lines_end, *end;
    bool last, has_quotes;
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
    gnn_preview sample;
    int64_t header_line; /* the last line to skip, or 0 */
    bool has_sep_line;
    int64_t most_bytes;
    bool ended;

    const gnn_pipe_copy *pipe;
    gnn_input *input;
    size_t read_bytes, window_bytes; /* less than usual if one read takes the whole file */
    window now, ahead;
    gnn_lines lines; /* the part of `now` from the current block on */

    bool blanks_were_rows; /* when the blocks were parsed */
    bool lends_texts;      /* so a read ends with its window */
    gnn_buffer copies;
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
    w->rc = gnn_input_read(t->input, w->text + held, t->read_bytes, &got, &w->error);
    if (got == t->read_bytes && got < READ_BYTES)
        w->rc = gnn_fail(&w->error, GNN_EINPUT, "%s: has grown since it was opened", t->base.name);
    w->fresh = w->text + held;
    w->last = got < READ_BYTES;
    held += got;
    if (w->last && held && w->text[held - 1] != '\n') w->text[held++] = '\n';
    w->lines_end = w->end = w->text + held;
    if (held && w->lines_end[-1] == '\r') w->lines_end--; /* Its \n may be yet to come. */
    while (w->lines_end > w->text && !gnn_ends_line(w->lines_end[-1])) w->lines_end--;
    w->has_quotes = memchr(w->text, '"', held) != NULL;
}

/* Leaves a record whose quote is still open to the next window. In the last, it is the parser's to refuse. */
static void end_at_record(text_stream *t)
{
    const char *p = t->lines.next;
    for (const char *next; p < t->lines.end && (next = gnn_record_after(&t->lines, p));) p = next;
    t->lines.end = t->now.lines_end = p;
}

/* Moves on to the window that was read ahead. */
static gnn_status turn_window(text_stream *t, gnn_error *err)
{
    if (t->now.end - t->now.lines_end >= MAX_LINE_BYTES)
        return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": longer than the limit of %s%s", t->base.name,
                        t->lines.line, gnn_size_text(MAX_LINE_BYTES).text,
                        t->now.has_quotes ? ", or a quote is not closed" : "");
    if (t->ahead.rc) return gnn_fail(err, t->ahead.rc, "%s", t->ahead.error.message);
    window used = t->now;
    t->now = t->ahead;
    t->ahead = used;
    t->lines.text = t->lines.next = t->now.text;
    t->lines.end = t->now.lines_end;
    if (t->lines.line == 1 && t->now.end - t->now.text > 3 && !memcmp(t->now.text, "\xef\xbb\xbf", 3) &&
        t->lines.end > t->now.text)
        t->lines.next += 3;
    if (t->now.has_quotes && !t->now.last) end_at_record(t);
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
    gnn_status rc = gnn_input_open_copy(t->base.name, t->pipe, &t->input, err);
    if (rc) return rc;
    t->read_bytes = (size_t)gnn_min(READ_BYTES, gnn_input_most_bytes(t->input) + 1);
    t->window_bytes = t->read_bytes < READ_BYTES ? t->read_bytes + GNN_LINES_PADDING : WINDOW_BYTES;
    t->now.text = gnn_realloc(NULL, t->window_bytes, 1);
    t->ahead.text = gnn_realloc(NULL, t->window_bytes, 1);
    if (!t->now.text || !t->ahead.text) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", t->base.name);
    t->lines.next = t->lines.end = t->now.lines_end = t->now.end = t->now.text;
    t->lines.line = 1;
    rc = fill(t, err);
    const char *other = gnn_other_format(t->now.text, (size_t)(t->now.end - t->now.text));
    return other ? gnn_fail(err, GNN_EINPUT, "%s: is %s", t->base.name, other) : rc;
}

static void close_text(text_stream *t)
{
    gnn_input_close(t->input);
    gnn_free(t->now.text);
    gnn_free(t->ahead.text);
    gnn_buffer_free(&t->cells);
    gnn_buffer_free(&t->row_lines);
    gnn_buffer_free(&t->copies);
    t->input = NULL;
    t->now = t->ahead = (window){0};
}

static const char *block_end(const text_stream *t, const char *start)
{
    if (t->lines.end - start <= BLOCK_BYTES) return t->lines.end;
    if (!t->now.has_quotes) return gnn_line_after(start + BLOCK_BYTES);
    const char *p = start;
    while (p && p <= start + BLOCK_BYTES) p = gnn_record_after(&t->lines, p);
    return p ? p : t->lines.end;
}

/* A cell takes at least a byte of fresh text, except in the first row. So a block's slot follows from its place. */
static void cut_blocks(text_stream *t)
{
    t->n_blocks = t->current = 0;
    t->blanks_were_rows = t->base.blanks_are_rows;
    for (const char *start = t->lines.next, *end; start < t->lines.end; start = end) {
        end = block_end(t, start);
        block *b = &t->blocks[t->n_blocks++];
        *b = (block){start, t->lines, .slot = b > t->blocks ? t->base.n_columns + (start - t->now.fresh) : 0};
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
    char *first = (char *)((int64_t *)t->cells.data + b.slot), *row = first;
    gnn_error unnumbered;
    for (; gnn_lines_seek_row(&b.rest); row = gnn_row_at(&t->base, first, b.n_rows)) {
        const int64_t line = b.rest.line;
        int64_t n = b.rest.all_integers ? gnn_lines_parse_digits(&b.rest, (int64_t *)row) : 0;
        if (!n && gnn_lines_parse_row(&b.rest, row, &unnumbered)) break;
        for (int64_t i = 0; i < n || !i; i++) row_lines[b.n_rows++] = (uint16_t)(line + i);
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

/* Parses the rest of the window again, when blank lines have ceased to be rows. */
static void parse_again(text_stream *t)
{
    const block *b = &t->blocks[t->current];
    if (t->current < t->n_blocks && b->n_taken)
        for (int64_t last = t->lines.line + ((uint16_t *)t->row_lines.data)[b->slot + b->n_taken - 1];
             t->lines.line <= last;)
            gnn_lines_skip(&t->lines);
    cut_blocks(t);
    gnn_parallel_for(t->options.n_threads, t->n_blocks, parse_block, t);
}

static gnn_status start_reading(text_stream *t, gnn_error *err)
{
    const gnn_stream *s = &t->base;
    gnn_status rc = open_text(t, err);
    size_t n_slots = t->read_bytes + 2 * (size_t)s->n_columns + 2;
    while (!rc && t->lines.line <= t->header_line && t->lines.next < t->lines.end) {
        gnn_lines_skip(&t->lines);
        rc = fill(t, err);
    }
    if (!rc) rc = gnn_buffer_alloc(&t->cells, n_slots, sizeof(int64_t), err);
    if (!rc) rc = gnn_buffer_alloc(&t->row_lines, n_slots, sizeof(uint16_t), err);
    bool surveys = t->lends_texts = false;
    for (int64_t i = 0; i < s->n_columns; i++) {
        t->lends_texts |= s->columns[i].type == GNN_CELL_TEXT;
        surveys |= s->columns[i].type == GNN_CELL_SURVEY;
    }
    if (!rc && (surveys || t->lends_texts)) rc = gnn_buffer_alloc(&t->copies, t->window_bytes, 1, err);
    t->lines.copies = t->copies.data;
    t->lines.all_integers = gnn_stream_is_all(s, GNN_CELL_INTEGER) || gnn_stream_is_all(s, GNN_CELL_LABEL);
    if (!rc) parse_window(t);
    return rc;
}

static int64_t take_rows(text_stream *t, block *b, void *out, int64_t first_row, int64_t max_rows)
{
    int64_t n = gnn_min(b->n_rows - b->n_taken, max_rows - first_row), *places = (int64_t *)t->places.data + first_row;
    const uint16_t *row_lines = (uint16_t *)t->row_lines.data + b->slot + b->n_taken;
    memcpy(gnn_row_at(&t->base, out, first_row), gnn_row_at(&t->base, (int64_t *)t->cells.data + b->slot, b->n_taken),
           (size_t)(n * t->base.row_bytes));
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
    t->base.respelled |= rest.respelled;
    t->base.met_non_integer = rest.met_non_integer;
    return rest.next < rest.end ? gnn_lines_parse_row(&rest, t->cells.data, err) : GNN_OK;
}

static gnn_status leave_window(text_stream *t, gnn_error *err)
{
    t->ended = t->now.last;
    gnn_status rc = t->ended ? GNN_OK : turn_window(t, err);
    if (t->ended) close_text(t);
    else if (!rc) parse_window(t);
    return rc;
}

static gnn_status text_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    text_stream *t = (text_stream *)s;
    *n_rows = 0;
    gnn_status rc = gnn_buffer_reserve(&t->places, (size_t)max_rows, sizeof(int64_t), err);
    if (!rc && !t->ended && !t->input) rc = start_reading(t, err);
    if (!rc && !t->ended && s->blanks_are_rows != t->blanks_were_rows) parse_again(t);
    while (!rc && !t->ended && *n_rows < max_rows) {
        block *b = &t->blocks[t->current];
        if (t->current == t->n_blocks && t->lends_texts && *n_rows) break;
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

static void text_rewind(gnn_stream *s)
{
    text_stream *t = (text_stream *)s;
    close_text(t);
    t->ended = s->counted;
    s->file_offset = 0;
}

static void use_header(gnn_stream *s, bool has_header)
{
    text_stream *t = (text_stream *)s;
    const gnn_shape *shape = &t->sample.shapes[has_header];
    t->header_line = has_header ? s->top[0].line : t->has_sep_line;
    t->lines.separator = (char)(shape->separator ? shape->separator : t->options.separator);
    t->lines.rival = shape->rival;
    s->n_columns = shape->n_columns;
    s->trailing_separator = shape->trailing_separator;
    s->counted = t->sample.n_rows <= has_header;
    s->n_rows = s->counted ? 0 : t->most_bytes / s->n_columns + 1;
    text_rewind(s); /* Reading starts afresh, as blank lines before the first value may be labels. */
}

static void text_close(gnn_stream *s)
{
    text_stream *t = (text_stream *)s;
    close_text(t);
    gnn_buffer_free(&t->places);
    gnn_preview_free(&t->sample);
    gnn_free(t);
}

/* A first line like sep=; tells Excel the separator. */
static void take_sep_line(text_stream *t)
{
    const char *p = t->lines.next;
    t->has_sep_line =
        t->lines.end - p > 5 && !memcmp(p, "sep=", 4) && p[4] && strchr(",;|\t", p[4]) && gnn_ends_line(p[5]);
    if (!t->has_sep_line) return;
    if (!t->options.separator) t->lines.separator = t->options.separator = p[4];
    gnn_lines_skip(&t->lines);
}

static gnn_status take_sample(text_stream *t, gnn_error *err)
{
    t->base.is_matrix_market = t->lines.end - t->lines.next > 14 && !memcmp(t->lines.next, "%%MatrixMarket", 14);
    take_sep_line(t);
    gnn_status rc = GNN_OK;
    while (!rc && !gnn_preview_is_full(&t->sample)) {
        const bool has_row = gnn_lines_seek_row(&t->lines);
        if (!t->sample.n_rows) rc = gnn_preview_keep_comment(&t->sample, &t->lines, err);
        if (rc) break;
        if (has_row) rc = gnn_preview_add(&t->sample, &t->lines, err);
        else if (t->now.last || t->sample.n_rows >= 2) break; /* A fault further on is not the first to report. */
        else rc = fill(t, err);
    }
    return rc ? rc : gnn_preview_measure(&t->sample, &t->lines, &t->options, err);
}

gnn_status gnn_text_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    text_stream *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    gnn_stream *s = *out = &t->base;
    *s = (gnn_stream){.name = name, .read = text_read, .place = text_place, .close = text_close};
    t->options = *options;
    t->lines = (gnn_lines){.stream = s, .separator = options->separator, .comments = options->comments};
    s->top = t->sample.top;
    s->rewind = text_rewind;
    s->use_header = use_header;

    gnn_status rc =
        options->scratch && gnn_is_pipe(name) ? gnn_pipe_keep(options->scratch, name, &t->pipe, err) : GNN_OK;
    if (!rc) rc = open_text(t, err);
    if (!rc) rc = take_sample(t, err);
    if (rc) return rc;
    t->most_bytes = gnn_input_most_bytes(t->input);
    s->file_bytes = gnn_input_file_bytes(t->input);
    const char *codec = gnn_input_codec(t->input);
    s->format = !codec ? "text" : *codec == 'g' ? "gzip text" : "Zstandard text";
    s->partial = t->pipe && t->pipe->partial;
    use_header(s, false);
    return GNN_OK;
}
