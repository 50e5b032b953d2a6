/* SNAP's community files, with the members of one community on each line, as a table of (id, class). Classes number the
 * communities from the largest, and a node gets the first that lists it.
 *
 * Lines have no limit, so the text is taken a number at a time. One pass finds the largest communities, and a second
 * sorts their members as id << CLASS_BITS | class, which puts each node's own class first. Both wait for a first read.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ingest/input.h"
#include "ingest/sort.h"
#include "ingest/stream.h"

enum { CLASS_BITS = 16, ID_BITS = 47, PIECE_BYTES = 64 << 10, PIECE_KEYS = 4096, TEXT_BYTES = 16 };
_Static_assert(GNN_MAX_CLASSES <= 1 << CLASS_BITS, "a key holds any class");

typedef struct community {
    int64_t line, size, label;
} community;

typedef struct communities {
    gnn_stream base;
    gnn_stream_options options;
    const gnn_pipe_copy *pipe;
    int64_t n_wanted, n_found, n_kept, next_kept;
    community *kept; /* room for twice n_wanted */
    gnn_sorter *sorter;
    uint64_t keys[PIECE_KEYS], previous_id;
    int64_t n_keys, n_nodes, n_repeats;
    gnn_spill *rows; /* a key for each node */
    char texts[PIECE_KEYS][2][TEXT_BYTES];
} communities;

typedef struct scanner {
    int64_t line, size; /* the members so far */
    uint64_t id;
    bool in_id, in_comment, after_return;
} scanner;

static int larger_first(const void *a, const void *b)
{
    const community *x = a, *y = b;
    return x->size != y->size ? (x->size < y->size) - (x->size > y->size) : (x->line > y->line) - (x->line < y->line);
}

static int earlier_first(const void *a, const void *b)
{
    const community *x = a, *y = b;
    return (x->line > y->line) - (x->line < y->line);
}

static void keep_largest(communities *c)
{
    qsort(c->kept, (size_t)c->n_kept, sizeof *c->kept, larger_first);
    c->n_kept = gnn_min(c->n_kept, c->n_wanted);
}

static gnn_status end_id(communities *c, scanner *at, gnn_error *err)
{
    const uint64_t id = at->id;
    at->size++;
    at->id = at->in_id = 0;
    if (!c->sorter || c->next_kept == c->n_kept || c->kept[c->next_kept].line != at->line) return GNN_OK;
    c->keys[c->n_keys++] = id << CLASS_BITS | (uint64_t)c->kept[c->next_kept].label;
    if (c->n_keys < PIECE_KEYS) return GNN_OK;
    c->n_keys = 0;
    return gnn_sorter_add(c->sorter, c->keys, PIECE_KEYS, err);
}

static void end_line(communities *c, scanner *at)
{
    if (c->sorter) {
        c->next_kept += c->next_kept < c->n_kept && c->kept[c->next_kept].line == at->line;
    } else if (at->size) {
        c->n_found++;
        c->kept[c->n_kept++] = (community){at->line, .size = at->size};
        if (c->n_kept == 2 * c->n_wanted) keep_largest(c);
    }
    *at = (scanner){.line = at->line + 1};
}

static gnn_status take_byte(communities *c, scanner *at, char byte, gnn_error *err)
{
    const bool ends_line = byte == '\n' || byte == '\r', second_half = byte == '\n' && at->after_return;
    at->after_return = false;
    at->in_comment |= (byte == '#' || byte == '%') && !at->size && !at->in_id;
    if (second_half || (at->in_comment && !ends_line)) return GNN_OK;
    const bool is_digit = byte >= '0' && byte <= '9';
    if (is_digit) at->id = at->id * 10 + (uint64_t)(byte - '0');
    if (is_digit ? at->id >> ID_BITS : !ends_line && byte != '\t' && byte != ' ' && byte != ',')
        return gnn_fail(err, GNN_EINPUT,
                        "%s: line %" PRId64 ", column %" PRId64 ": a member's id must be an integer from 0 to 2^%d - 1",
                        c->base.name, at->line, at->size + 1, ID_BITS);
    gnn_status rc = at->in_id && !is_digit ? end_id(c, at, err) : GNN_OK;
    at->in_id = is_digit;
    if (ends_line) end_line(c, at);
    at->after_return = byte == '\r';
    return rc;
}

static gnn_status scan_file(communities *c, gnn_error *err)
{
    char piece[PIECE_BYTES];
    scanner at = {.line = 1};
    gnn_input *in;
    gnn_status rc = gnn_input_open_copy(c->base.name, c->pipe, &in, err);
    for (size_t got = sizeof piece, n_pieces = 0; !rc && got == sizeof piece; n_pieces++) {
        rc = gnn_progress(c->options.scratch->job->observer, "reading communities", gnn_input_file_offset(in),
                          c->base.file_bytes, err);
        if (!rc) rc = gnn_input_read(in, piece, sizeof piece, &got, err);
        bool has_mark = !rc && !n_pieces && got >= 3 && !memcmp(piece, "\xef\xbb\xbf", 3);
        for (size_t i = has_mark ? 3 : 0; !rc && i < got; i++) rc = take_byte(c, &at, piece[i], err);
    }
    gnn_input_close(in);
    return rc ? rc : take_byte(c, &at, '\n', err);
}

static gnn_status choose_classes(communities *c, int64_t *n_members, gnn_error *err)
{
    gnn_status rc = scan_file(c, err);
    if (rc) return rc;
    if (!c->n_found) return gnn_fail(err, GNN_EINPUT, "%s: holds no communities", c->base.name);
    if (c->n_found > c->n_wanted && !c->options.top_communities)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: has %" PRId64
                        " communities, and the limit is %d classes; keep the largest with --top-communities",
                        c->base.name, c->n_found, GNN_MAX_CLASSES);
    keep_largest(c);
    for (int64_t i = 0; i < c->n_kept; i++) {
        c->kept[i].label = i;
        *n_members += c->kept[i].size;
    }
    qsort(c->kept, (size_t)c->n_kept, sizeof *c->kept, earlier_first);
    return GNN_OK;
}

static gnn_status write_firsts(void *context, uint64_t *keys, int64_t n, gnn_error *err)
{
    communities *c = context;
    int64_t n_firsts = 0;
    for (int64_t i = 0; i < n; i++) {
        uint64_t id = keys[i] >> CLASS_BITS;
        if (id != c->previous_id) keys[n_firsts++] = keys[i];
        c->previous_id = id;
    }
    int64_t offset = c->n_nodes * (int64_t)sizeof *keys;
    c->n_nodes += n_firsts;
    c->n_repeats += n - n_firsts;
    return gnn_spill_write(c->rows, offset, keys, (size_t)n_firsts * sizeof *keys, err);
}

static gnn_status label_nodes(communities *c, gnn_error *err)
{
    const gnn_scratch *scratch = c->options.scratch;
    int64_t n_members = 0;
    gnn_status rc = gnn_job_open(scratch->job, scratch->store, scratch->force, err);
    if (!rc) rc = choose_classes(c, &n_members, err);
    if (!rc) rc = gnn_spill_create(scratch->job, 0, &c->rows, err);
    if (!rc)
        rc = gnn_sorter_create(scratch->job, "sorting members", ID_BITS + CLASS_BITS, n_members,
                               (size_t)gnn_max((int64_t)scratch->memory_bytes / 4, GNN_MIB), &c->sorter, err);
    if (!rc) rc = scan_file(c, err);
    if (!rc) rc = gnn_sorter_add(c->sorter, c->keys, c->n_keys, err);
    if (!rc) rc = gnn_sorter_drain(c->sorter, write_firsts, c, err);
    gnn_sorter_destroy(c->sorter);
    c->sorter = NULL;
    if (rc) return rc;
    c->base.n_rows = c->n_nodes;
    c->base.counted = true;
    gnn_note(scratch->job->observer,
             "%s: %" PRId64 " of %" PRId64 " communities label %" PRId64 " nodes; %" PRId64
             " further memberships give way to a larger community",
             c->base.name, c->n_kept, c->n_found, c->n_nodes, c->n_repeats);
    return gnn_spill_settle(c->rows, err);
}

static gnn_status communities_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    communities *c = (communities *)s;
    *n_rows = 0;
    gnn_status rc = s->counted ? GNN_OK : label_nodes(c, err);
    if (rc) return rc;
    const int64_t n = gnn_stream_take_rows(s, gnn_min(max_rows, PIECE_KEYS)), key_bytes = sizeof *c->keys;
    gnn_stretch rows = {s->first_row * key_bytes, .end = s->next_row * key_bytes};
    rc = gnn_spill_read(c->rows, &rows, c->keys, (size_t)(n * key_bytes), err);
    for (int64_t i = 0; !rc && i < 2 * n; i++) {
        const gnn_column column = s->columns[i % 2];
        const uint64_t key = c->keys[i / 2], value = i % 2 ? key % (1 << CLASS_BITS) : key >> CLASS_BITS;
        char *cell = (char *)gnn_row_at(s, out, i / 2) + column.offset;
        if (column.type == GNN_CELL_TEXT)
            snprintf(*(char **)cell = c->texts[i / 2][i % 2], TEXT_BYTES, "%" PRIu64, value);
        else if (column.type) gnn_cell_set_integer(column.type, cell, (int64_t)value);
    }
    if (!rc) *n_rows = n;
    return rc;
}

static gnn_short_text communities_place(const gnn_stream *s, int64_t row)
{
    const communities *c = (const communities *)s;
    gnn_short_text place = {""};
    for (int64_t i = 0; i < c->n_kept; i++)
        if ((uint64_t)c->kept[i].label == c->keys[row] % (1 << CLASS_BITS))
            snprintf(place.text, sizeof place.text, "line %" PRId64, c->kept[i].line);
    return place;
}

static void communities_close(gnn_stream *s)
{
    communities *c = (communities *)s;
    gnn_spill_destroy(c->rows);
    gnn_free(c->kept);
    gnn_free(c);
}

gnn_status gnn_communities_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    communities *c = gnn_calloc(1, sizeof *c);
    if (!c) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    gnn_stream *s = *out = &c->base;
    *s = (gnn_stream){.name = name, .read = communities_read, .place = communities_place, .close = communities_close};
    s->format = "communities";
    s->n_columns = 2;
    c->options = *options;
    c->previous_id = UINT64_MAX;
    c->n_wanted = options->top_communities ? options->top_communities : GNN_MAX_CLASSES;
    c->kept = gnn_calloc(2 * (size_t)c->n_wanted, sizeof *c->kept);
    gnn_input *in = NULL;
    gnn_status rc = c->kept ? GNN_OK : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    if (!rc && gnn_is_pipe(name)) rc = gnn_pipe_keep(options->scratch, name, &c->pipe, err);
    if (!rc) rc = gnn_input_open_copy(name, c->pipe, &in, err);
    if (rc) return rc;
    s->n_rows = gnn_input_most_bytes(in) / 2 + 1;
    s->file_bytes = gnn_input_file_bytes(in);
    gnn_input_close(in);
    return GNN_OK;
}
