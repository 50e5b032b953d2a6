#include "train/predict/id_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "ingest/times.h"
#include "store/names.h"

#define COLUMNS_FLAG "--columns"

static bool reads_text(const gnn_roster_request *q, int end)
{
    return gnn_ids_are_text(q->store, q->types[end]);
}

/* '\n' as the separator makes each line one field, and 0 finds the columns. */
static gnn_stream_options options_of(const gnn_roster_request *q, char separator)
{
    return (gnn_stream_options){
        .n_threads = 1, .separator = separator, .comments = reads_text(q, 0) ? GNN_COMMENTS_NO : GNN_COMMENTS_AUTO};
}

static gnn_status reopen(gnn_part *p, const gnn_roster_request *q, char separator, gnn_error *err)
{
    gnn_stream_options options = options_of(q, separator);
    gnn_stream_close(p->stream);
    return gnn_stream_open(q->path, &options, &p->stream, err);
}

static gnn_use use_of_name(const gnn_roster_request *q, const char *name)
{
    return q->clock && gnn_usual_edge_value(name) == GNN_USE_TIME ? GNN_USE_TIME : gnn_usual_use(name, q->n_ends == 2);
}

/* How many fields have a usual name for this use. Sets *first, unless NULL, if any has. */
static int64_t count_named(const gnn_roster_request *q, const gnn_text_row *row, gnn_use use, int64_t *first)
{
    int64_t n = 0;
    for (int64_t i = 0; i < row->n_fields; i++)
        if (use_of_name(q, row->fields[i]) == use && !n++ && first) *first = i;
    return n;
}

static bool is_word(const char *field)
{
    return isalpha((unsigned char)*field) && gnn_spell(field) == GNN_SPELLED_WORD;
}

static bool is_time(const char *field)
{
    return !gnn_time_parse(field, &(gnn_time){0});
}

/* Whether the row starts with the names of a pair's two types, such as user,item: the source's first, unless turned. */
static bool names_types(const gnn_roster_request *q, const gnn_text_row *row, bool turned)
{
    return q->n_ends == 2 && q->types[0] != q->types[1] && row->n_fields >= 2 &&
           !strcmp(row->fields[turned], gnn_store_type(q->store, q->types[0])->name) &&
           !strcmp(row->fields[!turned], gnn_store_type(q->store, q->types[1])->name);
}

/* With text ids any word may be a mistyped one, so only usual names make a header. */
static bool starts_with_header(const gnn_roster_request *q, const gnn_text_row *row)
{
    if (q->header) return q->header == GNN_ID_HEADER_YES;
    if (q->columns && gnn_columns_need_header(q->columns)) return true;
    if (names_types(q, row, false) || names_types(q, row, true)) return true;
    bool only_words = true;
    for (int64_t i = 0; i < row->n_fields; i++) only_words &= is_word(row->fields[i]) || !*row->fields[i];
    if (only_words && row->n_fields > q->n_ends && count_named(q, row, GNN_USE_TIME, NULL)) return true;
    if (q->n_ends == 2)
        return (count_named(q, row, GNN_USE_SRC, NULL) && count_named(q, row, GNN_USE_DST, NULL)) ||
               (only_words && !(reads_text(q, 0) && reads_text(q, 1)));
    if (reads_text(q, 0) && q->clock && row->n_fields == 2 && is_time(row->fields[1])) return false;
    return count_named(q, row, GNN_USE_ID, NULL) || (is_word(row->fields[0]) && !reads_text(q, 0));
}

/* A text id may hold any separator, so only a header, a time or --columns can show that there are columns. */
static gnn_status settle_text_ids(gnn_part *p, const gnn_roster_request *q, gnn_error *err)
{
    const gnn_text_row *row = p->stream->top;
    bool ends_in_time = q->clock && row->n_fields > 1 && is_time(row->fields[row->n_fields - 1]);
    bool has_columns = (p->has_header && row->n_fields > 1) || ends_in_time;
    int64_t node = GNN_UNKNOWN_NODE;
    gnn_status rc = reopen(p, q, '\n', err);
    if (rc) return rc;
    row = p->stream->top;
    if ((p->has_header ? !q->header : ends_in_time) && row->n_fields)
        rc = gnn_nodes_of_ids(q->reader, q->types[0], row->fields, 1, &node, err);
    if (rc || node == GNN_UNKNOWN_NODE) return rc || !has_columns ? rc : reopen(p, q, 0, err);
    p->has_header = false;
    if (has_columns) return GNN_OK; /* such as "node 1" */
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": '%s' may be a header or a node; add --header yes or no",
                    q->path, row->line, row->fields[0]);
}

static gnn_status fail_columns(const gnn_part *p, const char *problem, const char *example, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: %s; choose the columns, as in " COLUMNS_FLAG " %s", p->stream->name, problem,
                    example);
}

static gnn_status find_node_columns(gnn_part *p, const gnn_roster_request *q, gnn_error *err)
{
    const gnn_stream *s = p->stream;
    if (q->columns) return gnn_columns_parse(p->list, s, p->names, p->uses, err);
    if (!s->top && s->n_columns > (q->clock ? 2 : 1))
        return gnn_fail(err, GNN_EINPUT, "%s: expected one column of ids%s, not a mask or a table", s->name,
                        q->clock ? ", and perhaps one of times" : "");
    const gnn_text_row *header = p->has_header ? s->top : NULL;
    int64_t id = -1, time = q->clock && !header && s->n_columns == 2 ? 1 : -1;
    int64_t n_ids = header ? count_named(q, header, GNN_USE_ID, &id) : 0;
    int64_t n_times = header ? count_named(q, header, GNN_USE_TIME, &time) : 0;
    if (q->clock && (n_ids > 1 || n_times > 1))
        return fail_columns(p, "several columns may be the id or the time", "id=2,time=3", err);
    if (id < 0) id = !time || (q->clock && header && !*header->fields[0]); /* past a time, or an unnamed index */
    if (id == time || gnn_max(id, time) >= s->n_columns)
        return gnn_fail(err, GNN_EINPUT, "%s: the rows have fewer columns than the header, or none of ids", s->name);
    p->uses[id] = GNN_USE_ID;
    if (time >= 0) p->uses[time] = GNN_USE_TIME;
    return GNN_OK;
}

static gnn_status check_rows(const gnn_stream *s, gnn_error *err)
{
    if (!s->n_columns || !s->n_rows) return gnn_fail(err, GNN_EINPUT, "%s: lists no ids", s->name);
    return s->boolean ? gnn_fail(err, GNN_EINPUT, "%s: expected ids, not a mask", s->name) : GNN_OK;
}

static gnn_status open_nodes(gnn_part *p, const gnn_roster_request *q, gnn_error *err)
{
    bool is_text = p->stream->top && p->stream->top->n_fields;
    gnn_status rc = is_text && reads_text(q, 0) && !q->columns ? settle_text_ids(p, q, err) : GNN_OK;
    if (!rc && is_text) gnn_part_try_header(p, p->has_header);
    if (!rc) rc = check_rows(p->stream, err);
    if (rc) return rc;
    p->uses = gnn_calloc((size_t)p->stream->n_columns, 1);
    return p->uses ? find_node_columns(p, q, err) : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", q->path);
}

/* Pairs are read as ingest reads edges, except that three unnamed columns end in the time. */
static gnn_status open_pairs(gnn_part *p, const gnn_roster_request *q, gnn_error *err)
{
    gnn_stream *s = p->stream;
    if (s->top && s->top->n_fields) gnn_part_try_header(p, p->has_header);
    gnn_status rc = check_rows(s, err);
    if (rc) return rc;
    bool has_three = q->clock && !p->has_header && s->n_columns == 3;
    if (has_three && !q->columns) p->list.text = "src,dst,time";
    gnn_stream_options options = options_of(q, 0);
    options.pairs = !has_three;
    options.observer = s->top ? NULL : q->observer;
    p->header = p->has_header ? GNN_HEADER_YES : GNN_HEADER_NO;
    gnn_stream_close(s);
    rc = gnn_part_open(p, q->path, &options, err);
    if (rc || q->columns) return rc;
    if (p->has_header && gnn_part_find(p, GNN_USE_SRC) == 0 && names_types(q, p->stream->top, true))
        return fail_columns(p, "the header names the destinations' type first", "dst,src", err);
    return gnn_part_check_comment(p, err);
}

static gnn_use use_of_end(const gnn_roster_request *q, int end)
{
    return q->n_ends == 1 ? GNN_USE_ID : end ? GNN_USE_DST : GNN_USE_SRC;
}

/* A time under an unusual name must not be passed over, since its rows would then see their own future. */
static gnn_status check_uses(const gnn_part *p, const gnn_roster_request *q, gnn_error *err)
{
    int64_t n_times = gnn_part_count(p, GNN_USE_TIME);
    const char *example = q->n_ends == 1 ? "id=1,time=2" : "src=1,dst=2,time=3";
    if (gnn_part_count(p, use_of_end(q, 0)) != 1 || n_times > 1)
        return gnn_fail(err, GNN_EUSAGE, COLUMNS_FLAG ": expected one id and at most one time, as in %s", example);
    if (q->clock && !n_times && !q->columns && !q->clock->fallback && p->stream->n_columns > q->n_ends)
        return fail_columns(p, "has more columns than ids, but none is named as the time and there is no --time",
                            example, err);
    return GNN_OK;
}

static void explain_header(const gnn_part *p, const gnn_roster_request *q)
{
    const gnn_text_row *row = p->stream->top;
    int64_t column = gnn_min(gnn_part_find(p, use_of_end(q, 0)), row->n_fields - 1);
    gnn_note(q->observer, "%s: line %" PRId64 " is taken as a header, and '%s' as the %s", p->stream->name, row->line,
             gnn_excerpt_text(row->fields[column]).text, q->n_ends == 1 ? "ids" : "sources");
}

gnn_status gnn_id_file_open(gnn_part *p, const gnn_roster_request *q, gnn_error *err)
{
    *p = (gnn_part){.role = GNN_ROLE_EDGES, .list = {COLUMNS_FLAG, q->columns}};
    gnn_status rc = reopen(p, q, 0, err);
    if (rc) return rc;
    p->has_header = p->stream->top && p->stream->top->n_fields && starts_with_header(q, p->stream->top);
    rc = (q->n_ends == 1 ? open_nodes : open_pairs)(p, q, err);
    if (!rc) rc = check_uses(p, q, err);
    if (!rc) rc = gnn_stream_deselect(p->stream, err);
    if (rc) return rc;
    if (p->has_header && !q->header) explain_header(p, q);
    p->stream->scratch = q->scratch;
    for (int end = 0; end < q->n_ends; end++)
        gnn_part_add(p, use_of_end(q, end), reads_text(q, end) ? GNN_CELL_TEXT : GNN_CELL_INTEGER);
    int64_t time = gnn_part_find(p, GNN_USE_TIME);
    if (time >= 0 && q->clock) gnn_stream_select(p->stream, time, GNN_CELL_TEXT);
    else if (time >= 0) p->uses[time] = GNN_USE_NONE;
    return GNN_OK;
}
