/* Tables of numbers as text, plain or gzip. The first row settles the separator and the width. The buffer is only ever
 * parsed up to the end of its last whole line, so the parser needs no bounds checks: a line end stops every loop. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <zlib.h>

#include "ingest/decimal.h"
#include "ingest/stream.h"

#define MAX_LINE_BYTES (2 * GNN_MIB)
#define READ_BYTES (256 * GNN_KIB)
enum { MAX_DEFLATE_RATIO = 1032 };

typedef struct text_stream {
    gnn_stream base;
    gzFile file;
    gnn_buffer text;
    const char *next, *lines_end, *end; /* the next line, the end of the whole lines, and of all that was read */
    int64_t line;                       /* of `next`, from 1 */
    char separator;                     /* ' ' stands for any run of blanks */
    gnn_buffer lines;                   /* int64_t: the line of each row of the latest read */
} text_stream;

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

static gnn_status read_more(text_stream *t, bool *at_end, gnn_error *err)
{
    size_t held = (size_t)(t->end - t->next);
    if (held >= MAX_LINE_BYTES)
        return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": longer than the limit of %s", t->base.name, t->line,
                        gnn_size_text(MAX_LINE_BYTES).text);
    char *text = memmove(t->text.data, t->next, held);
    int n = gzread(t->file, text + held, READ_BYTES), code;
    gzerror(t->file, &code);
    if (code == Z_ERRNO) return gnn_fail_errno(err, "%s: cannot read", t->base.name);
    if (code != Z_OK || n < 0)
        return gnn_fail(err, GNN_EINPUT, "%s: the gzip data is %s", t->base.name,
                        code == Z_BUF_ERROR ? "cut short" : "corrupt");
    *at_end = n == 0;
    if (*at_end && held) text[held++] = '\n';
    t->next = text;
    t->lines_end = t->end = text + held + n;
    if (t->lines_end > text && t->lines_end[-1] == '\r') t->lines_end--; /* Its \n may be yet to come. */
    while (t->lines_end > text && !ends_line(t->lines_end[-1])) t->lines_end--;
    return GNN_OK;
}

/* Makes `next` a whole line, unless the file has ended. */
static gnn_status fill(text_stream *t, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (bool at_end = false; !rc && !at_end && t->next == t->lines_end;) rc = read_more(t, &at_end, err);
    return rc;
}

static const char *line_end(const char *p)
{
    while (!ends_line(*p)) p++;
    return p;
}

static void finish_line(text_stream *t, const char *end)
{
    t->next = end + 1 + (end[0] == '\r' && end[1] == '\n');
    t->line++;
}

/* A spreadsheet's #N/A, #REF! or #NAME? is a bad value, which must not be skipped. */
static bool starts_comment(const char *p)
{
    if (*p != '#') return false;
    const char *end = p + 1;
    while (isupper((unsigned char)*end) || *end == '/' || *end == '0') end++;
    return end - p < 4 || (*end != '!' && *end != '?' && p[2] != '/');
}

/* Moves `next` past comments and, unless they are wanted, past lines without a value. */
static gnn_status seek_row(text_stream *t, bool blanks_wanted, bool *found, gnn_error *err)
{
    for (;; finish_line(t, line_end(t->next))) {
        gnn_status rc = fill(t, err);
        *found = !rc && t->next < t->lines_end;
        if (!*found) return rc;
        const char *p = t->next;
        while (*p == ' ' || *p == '\t' || *p == ',' || *p == ';' || *p == '"') p++;
        if (!starts_comment(p) && (blanks_wanted || !ends_line(*p))) return GNN_OK;
    }
}

static const char *skip_blanks(const text_stream *t, const char *p)
{
    while (*p == ' ' || (*p == '\t' && t->separator != '\t')) p++;
    return p;
}

static const char *field_end(const text_stream *t, const char *p)
{
    while (!ends_line(*p) && *p != t->separator && (t->separator != ' ' || *p != '\t')) p++;
    return p;
}

/* The start of the field after the one that ends at p, or NULL after the last. A separator may end a line. */
static const char *next_field(const text_stream *t, const char *p)
{
    if (ends_line(*p)) return NULL;
    p = skip_blanks(t, p + 1);
    return ends_line(*p) ? NULL : p;
}

/* Returns the field's end, or NULL if it is not a number. An empty field, NA or N/A is NaN. */
static inline const char *parse_field(const text_stream *t, const char *p, gnn_decimal *value)
{
    bool quoted = *p == '"';
    if (quoted) p = skip_blanks(t, p + 1);
    const char *end = gnn_decimal_parse(p, value);
    if (end == p) {
        *value = (gnn_decimal){.real = NAN};
        end += !strncmp(p, "NA", 2) ? 2 : !strncasecmp(p, "N/A", 3) ? 3 : 0;
    }
    if (quoted) {
        end = skip_blanks(t, end);
        if (*end++ != '"') return NULL;
    }
    if (t->separator != ' ') end = skip_blanks(t, end);
    return field_end(t, end) == end ? end : NULL;
}

/* Counts the fields of the next line, and those that are numbers or failed attempts at one. */
static int64_t count_fields(const text_stream *t, int64_t *n_numbers)
{
    int64_t n_fields = *n_numbers = 0;
    for (const char *p = skip_blanks(t, t->next); p; p = next_field(t, field_end(t, p)), n_fields++) {
        gnn_decimal value;
        const char *end = parse_field(t, p, &value);
        *n_numbers += (end && end > p) || isdigit((unsigned char)*p) || *p == '#';
    }
    return n_fields;
}

static gnn_status fail_width(const text_stream *t, gnn_error *err)
{
    int64_t n_numbers;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: line %" PRId64 ": expected %" PRId64 " values like the first row, found %" PRId64,
                    t->base.name, t->line, t->base.width, count_fields(t, &n_numbers));
}

static gnn_status fail_field(const text_stream *t, const char *p, int64_t column, const char *problem, gnn_error *err)
{
    size_t length = (size_t)(field_end(t, p) - p);
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ", column %" PRId64 ": '%s' %s", t->base.name, t->line,
                    column + 1, gnn_excerpt(p, length).text, length ? problem : "is empty, where a number belongs");
}

static gnn_status parse_row(text_stream *t, gnn_cell_type type, void *cells, int64_t first_cell, gnn_error *err)
{
    const char *p = skip_blanks(t, t->next), *end = p;
    int64_t column = 0;
    for (; p && column < t->base.width; p = next_field(t, end), column++) {
        gnn_decimal value;
        const char *problem = NULL;
        end = parse_field(t, p, &value);
        if (!end) return fail_field(t, p, column, "is not a number", err);
        if (value.is_integer) gnn_cell_set_integer(type, cells, first_cell + column, value.integer);
        else problem = gnn_cell_set_real(type, cells, first_cell + column, value.real);
        if (problem) return fail_field(t, p, column, problem, err);
    }
    if (p || column < t->base.width) return fail_width(t, err);
    finish_line(t, line_end(end));
    return GNN_OK;
}

static gnn_status text_read(gnn_stream *s, gnn_cell_type type, void *out, int64_t max_rows, int64_t *n_rows,
                            gnn_error *err)
{
    text_stream *t = (text_stream *)s;
    gnn_status rc = gnn_buffer_reserve(&t->lines, (size_t)max_rows, sizeof(int64_t), err);
    int64_t row = 0, *lines = t->lines.data;
    for (bool found; !rc && row < max_rows; row++) {
        rc = seek_row(t, type == GNN_CELL_LABEL, &found, err);
        if (!found) break;
        lines[row] = t->line;
        rc = parse_row(t, type, out, row * s->width, err);
    }
    *n_rows = row;
    return rc;
}

static gnn_short_text text_place(const gnn_stream *s, int64_t row)
{
    gnn_short_text place;
    const int64_t *lines = ((const text_stream *)s)->lines.data;
    snprintf(place.text, sizeof place.text, "line %" PRId64, lines[row]);
    return place;
}

static void text_close(gnn_stream *s)
{
    text_stream *t = (text_stream *)s;
    if (t->file) gzclose(t->file);
    gnn_buffer_free(&t->text);
    gnn_buffer_free(&t->lines);
    gnn_free(t);
}

/* Semicolons win over commas, so that a decimal comma is refused rather than read as two values. */
static char guess_separator(const char *line)
{
    const char *end = line_end(line);
    while (line < end && (*line == ' ' || *line == '\t')) line++;
    while (line < end && (end[-1] == ' ' || end[-1] == '\t')) end--;
    for (const char *c = ";|,\t"; *c; c++)
        if (memchr(line, *c, (size_t)(end - line))) return *c;
    return ' ';
}

/* Whether the next line's first word is one of `words`, a list that ends with NULL. */
static bool starts_with_word(const text_stream *t, const char *const *words)
{
    const char *p = t->next + strspn(t->next, " \"");
    size_t length = 0;
    while (isalpha((unsigned char)p[length])) length++;
    for (; *words; words++)
        if (strlen(*words) == length && !strncasecmp(p, *words, length)) return true;
    return false;
}

/* Columns are read by position, so a header that says otherwise is refused rather than ignored. */
static gnn_status check_header(const text_stream *t, bool pairs, gnn_error *err)
{
    static const char *const destinations[] = {"dst", "dest", "destination", "target", "to", NULL};
    static const char *const row_keys[] = {"", "unnamed", "index", "id", "node", NULL};
    if (t->base.width < 2 || !starts_with_word(t, pairs ? destinations : row_keys)) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": %s", t->base.name, t->line,
                    pairs ? "the header puts the destination first; expected the source, then the destination"
                          : "the header starts with a column of ids; expected values only, with row i for node i");
}

/* Takes the separator and the width from the next line with a value, and counts the numbers on it. */
static gnn_status measure_row(text_stream *t, int64_t *n_numbers, gnn_error *err)
{
    bool found;
    gnn_status rc = seek_row(t, false, &found, err);
    t->base.width = *n_numbers = 0;
    if (!found) return rc;
    t->separator = guess_separator(t->next);
    t->base.width = count_fields(t, n_numbers);
    return GNN_OK;
}

static gnn_status rewind_to(text_stream *t, int64_t line, gnn_error *err)
{
    if (gzrewind(t->file)) return gnn_fail_errno(err, "%s: cannot read", t->base.name);
    t->next = t->lines_end = t->end = t->text.data;
    t->line = 1;
    gnn_status rc = fill(t, err);
    if (!rc && t->lines_end - t->next > 3 && !memcmp(t->next, "\xef\xbb\xbf", 3)) t->next += 3;
    while (!rc && t->line < line && t->next < t->lines_end) {
        finish_line(t, line_end(t->next));
        rc = fill(t, err);
    }
    return rc;
}

/* A first row without any number is a header. Blank lines before the first value may be labels, hence the rewind. */
static gnn_status read_shape(text_stream *t, bool pairs, const gnn_observer *observer, gnn_error *err)
{
    int64_t n_numbers = 0, first_line = 1;
    gnn_status rc = rewind_to(t, 1, err);
    if (!rc) rc = measure_row(t, &n_numbers, err);
    if (!rc && t->base.width && !n_numbers) {
        rc = check_header(t, pairs, err);
        if (rc) return rc;
        gnn_note(observer, "%s: line %" PRId64 " is taken as a header", t->base.name, t->line);
        finish_line(t, line_end(t->next));
        first_line = t->line;
        rc = measure_row(t, &n_numbers, err);
    }
    return rc ? rc : rewind_to(t, first_line, err);
}

gnn_status gnn_text_open(const char *path, bool pairs, const gnn_observer *observer, gnn_stream **out, gnn_error *err)
{
    text_stream *t = gnn_calloc(1, sizeof *t);
    if (!t) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    t->base = (gnn_stream){.name = path, .read = text_read, .place = text_place, .close = text_close};
    *out = &t->base;

    struct stat info;
    t->file = gzopen(path, "rbe");
    if (!t->file || stat(path, &info)) return gnn_fail_errno(err, "%s: cannot open", path);
    gzbuffer(t->file, READ_BYTES / 2);
    const char *suffix = strrchr(path, '.');
    if (suffix && !strcmp(suffix, ".gz") && info.st_size < 2)
        return gnn_fail(err, GNN_EINPUT, "%s: the gzip data is cut short", path);
    gnn_status rc = gnn_buffer_alloc(&t->text, MAX_LINE_BYTES + READ_BYTES, 1, err);
    if (!rc) rc = read_shape(t, pairs, observer, err);
    if (rc) return rc;
    t->base.counted = !t->base.width;
    if (t->base.width) t->base.n_rows = info.st_size * (gzdirect(t->file) ? 1 : MAX_DEFLATE_RATIO) / t->base.width + 1;
    return GNN_OK;
}
