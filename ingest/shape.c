#include "ingest/shape.h"

#include <inttypes.h>
#include <string.h>

static const char separators[] = "\t;|,"; /* in order of preference */
enum { SAMPLE_BYTES = 64 << 10, N_SEPARATORS = sizeof separators - 1 };

const char *gnn_other_format(const char *start, size_t bytes)
{
    static const char *const formats[][2] = {
        {"\xff\xfe", "UTF-16; save it as UTF-8"},
        {"\xfe\xff", "UTF-16; save it as UTF-8"},
        {"PK\x03\x04", "a zip archive or a workbook; unzip it, or save it as CSV"},
        {"PAR1\x15", "Parquet; write it as CSV, which may be piped in"},
        {"BZh91AY", "packed with bzip2; pipe it through bzcat"},
        {"\xfd\x37zXZ", "packed with xz; pipe it through xzcat"},
        {"\x93NUMPY", "an array, which must be a file named like FILE.npy, neither packed nor piped"},
    };
    for (size_t i = 0; i < GNN_COUNT_OF(formats); i++)
        if (bytes >= strlen(formats[i][0]) && !memcmp(start, formats[i][0], strlen(formats[i][0])))
            return formats[i][1];
    return NULL;
}

bool gnn_preview_is_full(const gnn_preview *s)
{
    return s->n_rows >= 2 && s->bytes >= SAMPLE_BYTES;
}

gnn_status gnn_preview_keep_comment(gnn_preview *s, const gnn_lines *from, gnn_error *err)
{
    const char *end = from->next, *start;
    while (end > from->text && gnn_ends_line(end[-1])) end--;
    for (start = end; start > from->text && !gnn_ends_line(start[-1]);) start--;
    if (end - start > 3 && !memcmp(start, "\xef\xbb\xbf", 3)) start += 3;
    if (start == end || (*start != '#' && *start != '%')) return GNN_OK;
    start += strspn(start, "#% \t");
    char *copy = gnn_realloc(s->comment, (size_t)(end - start) + 1, 1);
    if (!copy) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", from->stream->name);
    *(char *)mempcpy(copy, start, (size_t)(end - start)) = '\0';
    s->top->comment = s->comment = copy;
    return GNN_OK;
}

gnn_status gnn_preview_add(gnn_preview *s, gnn_lines *from, gnn_error *err)
{
    const char *record = from->next;
    int64_t line = from->line;
    gnn_lines_skip(from);
    size_t bytes = (size_t)(from->next - record);
    if (!s->n_rows && memchr(record, '\0', bytes))
        return gnn_fail(err, GNN_EINPUT,
                        "%s: line %" PRId64 ": holds NUL bytes, as UTF-16 and binary files do; save it as UTF-8",
                        from->stream->name, line);
    char *text = gnn_realloc(s->text, gnn_round_up(s->bytes + bytes + 1, SAMPLE_BYTES), 1);
    if (!text) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", from->stream->name);
    *(char *)mempcpy(text + s->bytes, record, bytes) = '\0';
    s->text = text;
    s->bytes += bytes;
    if (s->n_rows < 2) s->top[s->n_rows].line = line;
    s->n_rows++;
    return GNN_OK;
}

/* Counts each separator outside quotes. A tab at an end of the line or beside another separator may be padding. */
typedef struct tally {
    int64_t counts[N_SEPARATORS];
    bool has_tab;
} tally;

static tally count_separators(const gnn_lines *t)
{
    tally found = {0};
    int64_t n_tabs = 0;
    bool after_value = false;
    for (const char *p = t->next; p < t->end && !gnn_ends_line(*p); p++) {
        const char *separator = *p ? strchr(separators, *p) : NULL, *quoted = gnn_quoted_end(t, t->next, p);
        found.has_tab |= *p == '\t';
        n_tabs += *p == '\t' && after_value;
        if (*p == ' ' || *p == '\t') continue;
        if (separator) found.counts[separator - separators]++;
        else found.counts[0] += n_tabs;
        n_tabs = 0;
        after_value = !separator;
        if (quoted) p = quoted - 1;
    }
    return found;
}

/* One that the other row has as often goes first. Semicolons win over commas, so that a decimal comma is refused
 * rather than read as two values. */
static void choose_separator(const tally *own, const tally *other, gnn_shape *shape)
{
    for (int i = 0; i < N_SEPARATORS && shape->separator != '\t'; i++)
        if (own->counts[i] && own->counts[i] == other->counts[i])
            *(shape->separator ? &shape->rival : &shape->separator) = separators[i];
    for (int i = 0; i < N_SEPARATORS && !shape->separator; i++)
        if (own->counts[i]) shape->separator = separators[i];
    if (!shape->separator) shape->separator = own->has_tab && other->counts[0] ? '\t' : ' ';
}

/* Takes `t` by value, to look through the rest of the sample. */
static int64_t count_rows_of_width(gnn_lines t, int64_t width)
{
    int64_t n = 0;
    for (bool trailing; t.next < t.end; gnn_lines_skip(&t)) n += gnn_lines_split(&t, NULL, &trailing) == width;
    return n;
}

static bool all_words(const gnn_text_row *row)
{
    for (int64_t i = 0; i < row->n_fields; i++)
        if (gnn_spell(row->fields[i]) != GNN_SPELLED_WORD) return false;
    return true;
}

static gnn_status measure_row(gnn_preview *s, int k, gnn_lines t, const char *start, bool pairs, gnn_error *err)
{
    gnn_text_row *row = &s->top[k];
    gnn_shape *shape = &s->shapes[k];
    bool trailing;
    t.separator = shape->separator;
    row->n_fields = gnn_lines_split(&t, NULL, &trailing);
    if (row->n_fields > GNN_BATCH_CELLS)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: line %" PRId64 ": rows of %" PRId64 " values are past the limit of %" PRId64,
                        t.stream->name, row->line, row->n_fields, GNN_BATCH_CELLS);
    row->fields = gnn_calloc((size_t)row->n_fields + 1, sizeof *row->fields);
    t.copies = s->copies[k] = gnn_calloc(s->bytes + 1, 1);
    if (!row->fields || !t.copies) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", t.stream->name);
    gnn_lines_split(&t, row->fields, &trailing);

    /* Uneven numbers of words are one column of names. */
    gnn_lines all = t;
    all.next = start;
    bool names = t.separator == ' ' && !pairs && *t.next != '"' && all_words(row) &&
                 count_rows_of_width(all, row->n_fields) < s->n_rows;
    if (t.separator == ' ' && (names || row->n_fields == 1)) {
        t.separator = shape->separator = '\n';
        row->n_fields = gnn_lines_split(&t, row->fields, &trailing);
    }
    /* An empty last cell is a column if the header names it or another row fills it. */
    bool widens = trailing && count_rows_of_width(all, row->n_fields + 1);
    row->separator = t.separator;
    shape->n_columns = row->n_fields + widens;
    shape->trailing_separator = trailing && !widens;
    return GNN_OK;
}

/* R's write.table quotes all names, and gives the column of row names no field in the header. */
static void name_row_names(gnn_preview *s, const char *first_row)
{
    gnn_text_row *header = s->top;
    if (*s->text != '"' || *first_row != '"' || header->n_fields + 1 != s->shapes[1].n_columns) return;
    if (header->separator != s->top[1].separator || !all_words(header)) return;
    memmove((void *)(header->fields + 1), (const void *)header->fields,
            (size_t)header->n_fields++ * sizeof *header->fields);
    header->fields[0] = "";
}

gnn_status gnn_preview_measure(gnn_preview *s, const gnn_lines *from, const gnn_stream_options *options, gnn_error *err)
{
    if (!s->n_rows) return GNN_OK;
    gnn_lines rows[2] = {*from, *from};
    for (int k = 0; k < 2; k++) {
        rows[k].text = rows[k].next = s->text;
        rows[k].end = s->text + s->bytes;
    }
    gnn_lines_skip(&rows[1]);
    /* The sample lacks the comments, so a stray quote may find a partner there that it has not in the file. */
    if (s->n_rows > 1 && rows[1].next >= rows[1].end) rows[1].next = gnn_line_after(s->text);
    const tally tallies[2] = {count_separators(&rows[0]), count_separators(&rows[1])};
    gnn_status rc = GNN_OK;
    for (int k = 0; k < gnn_min(s->n_rows, 2) && !rc; k++) {
        s->shapes[k].separator = options->separator;
        if (!options->separator) choose_separator(&tallies[k], &tallies[1 - k], &s->shapes[k]);
        rc = measure_row(s, k, rows[k], s->text, options->pairs, err);
    }
    if (!rc && s->n_rows > 1) name_row_names(s, rows[1].next);
    if (s->n_rows == 1) s->shapes[1] = s->shapes[0];
    return rc;
}

void gnn_preview_free(gnn_preview *s)
{
    gnn_free(s->text);
    gnn_free(s->comment);
    for (int k = 0; k < 2; k++) {
        gnn_free(s->copies[k]);
        gnn_free((void *)s->top[k].fields);
    }
}
