/* Since PyTorch 1.6 the file is a zip of FOLDER/data.pkl and FOLDER/data/KEY. Before, it was five pickles in a row (a
 * magic number, a version, facts of the system, the object, the storages' keys) and then each storage after its length.
 * In the pickle, a storage is ('storage', type, key, device, number of items). */
#include "ingest/torch_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/io.h"
#include "ingest/zip.h"

#define OLD_MAGIC "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

typedef struct storage {
    char key[32];
    gnn_item item;
    int64_t n_items;
    bool found;
    gnn_extent extent;
} storage;

static gnn_status fail_corrupt(const gnn_torch_file *t, const char *cause, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: the file is cut short or corrupt: %s", t->in->path, cause);
}

static gnn_status parse_storage(const gnn_torch_file *t, gnn_value id, storage *s, gnn_error *err)
{
    const gnn_object *o = id.kind == GNN_VALUE_PERSISTENT ? id.object : NULL;
    const gnn_value type = gnn_object_item(o, 1), key = gnn_object_item(o, 2), n_items = gnn_object_item(o, 4);
    const bool is_part = gnn_object_item(o, 5).kind > GNN_VALUE_NONE; /* of another storage, before PyTorch 0.4 */
    if (type.kind != GNN_VALUE_GLOBAL || type.global->use != GNN_GLOBAL_ITEM || !gnn_value_is_text(key) ||
        n_items.kind != GNN_VALUE_INTEGER || is_part)
        return fail_corrupt(t, "a storage is malformed", err);
    *s = (storage){.item = {.kind = type.global->item_kind, .bytes = type.global->item_bytes},
                   .n_items = n_items.integer};
    return gnn_pickle_text(t->pickle, key, s->key, sizeof s->key, err);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b); /* A storage starts with its key. */
}

static storage *find_storage(const gnn_torch_file *t, const char *key)
{
    return bsearch(key, t->storages.data, (size_t)t->n_storages, sizeof(storage), compare_keys);
}

/* Leaves the storages that it mentions sorted by key, once each. */
static gnn_status open_pickle(gnn_torch_file *t, int64_t start, int64_t end, gnn_error *err)
{
    gnn_status rc = gnn_pickle_open(t->in, start, end, &t->pickle, err);
    if (rc) return rc;
    const gnn_object *ids = gnn_pickle_persistent(t->pickle);
    rc = gnn_buffer_alloc(&t->storages, (size_t)ids->n_items, sizeof(storage), err);
    storage *all = t->storages.data;
    for (const gnn_entry *e = ids->first; e && !rc; e = e->next)
        rc = parse_storage(t, e->value, &all[e->key.integer], err);
    if (!rc) qsort(all, (size_t)ids->n_items, sizeof *all, compare_keys);
    for (int64_t i = 0; !rc && i < ids->n_items; i++)
        if (!i || compare_keys(&all[i], &all[t->n_storages - 1])) all[t->n_storages++] = all[i];
    return rc;
}

typedef struct members {
    gnn_torch_file *t;
    gnn_extent pickle, byte_order;
    int n_pickles;
} members;

static void place_member(void *context, char *name, gnn_extent extent)
{
    members *m = context;
    const char *path = strchrnul(name, '/');
    extent.has_crc = extent.crc != 0; /* torch.serialization.set_crc32_options(False) writes 0. */
    storage *s = m->t->pickle && !strncmp(path, "/data/", 6) ? find_storage(m->t, path + 6) : NULL;
    if (s) s->extent = extent, s->found = true;
    if (!strcmp(path, "/data.pkl")) m->pickle = extent, m->n_pickles++;
    if (!strcmp(path, "/byteorder")) m->byte_order = extent;
}

/* Checks a whole member, and leaves its start in `out`. */
static gnn_status check_member(const gnn_torch_file *t, gnn_extent extent, char *out, int64_t bytes, gnn_error *err)
{
    gnn_array_file *file;
    gnn_status rc = gnn_array_file_open(t->in, extent, &file, err);
    if (!rc && out)
        rc = gnn_array_file_read(file, (gnn_runs){.bytes = gnn_min(bytes, extent.bytes), .count = 1}, NULL, out, err);
    if (!rc) rc = gnn_array_file_check(file, err);
    gnn_array_file_close(file);
    return rc;
}

static gnn_status open_zip(gnn_torch_file *t, gnn_error *err)
{
    members m = {.t = t};
    gnn_status rc = gnn_zip_list(t->in, place_member, &m, err);
    if (rc) return rc;
    if (m.n_pickles != 1 || m.pickle.packing)
        return gnn_fail(err, GNN_EINPUT, "%s: not a file that torch.save wrote: %s", t->in->path,
                        m.n_pickles == 1 ? "it has been compressed again" : "expected one data.pkl in the zip");
    char order[8] = "";
    rc = check_member(t, m.byte_order, order, sizeof order - 1, err);
    t->big_endian = !strcmp(order, "big");
    if (!rc && *order && !t->big_endian && strcmp(order, "little") != 0)
        rc = fail_corrupt(t, "the byte order is unknown", err);
    if (!rc) rc = check_member(t, m.pickle, NULL, 0, err);
    if (!rc) rc = open_pickle(t, m.pickle.offset, m.pickle.offset + m.pickle.bytes, err);
    return rc || !t->n_storages ? rc : gnn_zip_list(t->in, place_member, &m, err);
}

/* Places the storage with this key at *at, and moves that past it. */
static gnn_status place_storage(gnn_torch_file *t, const char *key, int64_t *at, gnn_error *err)
{
    storage *s = find_storage(t, key);
    unsigned char length[8];
    const int64_t offset = *at + (int64_t)sizeof length, room = t->in->bytes - offset;
    if (!s || s->found) return fail_corrupt(t, "the list of storages is wrong", err);
    if (room < 0 || s->n_items < 0 || s->n_items > room / s->item.bytes)
        return fail_corrupt(t, "a storage ends early", err);
    gnn_status rc = gnn_read_at(t->in->fd, t->in->path, length, sizeof length, *at, NULL, err);
    s->extent = gnn_plain_extent(offset, s->n_items * s->item.bytes);
    s->found = true;
    *at = offset + s->extent.bytes;
    if (rc || gnn_little_endian(length, sizeof length) == (uint64_t)s->n_items) return rc;
    return fail_corrupt(t, "a storage has the wrong length", err);
}

static gnn_status place_storages(gnn_torch_file *t, gnn_pickle *keys, gnn_error *err)
{
    gnn_value list = gnn_pickle_root(keys), key;
    if (list.kind != GNN_VALUE_LIST) return fail_corrupt(t, "the list of storages is missing", err);
    int64_t at = gnn_pickle_end(keys);
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !rc && i < list.object->n_items; i++) {
        storage named = {.key = ""};
        rc = gnn_pickle_next_scalar(keys, &list.at, &key, err);
        if (!rc && gnn_value_is_text(key)) rc = gnn_pickle_text(keys, key, named.key, sizeof named.key, err);
        if (!rc) rc = place_storage(t, named.key, &at, err);
    }
    return rc || at == t->in->bytes ? rc : fail_corrupt(t, "more follows the last storage", err);
}

static gnn_status open_old(gnn_torch_file *t, gnn_error *err)
{
    gnn_pickle *other = NULL;
    gnn_status rc = GNN_OK;
    int64_t at = 0;
    for (int i = 0; !rc && i < 3; i++) {
        rc = gnn_pickle_open(t->in, at, gnn_min(t->in->bytes, at + 1024), &other, err); /* These are short. */
        if (!rc) at = gnn_pickle_end(other);
        gnn_pickle_close(other);
    }
    if (!rc) rc = open_pickle(t, at, t->in->bytes, err);
    if (rc) return rc;
    rc = gnn_pickle_open(t->in, gnn_pickle_end(t->pickle), t->in->bytes, &other, err);
    if (!rc) rc = place_storages(t, other, err);
    gnn_pickle_close(other);
    return rc;
}

gnn_status gnn_torch_file_open(const gnn_array_input *in, gnn_torch_file *t, gnn_error *err)
{
    *t = (gnn_torch_file){.in = in};
    char start[24] = ""; /* From protocol 4 on, a frame's length comes before the magic. */
    gnn_status rc = gnn_read_at(in->fd, in->path, start, sizeof start, 0, &(size_t){0}, err);
    if (rc) return rc;
    if (!memcmp(start, GNN_ZIP_MAGIC, strlen(GNN_ZIP_MAGIC))) return open_zip(t, err);
    if (memmem(start, sizeof start, OLD_MAGIC, strlen(OLD_MAGIC))) return open_old(t, err);
    return gnn_fail(err, GNN_EINPUT, "%s: not a file that torch.save wrote", in->path);
}

void gnn_torch_file_close(gnn_torch_file *t)
{
    gnn_pickle_close(t->pickle);
    gnn_buffer_free(&t->storages);
}

gnn_status gnn_torch_file_storage(const gnn_torch_file *t, gnn_value id, gnn_view *v, gnn_error *err)
{
    storage wanted;
    gnn_status rc = parse_storage(t, id, &wanted, err);
    if (rc) return rc;
    const storage *s = find_storage(t, wanted.key);
    if (!s || !s->found) return fail_corrupt(t, "a storage is missing", err);
    v->extent = s->extent;
    v->item = wanted.item;
    v->item.big_endian = t->big_endian;
    if (s->extent.bytes % v->item.bytes == 0 && s->extent.bytes / v->item.bytes == wanted.n_items) return GNN_OK;
    return fail_corrupt(t, "a storage has the wrong length", err);
}
