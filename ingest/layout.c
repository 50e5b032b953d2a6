/* How layouts look for files, and the descriptions that several of them give. */
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/guard.h"
#include "ingest/input.h"
#include "ingest/layout_list.h"

gnn_path gnn_path_of(const char *format, ...)
{
    gnn_path path;
    va_list args;
    va_start(args, format);
    vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

bool gnn_path_find(gnn_path *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path->text, sizeof path->text, format, args);
    va_end(args);
    struct stat info;
    bool found = length < (int)sizeof path->text && !lstat(path->text, &info);
    if (!found) path->text[0] = '\0';
    return found;
}

const char *gnn_path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

gnn_path gnn_path_parent(const char *path)
{
    const int n = (int)(gnn_path_base(path) - path);
    return n ? gnn_path_of("%.*s", n - 1, path) : gnn_path_of(".");
}

bool gnn_is_folder(const char *path)
{
    gnn_path found;
    return gnn_path_find(&found, "%s/", path);
}

gnn_status gnn_path_need(gnn_path *path, const char *folder, const char *name, gnn_error *err)
{
    return gnn_path_find(path, "%s/%s", folder, name) ? GNN_OK
                                                      : gnn_fail(err, GNN_EINPUT, "%s/%s is missing", folder, name);
}

/* Counts up to two. */
static int find_matches(const char *folder, const char *pattern, gnn_path matches[2])
{
    int n = 0;
    gnn_listing l;
    gnn_error cause; /* A folder that we may not list has none. */
    gnn_probe_fails(gnn_listing_open(&l, folder, "|", &cause), &cause);
    for (gnn_path name; n < 2 && gnn_listing_next(&l, &name, &matches[n]);)
        n += !fnmatch(pattern, name.text, FNM_EXTMATCH);
    gnn_listing_close(&l, NULL);
    return n;
}

bool gnn_path_matches(const char *source, const char *pattern)
{
    gnn_path matches[2];
    return gnn_is_folder(source) ? find_matches(source, pattern, matches)
                                 : !fnmatch(pattern, gnn_path_base(source), FNM_EXTMATCH);
}

gnn_status gnn_path_match(gnn_path *path, const char *source, const char *pattern, gnn_error *err)
{
    gnn_path matches[2] = {gnn_path_of("%s", source)};
    const int n = gnn_is_folder(source) ? find_matches(source, pattern, matches) : 1;
    if (!n) return gnn_fail(err, GNN_EINPUT, "%s: holds no file named %s", source, pattern);
    if (n > 1)
        return gnn_fail(err, GNN_EUSAGE, "both %s and %s fit; give one of them as the source", matches[0].text,
                        matches[1].text);
    *path = matches[0];
    return GNN_OK;
}

gnn_status gnn_first_line(const char *path, char *line, size_t capacity, gnn_error *err)
{
    gnn_input *in = NULL;
    size_t got = 0;
    gnn_status rc = gnn_input_open(path, &in, err);
    if (!rc) rc = gnn_input_read(in, line, capacity - 1, &got, err);
    gnn_input_close(in);
    line[rc ? 0 : got] = '\0';
    line[strcspn(line, "\r\n")] = '\0';
    if (!strncmp(line, "\xef\xbb\xbf", 3)) memmove(line, line + 3, strlen(line) - 2);
    return rc;
}

bool gnn_peek_line(const char *path, char *line, size_t capacity)
{
    gnn_error cause;
    return !gnn_probe_fails(gnn_first_line(path, line, capacity, &cause), &cause);
}

void gnn_describe_table(gnn_file *file, const char *path, const char *columns)
{
    file->path = gnn_path_of("%s", path);
    file->header = GNN_HEADER_YES;
    snprintf(file->columns, sizeof file->columns, "%s", columns);
}

gnn_status gnn_describe_bipartite(gnn_description *d, const char *src, const char *dst, gnn_error *err)
{
    gnn_status rc = gnn_describe_type(d, "", src, NULL, err);
    if (!rc) rc = gnn_describe_type(d, "", dst, NULL, err);
    return rc ? rc : gnn_describe_relation(d, "", 0, "edge", 1, NULL, err);
}

gnn_status gnn_describe_triplet(gnn_description *d, const char *from, const char *triplet, const char *joint,
                                gnn_relation_files **out, gnn_error *err)
{
    const size_t n = strlen(joint);
    const char *first = strstr(triplet, joint), *second = first ? strstr(first + n, joint) : NULL;
    if (!second || strstr(second + n, joint))
        return gnn_fail(err, GNN_EINPUT, "%s: '%s' is not a relation's name, like author%swrites%spaper", from,
                        gnn_excerpt_text(triplet).text, joint, joint);
    const gnn_path ends[2] = {gnn_path_of("%.*s", (int)(first - triplet), triplet), gnn_path_of("%s", second + n)};
    gnn_status rc = GNN_OK;
    for (int i = 0; !rc && i < 2; i++)
        if (gnn_description_find(d, ends[i].text) < 0) rc = gnn_describe_type(d, from, ends[i].text, NULL, err);
    if (rc) return rc;
    return gnn_describe_relation(d, from, gnn_description_find(d, ends[0].text),
                                 gnn_path_of("%.*s", (int)(second - first - (int)n), first + n).text,
                                 gnn_description_find(d, ends[1].text), out, err);
}

gnn_status gnn_no_named_splits(const char *source, const char *scheme, gnn_description *d, gnn_error *err)
{
    (void)d;
    return scheme ? gnn_fail(err, GNN_EUSAGE, "--split %s: %s has no named splits", scheme, source) : GNN_OK;
}

gnn_status gnn_open_rows(const gnn_file *file, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    gnn_stream_options by_row = *options;
    by_row.pairs = false;
    return gnn_stream_open(file->path.text, &by_row, out, err);
}
