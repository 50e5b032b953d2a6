#include "ingest/listing.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "ingest/arrays.h"
#include "ingest/layout_list.h"

/* Running out of memory empties `paths`, for gnn_listing_open to find. */
static void add(gnn_listing *l, const char *name, const gnn_path *path)
{
    if (json_object_get(l->paths, name) ||
        !json_object_set_new_nocheck(l->paths, name, json_string_nocheck(path->text)))
        return;
    json_decref(l->paths);
    l->paths = NULL;
}

static void add_key(void *listing, const char *key)
{
    gnn_listing *l = listing;
    const gnn_path path = gnn_path_of("%s:%s", l->place.text, key);
    add(l, key, &path);
}

static void add_entry(gnn_listing *l, const char *entry, const char *suffix, int suffix_bytes)
{
    gnn_path path;
    const int n = (int)strlen(entry) - (*suffix == '/' ? 0 : suffix_bytes);
    const bool fits = *suffix == '/' ? gnn_path_find(&path, "%s/%s/", l->place.text, entry)
                                     : n > 0 && !strncmp(entry + n, suffix, (size_t)suffix_bytes);
    path = gnn_path_of("%s/%s", l->place.text, entry);
    if (fits && *entry != '.') add(l, gnn_path_of("%.*s", n, entry).text, &path);
}

static gnn_status list_folder(gnn_listing *l, gnn_error *err)
{
    gnn_path found;
    struct dirent **entries = NULL;
    const int n = gnn_path_find(&found, "%s/", l->place.text) ? scandir(l->place.text, &entries, NULL, alphasort) : 0;
    if (n < 0) return gnn_fail_errno(err, "%s: cannot list", l->place.text);
    for (const char *suffix = l->suffixes, *end; *suffix; suffix = end + (*end == '|')) {
        end = strchrnul(suffix, '|');
        for (int i = 0; i < n; i++) add_entry(l, entries[i]->d_name, suffix, (int)(end - suffix));
    }
    for (int i = 0; i < n; i++) free(entries[i]);
    free((void *)entries);
    return GNN_OK;
}

gnn_status gnn_listing_open(gnn_listing *l, const char *place, const char *suffixes, gnn_error *err)
{
    *l = (gnn_listing){gnn_path_of("%s", place), suffixes, json_object()};
    gnn_status rc = !*place ? GNN_OK : suffixes ? list_folder(l, err) : gnn_list_keys(place, add_key, l, err);
    return rc || l->paths ? rc : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", place);
}

void gnn_listing_close(gnn_listing *l, const gnn_description *d)
{
    for (gnn_path name, path; d && gnn_listing_next(l, &name, &path);) {
        bool flagged = false;
        for (int role = 0; role < GNN_ROLE_COUNT; role++)
            flagged |= d->options->files[role] && !strcmp(d->options->files[role], path.text);
        const int n = (int)strlen(l->place.text) + 1;
        if (!flagged)
            gnn_note(d->observer, "%.*s%s is not used", n, path.text,
                     gnn_excerpt_text(path.text + strnlen(path.text, (size_t)n)).text);
    }
    json_decref(l->paths);
    l->paths = NULL;
}

bool gnn_listing_take(gnn_listing *l, const char *name, gnn_path *path)
{
    const char *found = json_string_value(json_object_get(l->paths, name));
    if (found && path) *path = gnn_path_of("%s", found);
    return found && !json_object_del(l->paths, name);
}

gnn_status gnn_listing_need(gnn_listing *l, const char *name, gnn_path *path, gnn_error *err)
{
    if (gnn_listing_take(l, name, path)) return GNN_OK;
    if (!l->suffixes) return gnn_fail(err, GNN_EINPUT, "%s: holds no array named '%s'", l->place.text, name);
    return gnn_fail(err, GNN_EINPUT, "%s/%s%.*s is missing", l->place.text, name, (int)strcspn(l->suffixes, "|"),
                    l->suffixes);
}

bool gnn_listing_next(gnn_listing *l, gnn_path *name, gnn_path *path)
{
    const char *first = json_object_iter_key(json_object_iter(l->paths));
    if (!first) return false;
    *name = gnn_path_of("%s", first);
    if (path) *path = gnn_path_of("%s", json_string_value(json_object_get(l->paths, first)));
    return !json_object_del(l->paths, first);
}

gnn_path gnn_listing_names(const gnn_listing *l)
{
    gnn_path names = {""};
    for (void *i = json_object_iter(l->paths); i; i = json_object_iter_next(l->paths, i))
        names = gnn_path_of("%s%s%s", names.text, *names.text ? ", " : "", json_object_iter_key(i));
    return names;
}
