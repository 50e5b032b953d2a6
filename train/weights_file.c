#include "train/weights_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/io.h"

#define OPENING "{\"__metadata__\":{\"checksum\":\""
#define MAX_FILE_BYTES (16 * GNN_GIB)
#define MAX_HEADER_BYTES 100000000 /* the format's own limit */
enum {
    LENGTH_BYTES = 8,
    DIGITS = 16,
    CHECKSUM_AT = LENGTH_BYTES + sizeof OPENING - 1,
    CHECKED_AT = CHECKSUM_AT + DIGITS
};

static size_t count_of(const gnn_param *p)
{
    return (size_t)p->n_rows * (size_t)p->width;
}

static json_t *shape_of(const gnn_param *p)
{
    const int32_t *sizes = p->shape.sizes;
    return json_pack(sizes[2] ? "[iii]" : sizes[1] ? "[ii]" : "[i]", sizes[0], sizes[1], sizes[2]);
}

static void compute_checksum(const gnn_buffer *file, char digits[DIGITS + 1])
{
    const char *bytes = file->data;
    snprintf(digits, DIGITS + 1, "%016" PRIx64, XXH3_64bits(bytes + CHECKED_AT, file->capacity - CHECKED_AT));
}

/* Returns NULL when out of memory. */
static json_t *describe(const gnn_weight_group *groups, int n_groups, const json_t *about, size_t *data_bytes)
{
    char *text = json_dumps(about, JSON_COMPACT);
    json_t *header =
        json_pack("{s{ss ss ss}}", "__metadata__", "checksum", "0000000000000000", "format", "pt", "gnnstream", text);
    gnn_free(text);
    *data_bytes = 0;
    for (const gnn_weight_group *g = groups; g < groups + n_groups; g++)
        for (const gnn_param *p = g->params->list; p < g->params->list + g->params->n && header; p++) {
            char name[2 * sizeof p->name];
            snprintf(name, sizeof name, "%s%.192s", g->set.prefix, p->name);
            json_int_t first = (json_int_t)*data_bytes, end = (json_int_t)(*data_bytes += count_of(p) * sizeof(float));
            json_t *entry =
                json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape_of(p), "data_offsets", first, end);
            if (json_object_set_new(header, name, entry)) json_decref(header), header = NULL;
        }
    return header;
}

gnn_status gnn_weights_encode(const gnn_weight_group *groups, int n_groups, const json_t *about, gnn_buffer *file,
                              gnn_error *err)
{
    size_t data_bytes;
    json_t *header = describe(groups, n_groups, about, &data_bytes);
    if (!header) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    uint64_t header_bytes = gnn_round_up(json_dumpb(header, NULL, 0, JSON_COMPACT), 8);
    gnn_status rc = gnn_buffer_alloc(file, LENGTH_BYTES + header_bytes + data_bytes, 1, err);
    if (!rc) {
        char *at = mempcpy(file->data, &header_bytes, LENGTH_BYTES), digits[DIGITS + 1];
        json_dumpb(header, memset(at, ' ', header_bytes), header_bytes, JSON_COMPACT);
        at += header_bytes;
        for (const gnn_weight_group *g = groups; g < groups + n_groups; g++)
            for (const gnn_param *p = g->params->list; p < g->params->list + g->params->n; p++)
                at = mempcpy(at, g->set.values + p->offset, count_of(p) * sizeof(float));
        compute_checksum(file, digits);
        memcpy((char *)file->data + CHECKSUM_AT, digits, DIGITS);
    }
    json_decref(header);
    return rc;
}

static gnn_status refuse(const gnn_weights_file *f, const char *why, gnn_error *err)
{
    return gnn_fail(err, GNN_ECORRUPT, "%s: the file is damaged, or is not in the safetensors format: %s", f->path,
                    why);
}

/* Checks the header's length first, so that a large file of another kind is refused unread. */
static gnn_status read_whole(gnn_weights_file *f, int fd, gnn_error *err)
{
    struct stat info;
    uint64_t header_bytes = 0;
    if (fstat(fd, &info)) return gnn_fail_errno(err, "%s: cannot read", f->path);
    size_t bytes = (size_t)info.st_size;
    if (bytes < LENGTH_BYTES) return refuse(f, "it is too short", err);
    gnn_status rc = gnn_read_at(fd, f->path, &header_bytes, LENGTH_BYTES, 0, NULL, err);
    if (rc) return rc;
    if (header_bytes > bytes - LENGTH_BYTES || header_bytes > MAX_HEADER_BYTES || bytes > MAX_FILE_BYTES)
        return refuse(f, "its header has an impossible length", err);
    f->data_at = LENGTH_BYTES + header_bytes;
    rc = gnn_buffer_alloc(&f->bytes, bytes, 1, err);
    return rc ? rc : gnn_read_at(fd, f->path, f->bytes.data, bytes, 0, NULL, err);
}

static gnn_status parse(gnn_weights_file *f, bool ours, gnn_error *err)
{
    const char *bytes = f->bytes.data;
    bool sealed = f->data_at > CHECKED_AT && !memcmp(bytes + LENGTH_BYTES, OPENING, sizeof OPENING - 1);
    char digits[DIGITS + 1];
    if (sealed) compute_checksum(&f->bytes, digits);
    f->header = json_loadb(bytes + LENGTH_BYTES, f->data_at - LENGTH_BYTES, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(f->header)) return refuse(f, "its header is not a JSON object", err);
    const char *about = json_string_value(json_object_get(json_object_get(f->header, "__metadata__"), "gnnstream"));
    if (about) f->about = json_loads(about, 0, NULL);
    if (sealed && (ours || f->about) && memcmp(bytes + CHECKSUM_AT, digits, DIGITS) != 0)
        return refuse(f, "its checksum is wrong", err);
    return !ours || (sealed && f->about) ? GNN_OK : refuse(f, "it lacks what gnn-train records", err);
}

gnn_status gnn_weights_open(gnn_weights_file *f, const char *path, bool ours, gnn_error *err)
{
    *f = (gnn_weights_file){.path = gnn_format("%s", path)};
    if (!f->path) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return gnn_fail_errno(err, "%s: cannot open", path);
    gnn_status rc = read_whole(f, fd, err);
    close(fd);
    return rc ? rc : parse(f, ours, err);
}

void gnn_weights_close(gnn_weights_file *f)
{
    json_decref(f->about);
    json_decref(f->header);
    gnn_buffer_free(&f->bytes);
    gnn_free(f->path);
    *f = (gnn_weights_file){0};
}

static gnn_status check_shape(const gnn_weights_file *f, const char *name, const json_t *found, const gnn_param *p,
                              gnn_error *err)
{
    json_t *wanted = shape_of(p);
    char texts[2][64] = {0};
    json_dumpb(found, texts[0], sizeof texts[0] - 1, 0);
    json_dumpb(wanted, texts[1], sizeof texts[1] - 1, 0);
    bool same = json_equal(found, wanted);
    json_decref(wanted);
    return same ? GNN_OK
                : gnn_fail(err, GNN_EINPUT, "%s: %s has shape %s, but this model and store need %s", f->path, name,
                           texts[0], texts[1]);
}

static gnn_status read_tensor(const gnn_weights_file *f, const char *name, const gnn_param *p, float *out,
                              gnn_error *err)
{
    json_t *entry = json_object_get(f->header, name), *shape;
    const char *type;
    json_int_t first, end;
    if (!entry) return gnn_fail(err, GNN_EINPUT, "%s: there is no tensor %s, which this model needs", f->path, name);
    if (json_unpack(entry, "{ss so s[II]}", "dtype", &type, "shape", &shape, "data_offsets", &first, &end))
        return refuse(f, "a tensor lacks its type, shape or place", err);
    gnn_status rc = check_shape(f, name, shape, p, err);
    if (rc) return rc;
    gnn_dtype dtype = !strcmp(type, "F16") ? GNN_F16 : !strcmp(type, "BF16") ? GNN_BF16 : GNN_F32;
    if (dtype == GNN_F32 && strcmp(type, "F32") != 0)
        return gnn_fail(err, GNN_EINPUT, "%s: %s is of type %s; save it as F32, F16 or BF16", f->path, name, type);
    size_t size = gnn_dtype_bytes(dtype);
    if (first < 0 || end < first || (size_t)(end - first) != count_of(p) * size ||
        (size_t)end > f->bytes.capacity - f->data_at)
        return refuse(f, "a tensor lies outside it", err);
    const char *at = (const char *)f->bytes.data + f->data_at + first;
    for (size_t i = 0; i < count_of(p); i++, at += size) {
        uint16_t half;
        memcpy(dtype == GNN_F32 ? (void *)&out[i] : &half, at, size);
        if (dtype != GNN_F32) out[i] = dtype == GNN_F16 ? gnn_f16_to_float(half) : gnn_bf16_to_float(half);
        if (!isfinite(out[i])) return gnn_fail(err, GNN_EINPUT, "%s: %s holds NaN or infinity", f->path, name);
    }
    return GNN_OK;
}

gnn_status gnn_weights_read(const gnn_weights_file *f, const gnn_params *params, gnn_weight_set set, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (const gnn_param *p = params->list; p < params->list + params->n && !rc; p++) {
        char name[2 * sizeof p->name];
        snprintf(name, sizeof name, "%s%.192s", set.prefix, p->name);
        rc = read_tensor(f, name, p, set.values + p->offset, err);
    }
    return rc;
}

gnn_status gnn_weights_check_used(const gnn_weights_file *f, const gnn_params *params, gnn_error *err)
{
    const char *name;
    const json_t *entry;
    json_object_foreach (f->header, name, entry) {
        bool used = *name == '_'; /* The metadata, and a checkpoint's other arrays. */
        for (int k = 0; k < params->n; k++) used |= !strcmp(name, params->list[k].name);
        if (!used)
            return gnn_fail(err, GNN_EINPUT, "%s: this model has no place for %s; do the options match?", f->path,
                            name);
    }
    return GNN_OK;
}
