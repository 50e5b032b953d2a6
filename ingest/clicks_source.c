/* Tells the three forms of clicks apart, and opens each as files with named columns. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ingest/clicks_build.h"
#include "ingest/layout_list.h"

enum { CRITEO_COLUMNS = 1 + GNN_CRITEO_NUMERIC + GNN_CRITEO_FIELDS, HASH_DIGITS = 8 };
enum { SPARSE, DENSE, LABELS };

/* AdaPM's names for its sample, and for the full set. */
static const char *const npy_names[][3] = {
    {"sampled_sparse_feats.npy", "sampled_dense_feats.npy", "sampled_labels.npy"},
    {"criteo_kaggle_sparse_continuous.npy", "criteo_kaggle_dense.npy", "criteo_kaggle_labels.npy"},
};

static bool has_npy(const char *folder, int naming)
{
    gnn_path path;
    return gnn_path_find(&path, "%s/%s", folder, npy_names[naming][SPARSE]) ||
           gnn_path_find(&path, "%s/%s", folder, npy_names[naming][DENSE]);
}

/* Whether the first line is as wide as Criteo's, give or take a label or a last separator, and ends mostly in hashes
 * that are no numbers. A pipe cannot be looked into. */
static bool looks_like_criteo(const char *path)
{
    char line[2048];
    if (gnn_is_pipe(path) || gnn_is_folder(path) || !gnn_peek_line(path, line, sizeof line)) return false;
    const char *separator = strchr(line, '\t') ? "\t" : strchr(line, ';') ? ";" : ",";
    int n = 0, lead = 0;
    bool has_letter = false;
    for (char *rest = line, *field; (field = strsep(&rest, separator)); n++) {
        field += strspn(field, " \"");
        const size_t length = strcspn(field, " \"");
        if (n <= GNN_CRITEO_NUMERIC || !length) continue;
        const bool is_hash = length == HASH_DIGITS && strspn(field, "0123456789abcdefABCDEF") == length;
        has_letter |= is_hash && strpbrk(field, "abcdfABCDF");
        lead += is_hash ? 1 : -1;
    }
    return n >= CRITEO_COLUMNS - 1 && n <= CRITEO_COLUMNS + 1 && lead > 0 && has_letter;
}

/* Kaggle's archive unpacks to train.txt and test.txt. */
static gnn_path text_of(const char *source, bool to_score)
{
    gnn_path path;
    return gnn_path_find(&path, "%s/%s", source, to_score ? "test.txt" : "train.txt") ? path
                                                                                      : gnn_path_of("%s", source);
}

bool gnn_source_has_clicks(const char *source, const gnn_ingest_options *options)
{
    const gnn_clicks_options *o = &options->clicks;
    if (o->label || o->id || o->numeric || o->categorical || o->scaling || o->min_count || o->like) return true;
    if (options->format) return options->format == GNN_FORMAT_CRITEO;
    return has_npy(source, 0) || has_npy(source, 1) || looks_like_criteo(text_of(source, false).text);
}

static gnn_status open_file(gnn_clicks_build *b, gnn_click_file *f, gnn_error *err)
{
    static const char separators[] = GNN_SEPARATOR_CHOICES;
    const gnn_stream_options options = {.n_threads = b->out.job.n_threads,
                                        .observer = b->out.job.observer,
                                        .separator = separators[b->options->separator],
                                        .comments = b->options->comments,
                                        .scratch = &b->scratch};
    return gnn_stream_open(f->path.text, &options, &f->stream, err);
}

static gnn_status open_npy(gnn_clicks_build *b, gnn_error *err)
{
    const int naming = has_npy(b->source, 1);
    if (naming && has_npy(b->source, 0))
        return gnn_fail(err, GNN_EINPUT, "%s: holds both sampled_*.npy and criteo_kaggle_*.npy; give each set a folder",
                        b->source);
    b->format = "npy";
    for (int i = SPARSE; i <= LABELS; i++) {
        gnn_click_file *f = &b->files[i];
        gnn_status rc = gnn_path_need(&f->path, b->source, npy_names[naming][i], err);
        if (rc && i == LABELS && b->like) break;
        if (!rc) rc = open_file(b, f, err);
        if (!rc) rc = gnn_stream_check_rows(f->stream, b->files->stream->n_rows, b->files->path.text, err);
        if (rc) return rc;
        const int64_t n = f->stream->n_columns, most = i == LABELS ? 1 : GNN_MAX_CLICK_COLUMNS;
        if (n > most)
            return gnn_fail(err, GNN_EINPUT, "%s: has %" PRId64 " columns, and the limit is %" PRId64, f->path.text, n,
                            most);
        f->names = i == LABELS ? json_pack("[s]", "label")
                               : gnn_clicks_numbered(json_array(), i == DENSE ? "dense" : "sparse", 0, n);
        if (!f->names) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    }
    return GNN_OK;
}

/* A last cell that is empty in all the first rows looks like a stray separator, until the width is known. */
static gnn_status settle_width(gnn_stream *s, int64_t width, int64_t line, const char *says, gnn_error *err)
{
    if (s->trailing_separator && s->n_columns + 1 == width) s->n_columns = width;
    if (s->n_columns == width) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ": has %" PRId64 " values, but %s %" PRId64, s->name, line,
                    s->n_columns, says, width);
}

static gnn_status name_criteo(gnn_clicks_build *b, gnn_click_file *f, gnn_error *err)
{
    gnn_stream *s = f->stream;
    const bool has_header = s->top->n_fields > 1 && gnn_spell(s->top->fields[0]) == GNN_SPELLED_WORD &&
                            gnn_spell(s->top->fields[1]) == GNN_SPELLED_WORD;
    s->use_header(s, has_header);
    const bool labelled = s->n_columns + s->trailing_separator != CRITEO_COLUMNS - 1;
    b->format = "criteo";
    f->names = gnn_clicks_numbered(labelled ? json_pack("[s]", "label") : json_array(), "I", 1, GNN_CRITEO_NUMERIC);
    f->names = gnn_clicks_numbered(f->names, "C", 1, GNN_CRITEO_FIELDS);
    if (!f->names) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    return settle_width(s, CRITEO_COLUMNS - !labelled, s->top[has_header].line, "Criteo's rows have", err);
}

static gnn_status name_table(gnn_clicks_build *b, gnn_click_file *f, gnn_error *err)
{
    gnn_stream *s = f->stream;
    const gnn_text_row *header = s->top;
    b->format = "table";
    f->names = json_array();
    for (int64_t i = 0; i < header->n_fields; i++)
        if (json_array_append_new(f->names, json_string(header->fields[i])))
            return gnn_fail(err, GNN_EINPUT,
                            "%s: line %" PRId64 ", column %" PRId64 ": '%s' is not UTF-8; save the file as UTF-8",
                            s->name, header->line, i + 1, gnn_excerpt_text(header->fields[i]).text);
    s->use_header(s, true);
    if (!s->top[1].n_fields) return gnn_fail(err, GNN_EINPUT, "%s: has no rows below its header", s->name);
    char says[64];
    snprintf(says, sizeof says, "the header on line %" PRId64 " names", header->line);
    return settle_width(s, header->n_fields, s->top[1].line, says, err);
}

/* Rows for a store of Criteo's text are in that form too, unless a header names the columns. */
static bool is_criteo(const gnn_clicks_build *b, const gnn_click_file *f)
{
    if (b->options->format == GNN_FORMAT_CRITEO || looks_like_criteo(f->path.text)) return true;
    if (!b->like || strcmp(gnn_event_text(b->out.columns, "format"), "criteo") != 0) return false;
    return gnn_spell(f->stream->top->fields[0]) != GNN_SPELLED_WORD && f->stream->top->n_fields > 1 &&
           gnn_spell(f->stream->top->fields[1]) != GNN_SPELLED_WORD;
}

gnn_status gnn_clicks_open_source(gnn_clicks_build *b, gnn_error *err)
{
    if (b->options->format && b->options->format != GNN_FORMAT_CRITEO)
        return gnn_fail(err, GNN_EUSAGE, "the flags for clicks go with no --format but criteo");
    if (has_npy(b->source, 0) || has_npy(b->source, 1)) return open_npy(b, err);
    gnn_click_file *f = b->files;
    f->path = text_of(b->source, b->like);
    gnn_status rc = open_file(b, f, err);
    if (rc) return rc;
    if (!f->stream->top)
        return gnn_fail(err, GNN_EINPUT, "%s: an array's columns have no names; give a table, or a folder with %s",
                        b->source, npy_names[0][SPARSE]);
    if (!f->stream->top->n_fields) return gnn_fail(err, GNN_EINPUT, "%s: has no rows", f->path.text);
    f->stream->has_words = true;
    return (is_criteo(b, f) ? name_criteo : name_table)(b, f, err);
}
