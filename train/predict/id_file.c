/* Reads a file of the user's ids with ingest's streams, and looks them up a batch at a time. */
#include <ctype.h>
#include <inttypes.h>

#include "ingest/columns.h"
#include "store/names.h"
#include "train/predict/selection.h"

enum { BATCH_IDS = 1 << 16 };

typedef struct listing {
    gnn_selection *selection;
    const gnn_data *data;
    const gnn_id_file *file;
    gnn_stream *stream;
    bool reads_text, has_header;
    int64_t column, capacity;
    gnn_buffer texts, digits, nodes; /* of a batch */
} listing;

static int64_t find_id_column(const gnn_text_row *row)
{
    for (int64_t i = 0; i < row->n_fields; i++)
        if (gnn_usual_use(row->fields[i], false) == GNN_USE_ID) return i;
    return -1;
}

/* Opens the file anew. '\n' as the separator makes each line one field, and 0 finds the columns. */
static gnn_status reopen(listing *l, char separator, gnn_error *err)
{
    gnn_comments comments = gnn_ids_are_text(l->data->store, 0) ? GNN_COMMENTS_NO : GNN_COMMENTS_AUTO;
    gnn_stream_options options = {.n_threads = 1, .separator = separator, .comments = comments};
    gnn_stream_close(l->stream);
    return gnn_stream_open(l->file->path, &options, &l->stream, err);
}

static void find_header(listing *l, bool may_be_any_word)
{
    const gnn_text_row *row = l->stream->top;
    int64_t named = find_id_column(row);
    bool is_word = isalpha((unsigned char)*row->fields[0]) && gnn_spell(row->fields[0]) == GNN_SPELLED_WORD;
    l->has_header = l->file->header ? l->file->header == GNN_ID_HEADER_YES : named >= 0 || (is_word && may_be_any_word);
    l->column = l->has_header ? gnn_max(0, named) : 0;
}

/* A text id may hold any separator, so only a header can show that there are columns. And any word may be a mistyped
 * id, so only a usual name makes a header. */
static gnn_status settle_text_ids(listing *l, gnn_error *err)
{
    find_header(l, false);
    bool has_columns = l->has_header && l->stream->top->n_fields > 1;
    int64_t node = GNN_UNKNOWN_NODE;
    gnn_status rc = reopen(l, '\n', err);
    if (rc) return rc;
    const gnn_text_row *row = l->stream->top;
    if (l->has_header && !l->file->header && row->n_fields)
        rc = gnn_nodes_of_ids(l->data->reader, 0, row->fields, 1, &node, err);
    if (rc || node == GNN_UNKNOWN_NODE) return rc || !has_columns ? rc : reopen(l, 0, err);
    l->has_header = false, l->column = 0;
    if (has_columns) return GNN_OK; /* such as "node 1" */
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": '%s' may be a header or a node; add --header yes or no",
                    l->file->path, row->line, row->fields[0]);
}

static gnn_status settle_text(listing *l, const gnn_observer *observer, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    l->reads_text = gnn_ids_are_text(l->data->store, 0);
    if (l->reads_text) rc = settle_text_ids(l, err);
    else find_header(l, true);
    if (rc) return rc;
    gnn_stream *s = l->stream;
    if (l->has_header && !l->file->header)
        gnn_note(observer, "%s: line %" PRId64 " is taken as a header, and '%s' as the ids", s->name, s->top->line,
                 gnn_excerpt_text(s->top->fields[l->column]).text);
    s->use_header(s, l->has_header);
    return GNN_OK;
}

static gnn_status open_stream(listing *l, const gnn_observer *observer, gnn_error *err)
{
    gnn_status rc = reopen(l, 0, err);
    if (!rc && l->stream->top && l->stream->top->n_fields) rc = settle_text(l, observer, err);
    if (rc) return rc;
    gnn_stream *s = l->stream;
    if (!s->n_columns || !s->n_rows) return gnn_fail(err, GNN_EINPUT, "%s: lists no ids", s->name);
    if (!s->top && (s->boolean || s->n_columns > 1))
        return gnn_fail(err, GNN_EINPUT, "%s: expected one column of ids, not a mask or a table", s->name);
    if (l->column >= s->n_columns)
        return gnn_fail(err, GNN_EINPUT, "%s: the rows have fewer columns than the header", s->name);
    s->scratch = l->file->scratch;
    rc = gnn_stream_deselect(s, err);
    if (!rc) gnn_stream_select(s, l->column, l->reads_text ? GNN_CELL_TEXT : GNN_CELL_INTEGER);
    return rc;
}

static gnn_status make_room(listing *l, int64_t n, gnn_error *err)
{
    gnn_selection *s = l->selection;
    if (s->n_rows + n <= l->capacity) return GNN_OK;
    l->capacity = 2 * (s->n_rows + n);
    gnn_node *order = gnn_realloc(s->order, (size_t)l->capacity, sizeof *order);
    if (order) s->order = order;
    return order ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", l->file->path);
}

static gnn_status fail_unknown(const listing *l, int64_t row, const char *id, gnn_error *err)
{
    bool may_be_header = l->reads_text && !l->has_header && !l->file->header && !l->selection->n_rows;
    return gnn_fail_row(err, l->stream, row, "%s has no node with the id '%.200s'%s", l->data->graph.path, id,
                        may_be_header ? "; if this is a header, add --header yes" : "");
}

/* Takes rows [first, first + n) of the latest read. */
static gnn_status look_up(listing *l, const void *cells, int64_t first, int64_t n, gnn_error *err)
{
    gnn_selection *s = l->selection;
    const char **texts = l->texts.data;
    gnn_short_text *digits = l->digits.data;
    int64_t *nodes = l->nodes.data;
    for (int64_t i = 0; i < n; i++) {
        if (!l->reads_text) digits[i] = gnn_integer_text(((const int64_t *)cells)[first + i]);
        texts[i] = l->reads_text ? ((const char *const *)cells)[first + i] : digits[i].text;
    }
    gnn_status rc = gnn_nodes_of_ids(l->data->reader, 0, texts, n, nodes, err);
    if (!rc) rc = make_room(l, n, err);
    for (int64_t i = 0; i < n && !rc; i++) {
        if (nodes[i] == GNN_UNKNOWN_NODE) return fail_unknown(l, first + i, texts[i], err);
        if (nodes[i] >= l->data->graph.n_nodes)
            return gnn_fail(err, GNN_ECORRUPT, "%s: the store is damaged; run gnn-info --verify", l->data->graph.path);
        s->order[s->n_rows++] = (gnn_node)nodes[i];
    }
    return rc;
}

static gnn_status take_ids(void *context, const gnn_stream *stream, int64_t first, int64_t n_rows, void *cells,
                           gnn_error *err)
{
    (void)stream, (void)first;
    gnn_status rc = GNN_OK;
    for (int64_t at = 0; at < n_rows && !rc; at += BATCH_IDS)
        rc = look_up(context, cells, at, gnn_min(BATCH_IDS, n_rows - at), err);
    return rc;
}

gnn_status gnn_select_listed(gnn_selection *s, const gnn_data *d, const gnn_id_file *file, const gnn_observer *observer,
                             gnn_error *err)
{
    listing l = {.selection = s, .data = d, .file = file};
    gnn_scan scan = {.stage = "reading ids", .visit = take_ids, .context = &l};
    gnn_status rc = open_stream(&l, observer, err);
    if (!rc) rc = gnn_buffer_alloc(&l.texts, BATCH_IDS, sizeof(char *), err);
    if (!rc) rc = gnn_buffer_alloc(&l.digits, BATCH_IDS, sizeof(gnn_short_text), err);
    if (!rc) rc = gnn_buffer_alloc(&l.nodes, BATCH_IDS, sizeof(int64_t), err);
    if (!rc) rc = gnn_stream_scan(l.stream, &scan, observer, err);
    gnn_buffer *buffers[] = {&l.texts, &l.digits, &l.nodes};
    for (size_t i = 0; i < GNN_COUNT_OF(buffers); i++) gnn_buffer_free(buffers[i]);
    gnn_stream_close(l.stream);
    if (!rc && !s->n_rows) rc = gnn_fail(err, GNN_EINPUT, "%s: lists no ids", file->path);
    if (!rc) rc = gnn_node_set_create(&s->set, d->graph.n_nodes, err);
    if (rc) return rc;
    gnn_node_set_add(&s->set, s->order, s->n_rows);
    s->n_nodes = gnn_count_members(&s->set);
    return GNN_OK;
}
