/* NumPy's arrays: the header of a .npy file, on its own or as a member of a .npz. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ingest/array_formats.h"
#include "ingest/input.h"
#include "ingest/zip.h"

enum { MAX_HEADER_BYTES = 16384 };

/* Leaves the header's text, a Python dict, in `header`, and its end in v->offset. */
static gnn_status read_header(const gnn_array_input *in, gnn_array_file *file, gnn_view *v,
                              char header[MAX_HEADER_BYTES + 1], gnn_error *err)
{
    const char *name = in->name;
    unsigned char start[12] = {0};
    gnn_runs magic = {.bytes = gnn_min(sizeof start, v->extent.bytes), .count = 1};
    gnn_status rc = gnn_array_file_read(file, magic, NULL, start, err);
    if (rc) return rc;
    if (memcmp(start, GNN_NPY_MAGIC, strlen(GNN_NPY_MAGIC)) != 0) {
        if (*in->key) return gnn_fail(err, GNN_EINPUT, "%s: not a .npy file; numpy.save writes one", name);
        return gnn_fail(
            err, GNN_EINPUT,
            "%s: not a .npy file; if it is values with no header, give their type and width, as in %s:float32x128",
            name, in->path);
    }
    const int header_offset = start[6] == 1 ? 10 : 12;
    const size_t length = gnn_little_endian(start + 8, header_offset - 8);
    v->offset = header_offset + (int64_t)length;
    if (magic.bytes > 6 && (start[6] < 1 || start[6] > 3))
        return gnn_fail(err, GNN_EINPUT, "%s: unknown .npy version %d", name, start[6]);
    if (length > MAX_HEADER_BYTES)
        return gnn_fail(err, GNN_EINPUT, "%s: a header of %zu bytes is past the limit of %d", name, length,
                        MAX_HEADER_BYTES);
    if (v->offset > v->extent.bytes) return gnn_fail(err, GNN_EINPUT, "%s: the file ends early, in its header", name);
    header[length] = '\0';
    return gnn_array_file_read(file, (gnn_runs){header_offset, (int64_t)length, .count = 1}, NULL, header, err);
}

/* The text of a key's value and all that follows; "" when the key is absent. */
static const char *find_value(const char *header, const char *key)
{
    const char *p = strstr(header, key);
    return p ? p + strlen(key) + strspn(p + strlen(key), "'\": ") : "";
}

static gnn_status parse_shape(const char *name, const char *shape, gnn_view *v, gnn_error *err)
{
    const char *p = shape + (*shape == '(');
    while (v->n_dims < GNN_MAX_DIMS && *p >= '0' && *p <= '9') {
        char *end;
        v->shape[v->n_dims++] = strtoll(p, &end, 10);
        p = end + strspn(end, "L, ");
    }
    if (*shape == '(' && *p == ')') return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: expected a shape of up to %d sizes, not %s", name, GNN_MAX_DIMS,
                    gnn_excerpt(shape, strcspn(shape, ")") + (strchr(shape, ')') != NULL)).text);
}

static gnn_status parse_header(const char *name, const char *header, gnn_view *v, gnn_error *err)
{
    const char *order = find_value(header, "fortran_order"), *type = find_value(header, "descr");
    const bool fortran_order = !strncmp(order, "True", 4);
    if (!fortran_order && strncmp(order, "False", 5) != 0)
        return gnn_fail(err, GNN_EINPUT, "%s: the header is malformed: no fortran_order", name);
    gnn_status rc = gnn_item_parse(name, type, strcspn(type, "'\""), &v->item, err);
    if (!rc) rc = parse_shape(name, find_value(header, "shape"), v, err);
    const int64_t found = v->extent.bytes - v->offset;
    if (rc || gnn_view_pack(v, fortran_order) == found) return rc;
    return gnn_fail(err, GNN_EINPUT, "%s: the header declares %s values of %d bytes, but %" PRId64 " bytes follow it",
                    name, gnn_view_shape(v).text, v->item.bytes, found);
}

static gnn_status open_extent(const gnn_array_input *in, gnn_extent extent, gnn_stream **out, gnn_error *err)
{
    gnn_view v = {.extent = extent};
    char header[MAX_HEADER_BYTES + 1];
    gnn_array_file *file;
    gnn_status rc = gnn_array_file_open(in, extent, &file, err);
    if (!rc) rc = read_header(in, file, &v, header, err);
    gnn_array_file_close(file);
    if (!rc) rc = parse_header(in->name, header, &v, err);
    return rc ? rc : gnn_view_open(in, v, out, err);
}

gnn_status gnn_npy_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err)
{
    return open_extent(in, gnn_plain_extent(0, in->bytes), out, err);
}

static const char *key_of(char *member)
{
    if (gnn_name_ends(member, ".npy")) member[strlen(member) - strlen(".npy")] = '\0';
    return member;
}

typedef struct search {
    gnn_key_search keys;
    gnn_extent found;
} search;

static void match_member(void *context, char *name, gnn_extent extent)
{
    search *s = context;
    if (gnn_key_search_offer(&s->keys, key_of(name))) s->found = extent;
}

gnn_status gnn_npz_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err)
{
    search s = {.keys.in = in};
    gnn_status rc = gnn_zip_list(in, match_member, &s, err);
    if (!rc) rc = gnn_key_search_end(&s.keys, err);
    return rc ? rc : open_extent(in, s.found, out, err);
}

typedef struct listing {
    gnn_key_fn *visit;
    void *context;
} listing;

static void list_member(void *context, char *name, gnn_extent extent)
{
    (void)extent;
    const listing *l = context;
    l->visit(l->context, key_of(name));
}

gnn_status gnn_npz_list(const gnn_array_input *in, gnn_key_fn *visit, void *context, gnn_error *err)
{
    return gnn_zip_list(in, list_member, &(listing){visit, context}, err);
}
