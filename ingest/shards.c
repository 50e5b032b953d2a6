/* One table in several files: those that a pattern matches, or those of a folder. The lead, which is the first with any
 * rows, stands for all when the separator, the header and the columns are settled. One other is open at a time, and a
 * read never spans two. */
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/guard.h"
#include "ingest/arrays.h"
#include "ingest/input.h"
#include "ingest/stream.h"

typedef struct shards {
    gnn_stream base;
    gnn_stream_options options;
    glob_t files;
    gnn_stream *lead, *current;
    size_t next;
    bool has_header;
    int64_t most_cells, bytes_before;
} shards;

/* A folder's name is no pattern, whatever characters it has. */
static int list_folder(const char *folder, const char *pattern, glob_t *files)
{
    char escaped[2 * PATH_MAX + NAME_MAX], *out = escaped;
    for (const char *p = folder; *p && p < folder + PATH_MAX; *out++ = *p++)
        if (strchr("*?[\\", *p)) *out++ = '\\';
    snprintf(out, NAME_MAX, "%s%s", gnn_name_ends(folder, "/") ? "" : "/", pattern);
    return glob(escaped, GLOB_ERR | GLOB_NOSORT, NULL, files);
}

static bool is_folder(const char *name)
{
    struct stat info;
    return !stat(name, &info) && S_ISDIR(info.st_mode);
}

/* A file's own name is no pattern, also where a key or a type follows it. */
static bool is_pattern(const char *name)
{
    struct stat info;
    char file[PATH_MAX];
    for (const char *colon = name; gnn_is_array_name(name) && (colon = strchr(colon, ':')); colon++)
        if (snprintf(file, sizeof file, "%.*s", (int)(colon - name), name) && !lstat(file, &info) &&
            S_ISREG(info.st_mode))
            return false;
    return strpbrk(name, gnn_is_array_name(name) && !gnn_name_ends(name, ".npy") ? "*?" : "*?[") && lstat(name, &info);
}

bool gnn_names_shards(const char *name)
{
    if (!is_folder(name)) return is_pattern(name);
    glob_t files = {0};
    gnn_error cause;
    int code = list_folder(name, "part[-_.0-9]*", &files);
    if (code && code != GLOB_NOMATCH) gnn_probe_fails(gnn_fail_errno(&cause, "%s: cannot list", name), &cause);
    globfree(&files);
    return !code;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int may_hide_shards(const char *folder, int cause)
{
    (void)folder;
    return cause != ENOENT && cause != EACCES;
}

static gnn_status list_files(shards *h, gnn_error *err)
{
    const char *name = h->base.name; /* Spark's _SUCCESS and .crc files are no part of the table. */
    int code =
        is_folder(name) ? list_folder(name, "[!_]*", &h->files) : glob(name, GLOB_NOSORT, may_hide_shards, &h->files);
    if (code == GLOB_NOMATCH) return gnn_fail(err, GNN_EIO, "%s: cannot open: no file has or matches this name", name);
    if (code) return gnn_fail_errno(err, "%s: cannot list", name);
    qsort((void *)h->files.gl_pathv, h->files.gl_pathc, sizeof(char *), compare_names);
    return GNN_OK;
}

static bool same_row(const gnn_text_row *a, const gnn_text_row *b)
{
    for (int64_t i = 0; i < a->n_fields && a->n_fields == b->n_fields; i++)
        if (strcmp(a->fields[i], b->fields[i]) != 0) return false;
    return a->n_fields == b->n_fields;
}

static bool is_number(const char *field)
{
    return *field && gnn_spell(field) != GNN_SPELLED_WORD;
}

/* A first line other than the lead's header is a row, as `split` leaves them, if it has a number under a name. */
static gnn_status find_header(const shards *h, const gnn_stream *shard, bool *has_header, gnn_error *err)
{
    const gnn_text_row *header = h->lead->top, *row = shard->top;
    *has_header = h->has_header && same_row(header, row);
    if (*has_header || !h->has_header || !row->n_fields) return GNN_OK;
    int64_t n = gnn_min(header->n_fields, row->n_fields), same = 0;
    for (int64_t i = 0; i < n; i++)
        if (is_number(row->fields[i]) && !is_number(header->fields[i])) return GNN_OK;
    while (same < n && !strcmp(header->fields[same], row->fields[same])) same++;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: line %" PRId64 ", column %" PRId64 ": has '%s' where the header of %s has '%s'; "
                    "the shards' headers must agree",
                    shard->name, row->line, same + 1,
                    gnn_excerpt_text(same < row->n_fields ? row->fields[same] : "").text, h->lead->name,
                    gnn_excerpt_text(same < header->n_fields ? header->fields[same] : "").text);
}

static void close_current(shards *h)
{
    gnn_stream_close(h->current);
    h->current = NULL;
}

static gnn_status open_current(shards *h, size_t index, gnn_error *err)
{
    gnn_stream *shard;
    gnn_status rc = gnn_stream_open_file(h->files.gl_pathv[index], &h->options, &shard, err);
    h->current = shard;
    return rc;
}

static gnn_status open_next(shards *h, gnn_error *err)
{
    const gnn_stream *s = &h->base;
    gnn_status rc = open_current(h, h->next++, err);
    gnn_stream *shard = h->current;
    bool has_header = false;
    if (!rc && s->top) rc = find_header(h, shard, &has_header, err);
    if (rc) return rc;
    if (s->top) {
        shard->use_header(shard, has_header);
        shard->n_columns = s->n_columns; /* The parser holds each row to that width. */
        shard->counted = false;          /* Blank lines alone may be rows. */
    }
    rc = gnn_stream_deselect(shard, err);
    if (rc) return rc;
    if (shard->n_rows || s->top) memcpy(shard->columns, s->columns, (size_t)s->n_columns * sizeof *s->columns);
    shard->width = s->width;
    shard->row_bytes = s->row_bytes;
    return GNN_OK;
}

static gnn_status read_current(shards *h, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    gnn_stream *s = &h->base, *shard = h->current;
    shard->scratch = s->scratch;
    shard->advice = s->advice;
    shard->blanks_are_rows = s->blanks_are_rows;
    shard->has_words = s->has_words;
    gnn_status rc = shard->read(shard, out, max_rows, n_rows, err);
    s->respelled |= shard->respelled;
    s->met_non_integer = shard->met_non_integer;
    s->file_offset = h->bytes_before + shard->file_offset;
    if (rc || *n_rows) return rc;
    h->bytes_before += shard->file_bytes;
    close_current(h);
    return GNN_OK;
}

static gnn_status shards_read(gnn_stream *s, void *out, int64_t max_rows, int64_t *n_rows, gnn_error *err)
{
    shards *h = (shards *)s;
    gnn_status rc = GNN_OK;
    for (*n_rows = 0; !rc && !*n_rows && s->n_rows && (h->current || h->next < h->files.gl_pathc);)
        rc = h->current ? read_current(h, out, max_rows, n_rows, err) : open_next(h, err);
    return rc;
}

static void shards_rewind(gnn_stream *s)
{
    shards *h = (shards *)s;
    close_current(h);
    h->next = 0;
    s->file_offset = h->bytes_before = 0;
}

static gnn_short_text shards_place(const gnn_stream *s, int64_t row)
{
    const shards *h = (const shards *)s;
    gnn_short_text place = h->current->place(h->current, row);
    size_t used = strlen(place.text);
    snprintf(place.text + used, sizeof place.text - used, " of shard %zu", h->next);
    return place;
}

static void shards_use_header(gnn_stream *s, bool has_header)
{
    shards *h = (shards *)s;
    h->lead->use_header(h->lead, h->has_header = has_header);
    h->options.separator = s->top[has_header && s->top[1].n_fields].separator;
    s->n_columns = h->lead->n_columns;
    s->trailing_separator = h->lead->trailing_separator;
    s->counted = !h->most_cells;
    s->n_rows = s->counted ? 0 : h->most_cells / s->n_columns + 1;
    shards_rewind(s);
}

static void shards_close(gnn_stream *s)
{
    shards *h = (shards *)s;
    close_current(h);
    gnn_stream_close(h->lead);
    globfree(&h->files);
    gnn_free(h);
}

static gnn_status check_kind(const shards *h, const gnn_stream *shard, gnn_error *err)
{
    const gnn_stream *lead = h->lead ? h->lead : shard;
    if (!lead->top != !shard->top || lead->boolean != shard->boolean)
        return gnn_fail(err, GNN_EINPUT, "%s: is not of the same kind as %s", shard->name, lead->name);
    if (shard->top || !shard->n_rows) return GNN_OK;
    if (lead->n_rows && lead->n_columns != shard->n_columns)
        return gnn_fail(err, GNN_EINPUT, "%s: has %" PRId64 " columns, but %s has %" PRId64, shard->name,
                        shard->n_columns, lead->name, lead->n_columns);
    if (h->options.pairs && shard->n_rows == 2 && shard->n_columns == 2 && h->files.gl_pathc > 1)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: a (2, 2) array may hold its edges as rows or as columns; join it to another shard",
                        shard->name);
    return GNN_OK;
}

/* Spark leaves parts that are empty, or have a header alone. */
static bool leads_better(const gnn_stream *shard, const gnn_stream *lead)
{
    if (!lead || !lead->n_rows) return true;
    return lead->top && !lead->top[1].n_fields && shard->top[1].n_fields && same_row(lead->top, shard->top);
}

static gnn_status survey_files(shards *h, gnn_error *err)
{
    gnn_stream *s = &h->base;
    for (size_t i = 0; i < h->files.gl_pathc; i++) {
        gnn_status rc =
            gnn_progress(h->options.observer, "opening shards", (int64_t)i, (int64_t)h->files.gl_pathc, err);
        if (!rc) rc = open_current(h, i, err);
        if (!rc) rc = check_kind(h, h->current, err);
        if (rc) return rc;
        gnn_stream *shard = h->current;
        s->file_bytes += shard->file_bytes;
        h->most_cells = gnn_min(h->most_cells + shard->n_rows * shard->n_columns, INT64_MAX / 4);
        if (leads_better(shard, h->lead)) h->current = h->lead, h->lead = shard;
        close_current(h);
    }
    return GNN_OK;
}

gnn_status gnn_shards_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    shards *h = gnn_calloc(1, sizeof *h);
    if (!h) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    gnn_stream *s = *out = &h->base;
    *s = (gnn_stream){.name = name, .read = shards_read, .place = shards_place, .close = shards_close};
    s->rewind = shards_rewind;
    s->shard = &h->current;
    h->options = *options;
    gnn_status rc = list_files(h, err);
    if (!rc) rc = survey_files(h, err);
    if (rc || !h->lead) return rc;
    s->n_shards = (int64_t)h->files.gl_pathc;
    s->format = h->lead->format;
    s->boolean = h->lead->boolean;
    s->n_columns = h->lead->n_columns;
    s->counted = true;
    s->n_rows = h->most_cells / gnn_max(s->n_columns, 1);
    s->top = h->lead->top;
    if (s->top) (s->use_header = shards_use_header)(s, false);
    return GNN_OK;
}
