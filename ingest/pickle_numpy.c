/* NumPy's arrays in a pickle, whose data is an argument of the call that would rebuild them. */
#include <inttypes.h>
#include <string.h>

#include "ingest/pickle.h"

enum { WORD_BYTES = 32 };

typedef struct parts {
    gnn_value shape, dtype, data;
    gnn_value order; /* true or "F" for Fortran's */
} parts;

static gnn_status fail_malformed(const char *name, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: not a tensor, a NumPy array, a number or a string, or it is malformed", name);
}

bool gnn_value_sizes(gnn_value tuple, int *n_dims, int64_t sizes[GNN_MAX_DIMS])
{
    if (tuple.kind != GNN_VALUE_TUPLE) return false;
    *n_dims = 0;
    for (const gnn_entry *e = tuple.object->first; e; e = e->next) {
        if (*n_dims == GNN_MAX_DIMS || e->value.kind != GNN_VALUE_INTEGER || e->value.integer < 0) return false;
        sizes[(*n_dims)++] = e->value.integer;
    }
    return true;
}

static gnn_status read_word(const char *name, gnn_pickle *p, gnn_value v, char word[WORD_BYTES], gnn_error *err)
{
    return gnn_value_is_text(v) ? gnn_pickle_text(p, v, word, WORD_BYTES, err) : fail_malformed(name, err);
}

/* dtype('i8', ...) has the byte order in its state. */
static gnn_status find_item(const char *name, gnn_pickle *p, gnn_value dtype, gnn_item *item, gnn_error *err)
{
    if (!gnn_value_calls(dtype, GNN_GLOBAL_DTYPE)) return fail_malformed(name, err);
    char text[2 * WORD_BYTES];
    gnn_status rc = read_word(name, p, gnn_object_item(dtype.object->state, 1), text, err);
    if (!rc) rc = read_word(name, p, gnn_object_item(dtype.object, 0), text + strlen(text), err);
    return rc ? rc : gnn_item_parse(name, text, strlen(text), item, err);
}

static gnn_status find_order(const char *name, gnn_pickle *p, gnn_value order, bool *fortran, gnn_error *err)
{
    char word[WORD_BYTES] = "C";
    gnn_status rc = order.kind == GNN_VALUE_BOOL ? GNN_OK : read_word(name, p, order, word, err);
    *fortran = order.kind == GNN_VALUE_BOOL ? order.integer : *word == 'F';
    return rc || *fortran || *word == 'C' ? rc : fail_malformed(name, err);
}

/* Protocol 2 has no bytes, and spells them as bytes() or encode(text, 'latin1'). */
static gnn_status find_extent(const char *name, gnn_pickle *p, gnn_value data, gnn_extent *extent, gnn_error *err)
{
    if (gnn_value_calls(data, GNN_GLOBAL_NO_BYTES) && !data.object->n_items) return GNN_OK;
    if (gnn_value_calls(data, GNN_GLOBAL_ENCODE)) {
        char codec[WORD_BYTES];
        gnn_status rc = read_word(name, p, gnn_object_item(data.object, 1), codec, err);
        if (rc) return rc;
        data = strcmp(codec, "latin1") ? (gnn_value){0} : gnn_object_item(data.object, 0);
        extent->packing = GNN_PACKED_UTF8;
    }
    if (data.kind != (extent->packing ? GNN_VALUE_STRING : GNN_VALUE_BYTES)) return fail_malformed(name, err);
    extent->offset = data.text.offset;
    extent->packed_bytes = data.text.bytes;
    return GNN_OK;
}

static parts find_parts(gnn_value call)
{
    const gnn_object *arguments = call.object, *state = call.object->state;
    if (call.global->use == GNN_GLOBAL_ARRAY)
        return (parts){gnn_object_item(state, 1), gnn_object_item(state, 2), gnn_object_item(state, 4),
                       gnn_object_item(state, 3)};
    if (call.global->use == GNN_GLOBAL_BUFFER_ARRAY)
        return (parts){gnn_object_item(arguments, 2), gnn_object_item(arguments, 1), gnn_object_item(arguments, 0),
                       gnn_object_item(arguments, 3)};
    return (parts){.dtype = gnn_object_item(arguments, 0), gnn_object_item(arguments, 1), {.kind = GNN_VALUE_BOOL}};
}

gnn_status gnn_pickle_numpy_view(const char *name, gnn_pickle *p, gnn_value call, gnn_view *v, gnn_error *err)
{
    const bool is_array = gnn_value_calls(call, GNN_GLOBAL_ARRAY) || gnn_value_calls(call, GNN_GLOBAL_BUFFER_ARRAY);
    if (!is_array && !gnn_value_calls(call, GNN_GLOBAL_SCALAR)) return fail_malformed(name, err);
    const parts a = find_parts(call);
    bool fortran = false;
    gnn_status rc = is_array && !gnn_value_sizes(a.shape, &v->n_dims, v->shape) ? fail_malformed(name, err) : GNN_OK;
    if (!rc) rc = find_item(name, p, a.dtype, &v->item, err);
    if (!rc) rc = find_order(name, p, a.order, &fortran, err);
    if (!rc) rc = find_extent(name, p, a.data, &v->extent, err);
    if (rc) return rc;
    const int64_t bytes = v->extent.bytes = gnn_view_pack(v, fortran), found = v->extent.packed_bytes;
    if (bytes == found || (v->extent.packing && bytes >= 0 && bytes < found && found - bytes <= bytes)) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: the array declares %s values of %d bytes, but its data has %" PRId64 " bytes",
                    name, gnn_view_shape(v).text, v->item.bytes, found);
}
