/* The arrays in a .pt file, by key. A key is the path through dicts, lists and tuples, as in valid/edge or 0/x. */
#include <stdio.h>
#include <string.h>

#include "ingest/array_formats.h"
#include "ingest/torch_file.h"

enum { MAX_DEPTH = 32, MAX_STEPS = 1 << 17 };
#define MAX_REPEATED_BYTES ((int64_t)4 << 30)

typedef struct walk {
    gnn_torch_file file;
    gnn_key_fn *visit;
    void *context;
    char key[GNN_KEY_BYTES];
    gnn_value value; /* that the key leads to */
    int64_t n_steps; /* bounded, because containers that share their items could have any number of keys */
} walk;

static gnn_status append(walk *w, const char *text, gnn_error *err)
{
    const size_t used = strlen(w->key), room = sizeof w->key - used;
    if (snprintf(w->key + used, room, "%s", text) < (int)room) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: a key is past the limit of %d bytes", w->file.in->path, GNN_KEY_BYTES - 1);
}

static gnn_status append_scalar(walk *w, gnn_value key, gnn_error *err)
{
    char text[GNN_KEY_BYTES] = "?";
    if (key.kind == GNN_VALUE_INTEGER) return append(w, gnn_integer_text(key.integer).text, err);
    gnn_status rc = gnn_value_is_text(key) ? gnn_pickle_text(w->file.pickle, key, text, sizeof text, err) : GNN_OK;
    return rc ? rc : append(w, text, err);
}

/* A tuple, such as an edge type, is spelled as in OGB's folders: author___writes___paper. */
static gnn_status append_key(walk *w, gnn_value key, gnn_error *err)
{
    if (key.kind != GNN_VALUE_TUPLE) return append_scalar(w, key, err);
    gnn_status rc = GNN_OK;
    for (const gnn_entry *e = key.object->first; e && !rc; e = e->next) {
        rc = append_scalar(w, e->value, err);
        if (!rc && e->next) rc = append(w, "___", err);
    }
    return rc;
}

static gnn_status walk_value(walk *w, gnn_value v, int depth, gnn_error *err)
{
    if (depth > MAX_DEPTH || ++w->n_steps > MAX_STEPS)
        return gnn_fail(err, GNN_EINPUT, "%s: the contents are past the limit of %d levels or %d keys",
                        w->file.in->path, MAX_DEPTH, MAX_STEPS);
    if (v.kind != GNN_VALUE_DICT && v.kind != GNN_VALUE_TUPLE && (v.kind != GNN_VALUE_LIST || !v.object->first)) {
        w->value = v;
        w->visit(w->context, w->key);
        return GNN_OK;
    }
    gnn_status rc = depth ? append(w, "/", err) : GNN_OK;
    const size_t length = strlen(w->key);
    for (const gnn_entry *e = v.object->first; e && !rc; e = e->next) {
        w->key[length] = '\0';
        rc = append_key(w, e->key, err);
        if (!rc) rc = walk_value(w, e->value, depth + 1, err);
    }
    return rc;
}

static gnn_status walk_file(walk *w, const gnn_array_input *in, gnn_error *err)
{
    gnn_status rc = gnn_torch_file_open(in, &w->file, err);
    return rc ? rc : walk_value(w, gnn_pickle_root(w->file.pickle), 0, err);
}

gnn_status gnn_torch_list(const gnn_array_input *in, gnn_key_fn *visit, void *context, gnn_error *err)
{
    walk w = {.visit = visit, .context = context};
    gnn_status rc = walk_file(&w, in, err);
    gnn_torch_file_close(&w.file);
    return rc;
}

/* Turns the offset and the strides from items into bytes. Returns whether every value lies within the storage. */
static bool fit_storage(gnn_view *v)
{
    int64_t last = v->offset, span;
    for (int k = 0; k < v->n_dims; k++)
        if (!v->shape[k]) return v->offset = 0, true;
    for (int k = 0; k < v->n_dims; k++)
        if (__builtin_mul_overflow(v->shape[k] - 1, v->strides[k], &span) || __builtin_add_overflow(last, span, &last))
            return false;
    if (v->offset < 0 || last >= v->extent.bytes / v->item.bytes) return false;
    v->offset *= v->item.bytes;
    for (int k = 0; k < v->n_dims; k++) v->strides[k] *= v->shape[k] > 1 ? v->item.bytes : 0;
    return true;
}

/* An expanded tensor repeats its values, so a few bytes could declare a job that never ends. */
static gnn_status check_repeats(const char *name, gnn_view v, gnn_error *err)
{
    const int64_t bytes = gnn_view_pack(&v, false);
    if (bytes >= 0 && bytes - MAX_REPEATED_BYTES <= v.extent.bytes) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: the shape %s repeats its storage past the limit of %s; save its contiguous()",
                    name, gnn_view_shape(&v).text, gnn_size_text(MAX_REPEATED_BYTES).text);
}

/* The arguments are a storage, an offset, a shape, strides, two of autograd's, a type if typed, and maybe flags. */
static gnn_status find_tensor(const gnn_torch_file *t, gnn_value call, gnn_view *v, gnn_error *err)
{
    const char *name = t->in->name;
    const gnn_object *arguments = call.object;
    const bool typed = call.global->use == GNN_GLOBAL_TYPED_TENSOR;
    const gnn_value offset = gnn_object_item(arguments, 1), type = gnn_object_item(arguments, 6);
    const gnn_value flags = gnn_object_item(arguments, 6 + typed);
    int n_strides;
    gnn_status rc = gnn_torch_file_storage(t, gnn_object_item(arguments, 0), v, err);
    if (rc) return rc;
    if (offset.kind != GNN_VALUE_INTEGER || !gnn_value_sizes(gnn_object_item(arguments, 2), &v->n_dims, v->shape) ||
        !gnn_value_sizes(gnn_object_item(arguments, 3), &n_strides, v->strides) || n_strides != v->n_dims ||
        (typed && (type.kind != GNN_VALUE_GLOBAL || type.global->use != GNN_GLOBAL_ITEM)))
        return gnn_fail(err, GNN_EINPUT, "%s: the tensor is malformed, or has more than %d dimensions", name,
                        GNN_MAX_DIMS);
    if (flags.kind == GNN_VALUE_DICT && flags.object->n_items)
        return gnn_fail(err, GNN_EINPUT, "%s: the tensor is a negated view; save its resolve_neg()", name);
    if (typed) v->item = (gnn_item){type.global->item_kind, type.global->item_bytes, t->big_endian};
    v->offset = offset.integer;
    if (fit_storage(v)) return check_repeats(name, *v, err);
    return gnn_fail(err, GNN_EINPUT, "%s: the shape %s reaches outside its storage", name, gnn_view_shape(v).text);
}

/* A NumPy array of Python's objects keeps them in a list. */
static gnn_value unwrap(gnn_value v)
{
    if (gnn_value_calls(v, GNN_GLOBAL_PARAMETER)) return gnn_object_item(v.object, 0);
    if (!gnn_value_calls(v, GNN_GLOBAL_ARRAY)) return v;
    const gnn_value shape = gnn_object_item(v.object->state, 1), data = gnn_object_item(v.object->state, 4);
    const bool is_flat = shape.kind == GNN_VALUE_TUPLE && shape.object->n_items == 1;
    return is_flat && data.kind == GNN_VALUE_LIST ? data : v;
}

static gnn_status open_value(gnn_torch_file *t, gnn_value v, gnn_stream **out, gnn_error *err)
{
    if (gnn_value_is_scalar(v) || (v.kind == GNN_VALUE_LIST && !v.object->first)) {
        gnn_pickle *pickle = t->pickle;
        t->pickle = NULL;
        return gnn_pickle_list_open(t->in, pickle, v, out, err);
    }
    gnn_view view = {0};
    const bool is_tensor = gnn_value_calls(v, GNN_GLOBAL_TENSOR) || gnn_value_calls(v, GNN_GLOBAL_TYPED_TENSOR);
    gnn_status rc =
        is_tensor ? find_tensor(t, v, &view, err) : gnn_pickle_numpy_view(t->in->name, t->pickle, v, &view, err);
    return rc ? rc : gnn_view_open(t->in, view, out, err);
}

typedef struct search {
    walk walk;
    gnn_key_search keys;
    gnn_value found;
} search;

static void match_key(void *context, const char *key)
{
    search *s = context;
    if (gnn_key_search_offer(&s->keys, key)) s->found = s->walk.value;
}

gnn_status gnn_torch_open(const gnn_array_input *in, gnn_stream **out, gnn_error *err)
{
    search s = {.walk = {.visit = match_key, .context = &s}, .keys.in = in};
    gnn_status rc = walk_file(&s.walk, in, err);
    if (!rc) rc = gnn_key_search_end(&s.keys, err);
    if (!rc) rc = open_value(&s.walk.file, unwrap(s.found), out, err);
    gnn_torch_file_close(&s.walk.file);
    return rc;
}
