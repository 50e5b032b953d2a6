/* How layouts look for files, and for arrays within a .npz or .pt file. */
#include "ingest/layout.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "ingest/arrays.h"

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

typedef struct search {
    const char *archive;
    const gnn_wanted *wanted;
    const gnn_observer *observer;
} search;

static void match_key(void *context, const char *key)
{
    const search *s = context;
    const gnn_wanted *w = s->wanted;
    while (w->key && strcmp(w->key, key) != 0) w++;
    if (!w->key) gnn_note(s->observer, "%s:%s is not used", s->archive, gnn_excerpt(key, strlen(key)).text);
    else if (w->path) snprintf(w->path->text, sizeof w->path->text, "%s:%s", s->archive, key);
}

gnn_status gnn_npz_find(const char *archive, const gnn_wanted *wanted, const gnn_observer *observer, gnn_error *err)
{
    return gnn_list_keys(archive, match_key, &(search){archive, wanted, observer}, err);
}
