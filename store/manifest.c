/* Turns a catalog into the manifest's bytes, and back. */
#include "store/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "store/frames.h"

#define MAGIC "gnnstore"
#define RAW_CODEC "raw"
#define ZSTD_CODEC "zstd"
enum { HEX_DIGITS = 16 }; /* of a checksum */

typedef struct header {
    char magic[8];
    uint32_t version, json_bytes;
    uint64_t checksum; /* of the JSON, seeded with the version */
} header;

static json_t *type_to_json(const gnn_node_type *t)
{
    return json_pack("{ss sI si ss* so*}", "name", t->name, "nodes", (json_int_t)t->n_nodes, "classes", t->n_classes,
                     "label_kind", t->label_kind ? gnn_label_kind_name(t->label_kind) : NULL, "features_from",
                     t->is_filled ? json_integer(t->features_from) : NULL);
}

static json_t *relation_to_json(const gnn_relation *r)
{
    return json_pack("{ss si si sI sb si so* so*}", "name", r->name, "src_type", r->src_type, "dst_type", r->dst_type,
                     "edges", (json_int_t)r->n_edges, "undirected", r->undirected, "time_digits", r->time_digits,
                     "reverse_of", r->is_reverse ? json_integer(r->reverse_of) : NULL, "mirror_group",
                     r->mirror_group ? json_integer(r->mirror_group) : NULL);
}

/* The members that a compressed array's storage has in addition. */
static json_t *frames_to_json(const gnn_array *a)
{
    char *flags = gnn_calloc((size_t)a->n_chunks + 1, 1);
    if (!flags) return NULL;
    for (int64_t i = 0; i < a->n_chunks; i++) flags[i] = a->chunks[i].compressed ? '1' : '0';
    json_t *json = json_pack("{ss si ss}", "codec", ZSTD_CODEC, "frame_shift", a->frame_shift, "compressed", flags);
    gnn_free(flags);
    return json;
}

/* For people, and not in the manifest: the size depends on Zstandard's version. */
static json_t *compression_to_json(const gnn_array *a)
{
    size_t bytes = 0;
    for (int64_t i = 0; i < a->n_chunks; i++)
        bytes += gnn_chunk_stored_bytes(a, i) +
                 (a->chunks[i].compressed ? gnn_index_bytes(gnn_frames_in(a, gnn_chunk_rows(a, i))) : 0);
    return json_pack("{ss sI sI}", "codec", ZSTD_CODEC, "stored_bytes", (json_int_t)bytes, "raw_bytes",
                     (json_int_t)a->spec.n_rows * (json_int_t)a->row_bytes);
}

static json_t *storage_to_json(const gnn_array *a)
{
    char *hex = gnn_calloc((size_t)a->n_chunks + 1, HEX_DIGITS);
    if (!hex) return NULL;
    for (int64_t i = 0; i < a->n_chunks; i++)
        snprintf(hex + i * HEX_DIGITS, HEX_DIGITS + 1, "%016" PRIx64, a->chunks[i].checksum);
    json_t *storage = json_pack("{ss si ss}", "codec", RAW_CODEC, "shift", a->shift, "checksums", hex);
    gnn_free(hex);
    if (!a->compressed || !json_object_update_new(storage, frames_to_json(a))) return storage;
    json_decref(storage);
    return NULL;
}

static json_t *array_to_json(const gnn_array *a, bool with_storage)
{
    const gnn_array_spec *s = &a->spec;
    json_t *json = json_pack("{ss si ss ss sI si sb}", "of", s->kind == GNN_OF_TYPE ? "type" : "relation", "owner",
                             s->owner, "name", s->name, "dtype", gnn_dtype_name(s->dtype), "rows",
                             (json_int_t)s->n_rows, "width", s->width, "synthetic", s->synthetic);
    int failed = 0;
    if (with_storage) failed = json_object_set_new(json, "storage", storage_to_json(a));
    else if (a->compressed) failed = json_object_set_new(json, "compression", compression_to_json(a));
    if (!failed) return json;
    json_decref(json);
    return NULL;
}

json_t *gnn_catalog_to_json(const gnn_catalog *c, bool with_storage)
{
    json_t *types = json_array(), *relations = json_array(), *arrays = json_array();
    int failed = 0;
    for (int i = 0; i < c->n_types; i++) failed |= json_array_append_new(types, type_to_json(&c->types[i]));
    for (int i = 0; i < c->n_relations; i++)
        failed |= json_array_append_new(relations, relation_to_json(&c->relations[i]));
    for (int i = 0; i < c->n_arrays; i++)
        failed |= json_array_append_new(arrays, array_to_json(&c->arrays[i], with_storage));
    json_t *json = json_pack("{so so so}", "types", types, "relations", relations, "arrays", arrays);
    if (!failed) return json;
    json_decref(json);
    return NULL;
}

gnn_status gnn_manifest_encode(const gnn_catalog *c, const char *path, char **out, size_t *bytes, gnn_error *err)
{
    const size_t flags = JSON_COMPACT | JSON_SORT_KEYS;
    json_t *json = gnn_catalog_to_json(c, true);
    if (!json) return gnn_fail(err, GNN_EINPUT, "%s: a name in the schema is not UTF-8, or memory ran out", path);
    size_t json_bytes = json_dumpb(json, NULL, 0, flags);
    *bytes = sizeof(header) + json_bytes;
    *out = gnn_calloc(*bytes, 1);
    bool dumped = *out && json_bytes && json_dumpb(json, *out + sizeof(header), json_bytes, flags) == json_bytes;
    json_decref(json);
    if (!dumped) return gnn_no_memory(err, path);
    header h = {{0},
                GNN_FORMAT_VERSION,
                (uint32_t)json_bytes,
                XXH3_64bits_withSeed(*out + sizeof h, json_bytes, GNN_FORMAT_VERSION)};
    memcpy(h.magic, MAGIC, sizeof h.magic);
    memcpy(*out, &h, sizeof h);
    return GNN_OK;
}

static bool copy_name(char *name, const char *text)
{
    return snprintf(name, GNN_NAME_BYTES, "%s", text) < GNN_NAME_BYTES;
}

static bool read_type(json_t *json, gnn_node_type *t)
{
    const char *name, *kind = gnn_label_kind_name(GNN_LABELS_CLASSES);
    json_int_t n_nodes;
    if (json_unpack(json, "{ss sI si s?s s?i}", "name", &name, "nodes", &n_nodes, "classes", &t->n_classes,
                    "label_kind", &kind, "features_from", &t->features_from))
        return false;
    while (t->label_kind <= GNN_LABELS_REGRESSION && strcmp(kind, gnn_label_kind_name(t->label_kind)) != 0)
        t->label_kind++;
    t->n_nodes = n_nodes;
    t->is_filled = json_object_get(json, "features_from") != NULL;
    return copy_name(t->name, name);
}

static bool read_relation(json_t *json, gnn_relation *r)
{
    const char *name;
    json_int_t n_edges;
    int undirected;
    if (json_unpack(json, "{ss si si sI sb si s?i s?i}", "name", &name, "src_type", &r->src_type, "dst_type",
                    &r->dst_type, "edges", &n_edges, "undirected", &undirected, "time_digits", &r->time_digits,
                    "reverse_of", &r->reverse_of, "mirror_group", &r->mirror_group))
        return false;
    r->n_edges = n_edges;
    r->undirected = undirected;
    r->is_reverse = json_object_get(json, "reverse_of") != NULL;
    return copy_name(r->name, name);
}

static gnn_status read_chunks(gnn_array *a, const char *hex, gnn_error *err)
{
    int64_t n_rows = a->spec.n_rows;
    bool fits = a->shift >= 0 && a->shift < 32 && a->row_bytes << a->shift <= GNN_CHUNK_BYTES && n_rows >= 0;
    if (fits && n_rows) a->n_chunks = ((n_rows - 1) >> a->shift) + 1;
    if (!fits || strlen(hex) / HEX_DIGITS != (size_t)a->n_chunks)
        return gnn_fail(err, GNN_ECORRUPT, "the chunks of %s do not match its shape", gnn_array_key(a).text);
    a->chunks = gnn_calloc((size_t)a->n_chunks, sizeof *a->chunks);
    if (!a->chunks) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    for (int64_t i = 0; i < a->n_chunks; i++) {
        char digits[HEX_DIGITS + 1] = {0};
        memcpy(digits, hex + i * HEX_DIGITS, HEX_DIGITS);
        a->chunks[i].checksum = strtoull(digits, NULL, 16);
    }
    return GNN_OK;
}

static gnn_status read_frames(json_t *storage, gnn_array *a, gnn_error *err)
{
    const char *flags;
    if (json_unpack(storage, "{si ss}", "frame_shift", &a->frame_shift, "compressed", &flags) || a->frame_shift < 0 ||
        a->frame_shift > a->shift || a->row_bytes << a->frame_shift > GNN_FRAME_BYTES ||
        strlen(flags) != (size_t)a->n_chunks)
        return gnn_fail(err, GNN_ECORRUPT, "the frames of %s do not match its shape", gnn_array_key(a).text);
    for (int64_t i = 0; i < a->n_chunks; i++) a->chunks[i].compressed = flags[i] == '1';
    return GNN_OK;
}

static gnn_status read_array(json_t *json, gnn_array *a, gnn_error *err)
{
    gnn_array_spec *s = &a->spec;
    const char *of, *name, *dtype, *codec, *hex;
    json_int_t n_rows;
    int synthetic;
    if (json_unpack(json, "{ss si ss ss sI si sb s{ss si ss}}", "of", &of, "owner", &s->owner, "name", &name, "dtype",
                    &dtype, "rows", &n_rows, "width", &s->width, "synthetic", &synthetic, "storage", "codec", &codec,
                    "shift", &a->shift, "checksums", &hex) ||
        !copy_name(s->name, name))
        return gnn_fail(err, GNN_ECORRUPT, "the manifest has a malformed array");
    s->kind = strcmp(of, "type") ? GNN_OF_RELATION : GNN_OF_TYPE;
    s->n_rows = n_rows;
    s->synthetic = synthetic;
    while (s->dtype < GNN_DTYPE_COUNT && strcmp(dtype, gnn_dtype_name(s->dtype)) != 0) s->dtype++;
    a->compressed = !strcmp(codec, ZSTD_CODEC);
    if (s->dtype == GNN_DTYPE_COUNT || (!a->compressed && strcmp(codec, RAW_CODEC) != 0))
        return gnn_fail(err, GNN_EINPUT, "%s is stored as %s %s, which needs a newer gnnstream", gnn_array_key(a).text,
                        codec, dtype);
    gnn_status rc = gnn_array_measure(a, err) ? GNN_ECORRUPT : read_chunks(a, hex, err);
    return rc || !a->compressed ? rc : read_frames(json_object_get(json, "storage"), a, err);
}

static gnn_status read_catalog(json_t *json, gnn_catalog *c, gnn_error *err)
{
    json_t *types = json_object_get(json, "types"), *relations = json_object_get(json, "relations");
    json_t *arrays = json_object_get(json, "arrays");
    c->types = gnn_calloc(json_array_size(types), sizeof *c->types);
    c->relations = gnn_calloc(json_array_size(relations), sizeof *c->relations);
    c->arrays = gnn_calloc(json_array_size(arrays), sizeof *c->arrays);
    if (!c->types || !c->relations || !c->arrays) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    c->n_types = (int)json_array_size(types);
    c->n_relations = (int)json_array_size(relations);
    c->n_arrays = (int)json_array_size(arrays);

    bool ok = true;
    for (int i = 0; i < c->n_types && ok; i++) ok = read_type(json_array_get(types, i), &c->types[i]);
    for (int i = 0; i < c->n_relations && ok; i++) ok = read_relation(json_array_get(relations, i), &c->relations[i]);
    gnn_status rc = ok ? GNN_OK : gnn_fail(err, GNN_ECORRUPT, "the manifest has a malformed type or relation");
    for (int i = 0; i < c->n_arrays && !rc; i++) rc = read_array(json_array_get(arrays, i), &c->arrays[i], err);
    return !rc && gnn_catalog_check(c, err) ? GNN_ECORRUPT : rc;
}

gnn_status gnn_manifest_decode(const char *record, size_t bytes, const char *path, gnn_catalog *c,
                               uint64_t *fingerprint, gnn_error *err)
{
    header h = {0};
    if (bytes >= sizeof h) memcpy(&h, record, sizeof h);
    if (memcmp(h.magic, MAGIC, sizeof h.magic) != 0 || h.json_bytes > bytes - sizeof h ||
        XXH3_64bits_withSeed(record + sizeof h, h.json_bytes, h.version) != h.checksum)
        return gnn_damaged(err, path, "the manifest does not match its checksum");
    if (h.version > GNN_FORMAT_VERSION)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: the store has format %u, which needs a newer gnnstream; this one reads %d", path,
                        h.version, GNN_FORMAT_VERSION);
    *fingerprint = h.checksum;

    json_error_t syntax;
    json_t *json = json_loadb(record + sizeof h, h.json_bytes, 0, &syntax);
    if (!json) return gnn_damaged(err, path, "the manifest does not parse: %s", syntax.text);
    gnn_error why;
    gnn_status rc = read_catalog(json, c, &why);
    json_decref(json);
    if (rc == GNN_ECORRUPT) return gnn_damaged(err, path, "%s", why.message);
    return rc ? gnn_fail(err, rc, "%s: %s", path, why.message) : GNN_OK;
}
