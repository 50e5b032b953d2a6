/* Parses a record into typed cells, and says what is wrong with one that does not fit. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "ingest/decimal.h"
#include "ingest/fields.h"
#include "store/names.h"

static const char bad_quote[] = "has a quote that does not close at the end of the field";

static const char *check_text(const char *text, size_t bytes)
{
    size_t valid = gnn_valid_text_bytes(text, bytes);
    if (valid == bytes) return NULL;
    return text[valid] ? "is not UTF-8; save the file as UTF-8" : "holds a NUL byte, which UTF-8 text does not";
}

static gnn_status fail_width(const gnn_lines *t, gnn_error *err)
{
    bool trailing;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: line %" PRId64 ": expected %" PRId64 " values like the first row, found %" PRId64,
                    t->stream->name, t->line, t->stream->n_columns, gnn_lines_split(t, NULL, &trailing));
}

static gnn_status fail_field(gnn_lines *t, const char *p, int64_t column, const char *problem, gnn_error *err)
{
    const char *end = gnn_field_read(t, p, NULL, NULL), *advice = t->stream->advice;
    size_t length = (size_t)((end ? end : gnn_field_end(t, p)) - p);
    const char *cause = end ? check_text(p, length) : bad_quote;
    t->met_non_integer = length && !cause && t->stream->columns[column].type == GNN_CELL_INTEGER;
    if (cause || !length) problem = cause ? cause : "is empty, where a value belongs", advice = NULL;
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ", column %" PRId64 ": '%s' %s%s%s", t->stream->name, t->line,
                    column + 1, gnn_excerpt(p, length).text, problem, advice ? "; " : "", advice ? advice : "");
}

/* What stands for a number without being one. An empty field, NA or N/A is NaN. */
static const char *parse_word(const char *p, gnn_cell_type type, gnn_decimal *value)
{
    bool is_true = !strncasecmp(p, "true", 4);
    if (gnn_cell_bytes(type) == sizeof(float) && (is_true || !strncasecmp(p, "false", 5))) {
        *value = (gnn_decimal){.is_integer = true, .integer = is_true};
        return p + 5 - is_true;
    }
    *value = (gnn_decimal){.real = NAN};
    return p + (!strncmp(p, "NA", 2) ? 2 : !strncasecmp(p, "N/A", 3) ? 3 : 0);
}

/* Both move *field to its end, and return NULL or what is wrong with it. */
static inline const char *parse_number(gnn_lines *t, const char **field, gnn_cell_type type, void *cell)
{
    const bool quoted = **field == '"';
    const char *p = quoted ? gnn_skip_blanks(t, *field + 1) : *field;
    gnn_decimal value = {0};
    const char *last = gnn_decimal_parse(p, &value);
    if (last == p) last = parse_word(p, type, &value);
    const char *end = quoted ? gnn_skip_blanks(t, last) : last;
    if (quoted && *end++ != '"') return "is not a number";
    *field = end = t->separator == ' ' ? end : gnn_skip_blanks(t, end);
    if (gnn_field_end(t, end) != end) return "is not a number";
    if (type == GNN_CELL_INTEGER) t->respelled |= gnn_is_respelled(p, last);
    if (value.is_integer) {
        gnn_cell_set_integer(type, cell, value.integer);
        return NULL;
    }
    const char *problem = gnn_cell_set_real(type, cell, value.real);
    bool rounded = !problem && gnn_cell_bytes(type) == sizeof(int64_t) && gnn_looks_rounded(p, last, value.real);
    return rounded ? "looks rounded; write all its digits" : problem;
}

static const char *parse_text(const gnn_lines *t, const char **field, gnn_cell_type type, void *cell)
{
    const char *text = NULL;
    size_t bytes = 0;
    *field = gnn_field_read(t, *field, type == GNN_CELL_SKIP ? NULL : &text, &bytes);
    if (!*field || !text) return *field ? NULL : bad_quote;
    if (type == GNN_CELL_TEXT) *(const char **)cell = text;
    else *(uint64_t *)cell = gnn_spell(text);
    return bytes > GNN_TEXT_BYTES ? "is longer than the limit of 4096 bytes" : check_text(text, bytes);
}

static gnn_status check_words(const gnn_lines *t, gnn_error *err)
{
    if (gnn_lines_may_be_comment(t))
        return gnn_fail(err, GNN_EINPUT,
                        "%s: line %" PRId64 ": '%s' may be a comment or a row; add --comments yes or no",
                        t->stream->name, t->line, gnn_excerpt(t->next, strcspn(t->next, "\r\n")).text);
    if (!t->rival || !t->stream->has_words) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: line %" PRId64 ": '%c' or '%c' may separate the columns; choose with --separator",
                    t->stream->name, t->line, t->separator, t->rival);
}

/* A separator may end the line, before an empty last cell or after a full one. */
static gnn_status parse_fields(gnn_lines *t, char *row, gnn_error *err)
{
    const gnn_column *columns = t->stream->columns;
    const char *p = gnn_skip_blanks(t, t->next), *end = p;
    for (int64_t i = 0, n = t->stream->n_columns; i < n; i++) {
        if (i && (gnn_ends_line(*end) || (t->separator == ' ' && gnn_ends_line(*p)))) return fail_width(t, err);
        const gnn_cell_type type = columns[i].type;
        bool is_number = type != GNN_CELL_SKIP && type != GNN_CELL_TEXT && type != GNN_CELL_SURVEY;
        end = p;
        const char *problem = is_number ? parse_number(t, &end, type, row + columns[i].offset)
                                        : parse_text(t, &end, type, row + columns[i].offset);
        if (problem) return fail_field(t, p, i, problem, err);
        p = gnn_ends_line(*end) ? end : gnn_skip_blanks(t, end + 1);
    }
    if (!gnn_ends_line(*p)) return fail_width(t, err);
    if (memchr(t->next, '"', (size_t)(p - t->next))) gnn_lines_skip(t);
    else t->next = gnn_line_after(p), t->line++;
    return GNN_OK;
}

int64_t gnn_lines_parse_digits(gnn_lines *t, int64_t *cells)
{
    const char *p = t->next, *row = p, *const text_end = t->end, separator = t->separator;
    const int64_t width = t->stream->n_columns;
    int64_t n_rows = 0;
    bool padded = false;
    for (int64_t n_left = width; p < text_end;) {
        uint64_t value;
        const char *end = gnn_decimal_padded_digits(p, &value);
        if (end == p || end - p > 18) break;
        padded |= *p == '0' && end - p > 1;
        *cells++ = (int64_t)value;
        p = end + 1;
        if (--n_left) {
            if (*end != separator || gnn_ends_line(separator)) break;
            continue;
        }
        if (!gnn_ends_line(*end)) break;
        if (*end == '\r' && *p == '\n') p++;
        row = p;
        n_rows++;
        n_left = width;
    }
    t->next = row;
    t->line += n_rows;
    t->respelled |= padded;
    return n_rows;
}

gnn_status gnn_lines_parse_row(gnn_lines *t, char *row, gnn_error *err)
{
    gnn_status rc = t->stream->has_words || t->stream->columns->type == GNN_CELL_SKIP ? check_words(t, err) : GNN_OK;
    return rc ? rc : parse_fields(t, row, err);
}
