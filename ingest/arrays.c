/* Takes an array's name apart, and hands it to its format. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/guard.h"
#include "ingest/array_formats.h"

typedef struct format {
    const char *suffix;
    gnn_status (*open)(const gnn_array_input *in, gnn_stream **out, gnn_error *err);
    gnn_status (*list)(const gnn_array_input *in, gnn_key_fn *visit, void *context, gnn_error *err);
} format;

static const format raw = {"", gnn_raw_open, NULL};
static const format formats[] = {
    {".npz", gnn_npz_open, gnn_npz_list},
    {".pt", gnn_torch_open, gnn_torch_list},
    {".pth", gnn_torch_open, gnn_torch_list},
    {".npy", gnn_npy_open, NULL},
};

/* Where the index starts, or else the name's end. */
static const char *find_index(const char *name)
{
    const char *bracket = strrchr(name, '[');
    bool is_index = bracket && !strcmp(bracket + 1 + strspn(bracket + 1, "0123456789-:, "), "]");
    return is_index ? bracket : name + strlen(name);
}

/* The path ends at the first colon that follows a container's suffix, so a key may hold colons. NULL means text. */
static const format *find_format(const char *name, const char **path_end)
{
    const char *end = find_index(name), *colon = memrchr(name, ':', (size_t)(end - name));
    for (const char *p = name; p <= end; p++) {
        *path_end = p;
        for (const format *f = formats; (p == end || *p == ':') && f < formats + GNN_COUNT_OF(formats); f++) {
            size_t n = strlen(f->suffix);
            if ((p == end || f->list) && (size_t)(p - name) >= n && !strncasecmp(p - n, f->suffix, n)) return f;
        }
        if (p == colon && gnn_raw_parse(p + 1, (size_t)(end - p - 1), &(gnn_item){0}, &(int64_t){0})) return &raw;
    }
    return NULL;
}

/* The caller closes in->fd, unless it is -1. */
static gnn_status open_input(const char *name, const format **f, gnn_array_input *in, gnn_error *err)
{
    const char *path_end;
    in->name = name;
    in->index = find_index(name);
    in->fd = -1;
    *f = find_format(name, &path_end);
    if (!*f) return gnn_fail(err, GNN_EUSAGE, "%s: expected a .npy, .npz or .pt file", name);
    const char *key = path_end + (*path_end == ':');
    if (snprintf(in->path, sizeof in->path, "%.*s", (int)(path_end - name), name) >= (int)sizeof in->path ||
        snprintf(in->key, sizeof in->key, "%.*s", (int)(in->index - key), key) >= (int)sizeof in->key)
        return gnn_fail(err, GNN_EUSAGE, "%.200s...: the name is too long", name);
    struct stat info;
    in->fd = open(in->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* so that a pipe is refused, not waited for */
    if (in->fd < 0 || fstat(in->fd, &info)) return gnn_fail_errno(err, "%s: cannot open", in->path);
    in->bytes = info.st_size;
    return S_ISREG(info.st_mode) ? GNN_OK : gnn_fail(err, GNN_EINPUT, "%s: not a regular file", in->path);
}

bool gnn_is_array_name(const char *name)
{
    return find_format(name, &(const char *){NULL});
}

gnn_status gnn_array_stream_open(const char *name, const gnn_stream_options *options, gnn_stream **out, gnn_error *err)
{
    const format *f;
    gnn_array_input in = {.options = *options};
    gnn_status rc = open_input(name, &f, &in, err);
    if (!rc) rc = f->open(&in, out, err);
    if (in.fd >= 0) close(in.fd);
    return rc;
}

gnn_status gnn_list_keys(const char *path, gnn_key_fn *visit, void *context, gnn_error *err)
{
    const format *f;
    gnn_array_input in = {0};
    gnn_status rc = open_input(path, &f, &in, err);
    if (!rc) rc = f->list ? f->list(&in, visit, context, err) : gnn_fail(err, GNN_EUSAGE, "%s: has no keys", path);
    if (in.fd >= 0) close(in.fd);
    return rc;
}

static void notice_key(void *found, const char *key)
{
    *(bool *)found |= *key != '\0';
}

bool gnn_holds_keys(const char *path)
{
    const char *path_end;
    const format *f = find_format(path, &path_end);
    if (!f || !f->list || *path_end) return false;
    bool found = false;
    gnn_error cause;
    return f->list == gnn_npz_list ||
           (!gnn_probe_fails(gnn_list_keys(path, notice_key, &found, &cause), &cause) && found);
}

bool gnn_key_search_offer(gnn_key_search *s, const char *key)
{
    size_t used = strlen(s->keys), room = sizeof s->keys - used;
    if (snprintf(s->keys + used, room, "%s%s", s->n_keys++ ? ", " : "", gnn_excerpt_text(key).text) >= (int)room)
        memcpy(s->keys + sizeof s->keys - sizeof "...", "...", sizeof "...");
    bool matches = !strcmp(key, s->in->key);
    s->n_matches += matches;
    return matches;
}

gnn_status gnn_key_search_end(const gnn_key_search *s, gnn_error *err)
{
    const char *path = s->in->path, *key = s->in->key;
    if (s->n_matches == 1) return GNN_OK;
    if (s->n_matches) return gnn_fail(err, GNN_EINPUT, "%s: holds several arrays named '%s'", path, key);
    if (!s->n_keys) return gnn_fail(err, GNN_EINPUT, "%s: holds no arrays", path);
    if (!*s->keys) return gnn_fail(err, GNN_EUSAGE, "%s is one array, with no keys; leave out ':%s'", path, key);
    if (*key) return gnn_fail(err, GNN_EINPUT, "%s: holds no array named '%s'; it has %s", path, key, s->keys);
    return gnn_fail(err, GNN_EUSAGE, "%s holds arrays by name; choose one, as in %s:NAME; it has %s", path, path,
                    s->keys);
}
