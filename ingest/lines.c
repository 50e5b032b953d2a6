/* Parses lines of numbers, and says what is wrong with one that is not. */
#include "ingest/lines.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "ingest/decimal.h"

static const char *line_end(const char *p)
{
    while (!gnn_ends_line(*p)) p++;
    return p;
}

const char *gnn_line_after(const char *p)
{
    p = line_end(p);
    return p + 1 + (p[0] == '\r' && p[1] == '\n');
}

static void finish_line(gnn_lines *t, const char *p)
{
    t->next = gnn_line_after(p);
    t->line++;
}

void gnn_lines_skip(gnn_lines *t)
{
    finish_line(t, t->next);
}

/* A spreadsheet's #N/A, #REF! or #NAME? is a bad value, which must not be skipped. */
static bool starts_comment(const char *p)
{
    if (*p != '#') return *p == '%';
    const char *end = p + 1;
    while (isupper((unsigned char)*end) || *end == '/' || *end == '0') end++;
    return end - p < 4 || (*end != '!' && *end != '?' && p[2] != '/');
}

static const char *first_content(const char *p)
{
    while (*p == ' ' || *p == '\t' || *p == ',' || *p == ';' || *p == '|' || *p == '"') p++;
    return p;
}

bool gnn_lines_seek_row(gnn_lines *t, bool blanks_wanted)
{
    for (; t->next < t->end; gnn_lines_skip(t)) {
        const char *p = first_content(t->next);
        if (!starts_comment(p) && (blanks_wanted || !gnn_ends_line(*p))) return true;
    }
    return false;
}

static const char *skip_blanks(const gnn_lines *t, const char *p)
{
    while (*p == ' ' || (*p == '\t' && t->separator != '\t')) p++;
    return p;
}

static const char *field_end(const gnn_lines *t, const char *p)
{
    while (!gnn_ends_line(*p) && *p != t->separator && (t->separator != ' ' || *p != '\t')) p++;
    return p;
}

/* The start of the field after the one that ends at p, or NULL after the last. A separator may end a line. */
static const char *next_field(const gnn_lines *t, const char *p)
{
    if (gnn_ends_line(*p)) return NULL;
    p = skip_blanks(t, p + 1);
    return gnn_ends_line(*p) ? NULL : p;
}

/* Returns the field's end, or NULL if it is not a number. An empty field, NA or N/A is NaN. */
static inline const char *parse_field(const gnn_lines *t, const char *p, gnn_decimal *value)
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
static int64_t count_fields(const gnn_lines *t, int64_t *n_numbers)
{
    int64_t n_fields = *n_numbers = 0;
    for (const char *p = skip_blanks(t, t->next); p; p = next_field(t, field_end(t, p)), n_fields++) {
        gnn_decimal value;
        const char *end = parse_field(t, p, &value);
        *n_numbers += (end && end > p) || isdigit((unsigned char)*p) || *p == '#';
    }
    return n_fields;
}

static gnn_status fail_width(const gnn_lines *t, gnn_error *err)
{
    int64_t n_numbers;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: line %" PRId64 ": expected %" PRId64 " values like the first row, found %" PRId64, t->name,
                    t->line, t->width, count_fields(t, &n_numbers));
}

static gnn_status fail_field(const gnn_lines *t, const char *p, int64_t column, const char *problem, gnn_error *err)
{
    size_t length = (size_t)(field_end(t, p) - p);
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ", column %" PRId64 ": '%s' %s", t->name, t->line, column + 1,
                    gnn_excerpt(p, length).text, length ? problem : "is empty, where a number belongs");
}

/* Spreadsheets and %g shorten long ids to six digits, as in 1.23457E+11, which would merge nodes. With only a few
 * digits, as in 1.2e+07, the number is a round one. */
static bool looks_rounded(const char *p, const char *end, double value)
{
    int n_digits = 0;
    for (; p < end && (*p | 0x20) != 'e'; p++) n_digits += isdigit((unsigned char)*p) != 0;
    return p < end && n_digits >= 5 && fabs(value) >= pow(10, n_digits);
}

/* Nearly every line of a large edge list is bare digits between single separators. Returns its end, or NULL. */
static const char *parse_digits(const gnn_lines *t, int64_t *cells)
{
    const char *p = t->next;
    for (int64_t column = 0;; column++) {
        uint64_t value = 0;
        const char *end = gnn_decimal_digits(p, &value);
        if (end == p || end - p > 18) return NULL;
        cells[column] = (int64_t)value;
        if (column + 1 == t->width) return gnn_ends_line(*end) ? end : NULL;
        if (*end != t->separator) return NULL;
        p = end + 1;
    }
}

static gnn_status parse_fields(gnn_lines *t, gnn_cell_type type, void *cells, int64_t first_cell, gnn_error *err)
{
    const char *p = skip_blanks(t, t->next), *end = p;
    int64_t column = 0;
    for (; p && column < t->width; p = next_field(t, end), column++) {
        gnn_decimal value;
        const char *problem = NULL;
        end = parse_field(t, p, &value);
        if (!end) return fail_field(t, p, column, "is not a number", err);
        if (value.is_integer) gnn_cell_set_integer(type, cells, first_cell + column, value.integer);
        else problem = gnn_cell_set_real(type, cells, first_cell + column, value.real);
        if (!problem && !value.is_integer && type != GNN_CELL_FLOAT && looks_rounded(p, end, value.real))
            problem = "looks rounded; write all its digits";
        if (problem) return fail_field(t, p, column, problem, err);
    }
    if (p || column < t->width) return fail_width(t, err);
    finish_line(t, end);
    return GNN_OK;
}

gnn_status gnn_lines_parse_row(gnn_lines *t, gnn_cell_type type, void *cells, int64_t first_cell, gnn_error *err)
{
    const char *end = type == GNN_CELL_FLOAT ? NULL : parse_digits(t, (int64_t *)cells + first_cell);
    if (!end) return parse_fields(t, type, cells, first_cell, err);
    finish_line(t, end);
    return GNN_OK;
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
static bool starts_with_word(const gnn_lines *t, const char *const *words)
{
    const char *p = t->next + strspn(t->next, " \"");
    size_t length = 0;
    while (isalpha((unsigned char)p[length])) length++;
    for (; *words; words++)
        if (strlen(*words) == length && !strncasecmp(p, *words, length)) return true;
    return false;
}

bool gnn_lines_measure(gnn_lines *t)
{
    static const char *const values[] = {"none", "null", "true", "false", NULL};
    int64_t n_numbers;
    t->separator = guess_separator(t->next);
    t->width = count_fields(t, &n_numbers);
    return n_numbers || starts_with_word(t, values);
}

bool gnn_lines_last_is_empty(const gnn_lines *t)
{
    const char *end = line_end(t->next);
    while (end > t->next && skip_blanks(t, end - 1) != end - 1) end--;
    return end > t->next && end[-1] == t->separator;
}

/* The first field is blank, or a name such as "index", "node", "Unnamed: 0", "nodeid" or "paper_id". */
static bool names_ids(const gnn_lines *t)
{
    static const char *const whole[] = {"", "unnamed", "index", "idx", "id", "node", "nodeid", NULL};
    const char *name = t->next + strspn(t->next, "\" ");
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_') length++;
    for (const char *const *word = whole; *word; word++)
        if (strlen(*word) == length && !strncasecmp(name, *word, length)) return true;
    return length > 3 && !strncasecmp(name + length - 3, "_id", 3);
}

/* What starts with anything but a letter may be a mistyped number, which must not be skipped. Columns are read by
 * position, so a header that says otherwise is refused rather than ignored. */
gnn_status gnn_lines_check_header(const gnn_lines *t, bool pairs, gnn_error *err)
{
    static const char *const destinations[] = {"dst", "dest", "destination", "target", "to", NULL};

    const char *first = first_content(t->next);
    if (!isalpha((unsigned char)*first) && *first != '_')
        return gnn_fail(err, GNN_EINPUT,
                        "%s: line %" PRId64 ": '%s' is not a number in ASCII digits; if it is a header, start it with "
                        "an ASCII letter or #",
                        t->name, t->line, gnn_excerpt(first, (size_t)(field_end(t, first) - first)).text);
    if (t->width < 2 || !(pairs ? starts_with_word(t, destinations) : names_ids(t))) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": %s", t->name, t->line,
                    pairs ? "the header puts the destination first; expected the source, then the destination"
                          : "the header starts with a column of ids; expected values only, with row i for node i");
}
