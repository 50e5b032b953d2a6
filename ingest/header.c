/* Tells a header from a first row. A line without a number is one, unless the rows are words too: then it is in doubt,
 * until its ids or names turn up again elsewhere. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ingest/part.h"

/* A number, or a failed attempt at one. */
static bool is_value(const char *field)
{
    return *field && (gnn_spell(field) != GNN_SPELLED_WORD || isdigit((unsigned char)*field));
}

static bool holds_value(const gnn_text_row *row)
{
    for (int64_t i = 0; i < row->n_fields; i++)
        if (is_value(row->fields[i])) return true;
    return false;
}

static bool has_usual(const gnn_text_row *row, gnn_use use)
{
    for (int64_t i = 0; i < row->n_fields; i++)
        if (gnn_usual_use(row->fields[i], true) == use) return true;
    return false;
}

/* Names may be numbers, as when pandas heads a table with its index and then 0,1,2,... */
static bool is_header_with_numbers(const gnn_part *p, const gnn_text_row *row)
{
    if (p->role == GNN_ROLE_EDGES) return has_usual(row, GNN_USE_SRC) && has_usual(row, GNN_USE_DST);
    if (row->n_fields < 2 || is_value(row->fields[0])) return false;
    if (gnn_is_one_of(row->fields[0], "id|node_id|nodeid|node id|unnamed: 0")) return true;
    for (int64_t i = 1; i < row->n_fields; i++)
        if (strcmp(row->fields[i], gnn_integer_text(i - 1).text) != 0) return false;
    return row->n_fields > 3 || gnn_usual_use(row->fields[0], false) == GNN_USE_ID ||
           (!*row->fields[0] && p->role == GNN_ROLE_FEATURES);
}

void gnn_part_try_header(gnn_part *p, bool has_header)
{
    gnn_stream *s = p->stream;
    s->use_header(s, p->has_header = has_header);
    p->names = has_header && s->top[0].n_fields == s->n_columns ? s->top[0].fields : NULL;
}

void gnn_part_find_header(gnn_part *p)
{
    const gnn_text_row *row = p->stream->top;
    if (!row || !row->n_fields) return;
    if (!p->header && ((p->list.text && gnn_columns_need_header(p->list.text)) || is_header_with_numbers(p, row)))
        p->header = GNN_HEADER_YES;
    if (!p->header && p->role == GNN_ROLE_SPLITS && gnn_split_named(row->fields[row->n_fields - 1]) > 0 &&
        row->separator == row[row[1].n_fields != 0].separator)
        p->header = GNN_HEADER_NO;
    gnn_part_try_header(p, p->header ? p->header == GNN_HEADER_YES : !holds_value(row));
}

static bool shows_header(const gnn_part *p, int64_t column)
{
    static const char *const other_ends = "v|j|user|item|userid|itemid|node1|node2|id1|id2|citing|cited";
    const gnn_text_row *below = &p->stream->top[1];
    const char *name = p->names[column];
    gnn_use use = p->uses[column], usual = gnn_usual_use(name, false);
    if (use == GNN_USE_SRC || use == GNN_USE_DST) return usual == GNN_USE_ID || gnn_is_one_of(name, other_ends);
    if (usual == use && use) return true;
    if (use == GNN_USE_ID) return !*name || gnn_is_one_of(name, "name|key|user|item");
    if (use == GNN_USE_SPLIT) return *name;
    return *name && column < below->n_fields && *below->fields[column] &&
           gnn_spell(below->fields[column]) != GNN_SPELLED_WORD;
}

void gnn_part_doubt_header(gnn_part *p)
{
    const gnn_text_row *top = p->stream->top;
    p->header_in_doubt = p->names && !p->header && (!top[1].n_fields || top[0].separator == top[1].separator);
    int64_t n_ends = 0; /* One end of an edge may well be a node named "item". */
    for (int64_t i = 0; p->header_in_doubt && i < p->stream->n_columns; i++) {
        bool is_end = p->uses[i] == GNN_USE_SRC || p->uses[i] == GNN_USE_DST;
        bool shows = shows_header(p, i) || (is_end && gnn_usual_use(p->names[i], true));
        if (shows && (!is_end || ++n_ends == 2)) p->header_in_doubt = false;
    }
}

/* The first column that the comment gives a usual name for this use, or -1. With another number of names than there
 * are columns it is prose, unless it starts like "id features". */
static int64_t find_in_comment(const gnn_part *p, gnn_use use)
{
    const char *at = p->stream->top->comment, *separators = strpbrk(at, ",;|\t") ? ",;|\t" : " ";
    int64_t n = 0, found = -1;
    for (; *at; n++) {
        const size_t length = strcspn(at, separators);
        gnn_short_text name;
        snprintf(name.text, sizeof name.text, "%.*s", (int)length, at);
        if (!n && use == GNN_USE_ID && gnn_is_one_of(name.text, "id|node_id")) return 0;
        if (found < 0 && length > 1 && gnn_usual_use(name.text, use != GNN_USE_ID) == use) found = n;
        at += length + (at[length] != '\0');
        at += strspn(at, " ");
    }
    return n == p->stream->n_columns ? found : -1;
}

gnn_status gnn_part_check_comment(const gnn_part *p, gnn_error *err)
{
    const gnn_stream *s = p->stream;
    if (!s->top || !s->top->comment || p->has_header || s->n_columns < 2) return GNN_OK;
    const gnn_short_text comment = gnn_excerpt_text(s->top->comment);
    if (p->role == GNN_ROLE_EDGES && find_in_comment(p, GNN_USE_DST) == 0 && find_in_comment(p, GNN_USE_SRC) == 1)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: the comment '%s' may be a header that puts the destination first; add %s dst,src or "
                        "src,dst",
                        s->name, comment.text, p->list.flag);
    const int64_t id = p->role != GNN_ROLE_EDGES && p->role < GNN_ROLE_COUNT ? find_in_comment(p, GNN_USE_ID) : -1;
    if (id < 0 || p->uses[id] == GNN_USE_ID || (!id && p->key_in_doubt)) return GNN_OK;
    return gnn_part_fail_key(p, id, "the comment", comment.text, err);
}

/* What starts with anything but a letter may be a mistyped number, which must not be skipped. */
static gnn_status explain_header(const gnn_part *p, const gnn_observer *observer, gnn_error *err)
{
    const gnn_text_row *row = p->stream->top;
    const char *first = "", *name = p->stream->name;
    for (int64_t i = 0; i < row->n_fields && !*first; i++) first = row->fields[i];
    if (!p->header && !isalpha((unsigned char)*first) && *first != '_' &&
        (p->header_in_doubt || row->n_fields == 1 || !p->names))
        return gnn_fail(err, GNN_EINPUT,
                        "%s: line %" PRId64
                        ": '%s' is not a number in ASCII digits; if it is a header, add --header %s",
                        name, row->line, gnn_excerpt_text(first).text, gnn_role_name(p->role));
    gnn_note(observer, "%s: line %" PRId64 " is taken as a header: '%s'%s", name, row->line,
             gnn_excerpt_text(first).text, row->n_fields > 1 ? " and so on" : "");
    return GNN_OK;
}

/* pandas does not separate them by blanks. */
void gnn_part_note_positions(const gnn_part *p, const gnn_observer *observer)
{
    const gnn_text_row *row = p->stream->top;
    if (p->role != GNN_ROLE_EDGES || p->header || !row || row->n_fields < 2 || row->separator == ' ') return;
    for (int64_t i = 0; i < row->n_fields; i++)
        if (strcmp(row->fields[i], gnn_integer_text(i).text) != 0) return;
    gnn_note(observer,
             "%s: line %" PRId64 " is read as an edge from 0 to 1, but may be the header that pandas gives unnamed "
             "columns; settle it with --header edges or --no-header edges",
             p->stream->name, row->line);
}

gnn_status gnn_part_explain(const gnn_part *p, const gnn_observer *observer, gnn_error *err)
{
    const gnn_stream *s = p->stream;
    gnn_status rc = p->has_header ? explain_header(p, observer, err) : GNN_OK;
    if (rc) return rc;
    if (s->trailing_separator && s->n_rows)
        gnn_note(observer, "%s: line %" PRId64 " ends with a separator; the empty column %" PRId64 " is left out",
                 s->name, s->top[p->has_header].line, s->n_columns + 1);
    if (p->list.text) return GNN_OK;
    int64_t key = gnn_part_find(p, GNN_USE_ID), n_unused = gnn_part_count(p, GNN_USE_NONE);
    if (key >= 0 && s->n_columns > 1 && p->role != GNN_ROLE_TIMED_LABELS)
        gnn_note(observer, "%s: column %" PRId64 " is taken as the nodes' ids; see %s", s->name, key + 1, p->list.flag);
    if (n_unused && p->names)
        gnn_note(observer, "%s: column '%s'%s not used; see %s", s->name,
                 gnn_excerpt_text(p->names[gnn_part_find(p, GNN_USE_NONE)]).text,
                 n_unused > 1 ? " and others are" : " is", p->list.flag);
    for (int64_t i = 0; p->names && i < s->n_columns; i++)
        if (p->uses[i] == GNN_USE_FEATURE && gnn_is_one_of(p->names[i], "label|class|target"))
            gnn_note(observer, "%s: column '%s' is read as a feature; see %s", s->name, p->names[i], p->list.flag);
    return GNN_OK;
}
