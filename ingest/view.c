/* The arithmetic of views: types, strides, and indices as NumPy spells them. */
#include "ingest/view.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gnn_status gnn_item_parse(const char *name, const char *text, size_t length, gnn_item *item, gnn_error *err)
{
    static const char *const known[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "f16"};
    for (size_t i = 0; i < GNN_COUNT_OF(known); i++) {
        if (length != 1 + strlen(known[i]) || !strchr("<>|=", *text) || memcmp(text + 1, known[i], length - 1) != 0)
            continue;
        *item = (gnn_item){text[1], (int)strtol(known[i] + 1, NULL, 10), *text == '>'};
        if (item->bytes <= (int)sizeof(long double)) return GNN_OK;
    }
    return gnn_fail(err, GNN_EINPUT, "%s: the type '%s' is not an integer, float or bool", name,
                    gnn_excerpt(text, length).text);
}

int64_t gnn_view_pack(gnn_view *v, bool fortran_order)
{
    int64_t bytes = v->item.bytes;
    for (int k = 0; k < v->n_dims; k++) {
        int dim = fortran_order ? k : v->n_dims - 1 - k;
        v->strides[dim] = bytes;
        if (__builtin_mul_overflow(bytes, v->shape[dim], &bytes)) return -1;
    }
    return bytes;
}

gnn_shape_text gnn_view_shape(const gnn_view *v)
{
    gnn_shape_text shape = {"("};
    size_t n = 1;
    for (int k = 0; k < v->n_dims; k++)
        n += (size_t)snprintf(shape.text + n, sizeof shape.text - n, "%s%" PRId64, k ? ", " : "", v->shape[k]);
    snprintf(shape.text + n, sizeof shape.text - n, "%s)", v->n_dims == 1 ? "," : "");
    return shape;
}

/* Leaves *bound alone if there is no number. A negative one counts from the end. */
static bool parse_bound(const char **p, int64_t size, int64_t *bound)
{
    char *end;
    int64_t value = strtoll(*p, &end, 10);
    bool found = end > *p;
    if (found) *bound = value < 0 ? value + size : value;
    *p = end + strspn(end, " ");
    return found;
}

/* Carries a dimension of `whole` over to `part`, unless *p picks a single place in it. Returns NULL, or the problem. */
static const char *index_dim(const gnn_view *whole, int dim, const char **p, gnn_view *part)
{
    const int64_t size = whole->shape[dim];
    int64_t first = 0, end = size;
    bool is_range = true;
    if (**p == '[' || **p == ',') {
        ++*p;
        bool has_first = parse_bound(p, size, &first);
        is_range = **p == ':';
        if (is_range) ++*p, parse_bound(p, size, &end);
        if ((!is_range && !has_first) || (**p != ',' && **p != ']')) return "is not like [3], [:,3] or [1:10] for";
    }
    /* NumPy would cut a range to size, but here that more likely means the wrong file. */
    if (first < 0 || end > size || (is_range ? first > end : first >= size)) return "is out of range for";
    if (first < end) part->offset += first * whole->strides[dim];
    if (is_range) {
        part->shape[part->n_dims] = end - first;
        part->strides[part->n_dims++] = end - first > 1 ? whole->strides[dim] : 0;
    }
    return NULL;
}

gnn_status gnn_view_index(gnn_view *v, const gnn_array_input *in, gnn_error *err)
{
    gnn_view part = {v->extent, v->item, .shape = {1, 1}, .offset = v->offset};
    for (int dim = 0; dim < v->n_dims; dim++)
        if (!v->shape[dim]) memset(v->strides, 0, sizeof v->strides); /* No extent bounds those of an empty array. */
    const char *p = in->index, *problem = NULL;
    for (int dim = 0; dim < v->n_dims && !problem; dim++) problem = index_dim(v, dim, &p, &part);
    if (!problem && *p && *p != ']') problem = "has too many parts for";
    if (problem)
        return gnn_fail(err, GNN_EUSAGE, "%s: the index %s the shape %s", in->name, problem, gnn_view_shape(v).text);
    if (part.n_dims > 2)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: expected a shape of one or two sizes, not %s; an index such as [0] picks a part", in->name,
                        gnn_view_shape(&part).text);
    *v = part;
    v->n_dims = 2;
    return GNN_OK;
}
