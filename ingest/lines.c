/* Finds the records of a text and the fields of a record. A quote counts only at the start of a field. */
#include "ingest/fields.h"

#include <string.h>

const char *gnn_line_after(const char *p)
{
    while (!gnn_ends_line(*p)) p++;
    return p + 1 + (p[0] == '\r' && p[1] == '\n');
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool is_any_separator(char c)
{
    return c == '\t' || c == ';' || c == '|' || c == ',';
}

/* Past blanks, separators and empty fields. Among words, only the table's own separator is one. */
static const char *first_content(const gnn_lines *t, const char *p)
{
    for (;; p++) {
        const char *inside = *p == '"' ? p + 1 + strspn(p + 1, " \t") : p;
        if (*p == '"' && *inside == '"' && inside[1] != '"') p = inside;
        else if (!is_blank(*p) && !(t->stream->has_words ? *p == t->separator : is_any_separator(*p))) return p;
        if (gnn_ends_line(*p)) return p;
    }
}

/* A spreadsheet puts a comment that holds a separator in quotes. Its #N/A is a bad value, and must not be skipped. */
static bool has_comment_mark(const gnn_lines *t, const char *record)
{
    if (t->comments == GNN_COMMENTS_NO) return false;
    const char *p = t->stream->has_words ? gnn_skip_blanks(t, record) : first_content(t, record);
    bool quoted = *p == '"' && !t->stream->has_words;
    p += quoted;
    return (*p == '%' || (*p == '#' && !gnn_is_sheet_error(p))) && (!quoted || p[1] == ' ');
}

/* A first column that is skipped may hold anything, so the rest of the line decides. */
static bool hides_numbers(const gnn_lines *t)
{
    if (!t->stream->columns || t->stream->columns->type != GNN_CELL_SKIP || !t->separator) return false;
    const char *p = gnn_skip_blanks(t, t->next);
    while (!gnn_ends_line(*(p = gnn_field_end(t, p)))) {
        p = gnn_skip_blanks(t, p + 1);
        if (*p >= '0' && *p <= '9') return true;
    }
    return false;
}

bool gnn_lines_may_be_comment(const gnn_lines *t)
{
    if (t->comments != GNN_COMMENTS_AUTO || !has_comment_mark(t, t->next)) return false;
    if (!t->stream->has_words && !hides_numbers(t)) return false;
    const char *p = gnn_skip_blanks(t, t->next);
    bool trailing;
    if (p[1] == ' ' || p[1] == *p || gnn_ends_line(p[1])) return false;
    int64_t n_fields = gnn_lines_split(t, NULL, &trailing);
    return n_fields == t->stream->n_columns || n_fields + trailing == t->stream->n_columns;
}

static const char *closing_quote(const gnn_lines *t, const char *open)
{
    for (const char *p = open + 1; p < t->end && (p = memchr(p, '"', (size_t)(t->end - p))); p += 2)
        if (p[1] != '"') return p;
    return NULL;
}

static bool starts_field(const gnn_lines *t, const char *record, const char *p)
{
    if (p > record && is_blank(p[-1]) && (!t->separator || t->separator == ' ')) return true;
    while (p > record && is_blank(p[-1]) && p[-1] != t->separator) p--;
    return p == record || (t->separator ? p[-1] == t->separator : is_any_separator(p[-1]));
}

const char *gnn_quoted_end(const gnn_lines *t, const char *record, const char *p)
{
    const char *close = *p == '"' && starts_field(t, record, p) ? closing_quote(t, p) : NULL;
    if (!close) return NULL;
    bool ends_field = is_blank(close[1]) || is_any_separator(close[1]) || gnn_ends_line(close[1]);
    return t->separator || ends_field ? close + 1 : NULL;
}

const char *gnn_record_after(const gnn_lines *t, const char *p)
{
    const char *record = p;
    if (has_comment_mark(t, p)) return gnn_line_after(p);
    while (!gnn_ends_line(*p)) {
        const char *end = *p == '"' ? gnn_quoted_end(t, record, p) : NULL;
        if (!end && *p == '"' && t->separator && starts_field(t, record, p)) return NULL;
        p = end ? end : p + 1;
    }
    return gnn_line_after(p);
}

void gnn_lines_skip(gnn_lines *t)
{
    const char *end = gnn_record_after(t, t->next);
    do {
        t->next = gnn_line_after(t->next);
        t->line++;
    } while (end && t->next < end);
}

bool gnn_lines_seek_row(gnn_lines *t)
{
    for (; t->next < t->end; gnn_lines_skip(t)) {
        if (*t->next >= '0' && *t->next <= '9') return true;
        if (has_comment_mark(t, t->next)) {
            if (gnn_lines_may_be_comment(t)) return true;
            continue;
        }
        const char *p = first_content(t, t->next);
        if (!gnn_ends_line(*p)) return true;
        bool has_cells = t->stream->n_columns == 1 || memchr(t->next, t->separator, (size_t)(p - t->next));
        if (t->stream->blanks_are_rows && has_cells) return true;
    }
    return false;
}

const char *gnn_field_read(const gnn_lines *t, const char *p, const char **text, size_t *bytes)
{
    const bool quoted = *p == '"';
    const char *last = quoted ? closing_quote(t, p) : gnn_field_end(t, p), *end = last;
    if (!last) return NULL;
    if (quoted) end = t->separator == ' ' ? last + 1 : gnn_skip_blanks(t, last + 1);
    if (quoted && gnn_field_end(t, end) != end) return NULL;
    if (!text) return end;
    while (!quoted && last > p && is_blank(last[-1])) last--;
    char *copy = t->copies + (p - t->text), *out = copy;
    for (p += quoted; p < last; p += 1 + (quoted && *p == '"')) *out++ = *p;
    *out = '\0';
    *text = copy;
    *bytes = (size_t)(out - copy);
    return end;
}

int64_t gnn_lines_split(const gnn_lines *t, const char **fields, bool *trailing)
{
    *trailing = false;
    const char *p = gnn_skip_blanks(t, t->next);
    for (int64_t n = 1;; n++) {
        size_t bytes;
        if (fields) fields[n - 1] = "\"";
        const char *end = gnn_field_read(t, p, fields ? &fields[n - 1] : NULL, &bytes);
        if (!end) end = gnn_field_end(t, p);
        if (gnn_ends_line(*end)) return n;
        p = gnn_skip_blanks(t, end + 1);
        *trailing = gnn_ends_line(*p) && t->separator != ' ';
        if (gnn_ends_line(*p)) return n;
    }
}
