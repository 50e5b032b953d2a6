/* Python's pickles, read without running anything: a call is only noted, with its arguments, and its callee must be in
 * a fixed list. Memory does not grow with the data. A text is known by its place in the file, and a list's scalars are
 * only counted, to be read from the file again. */
#ifndef GNN_INGEST_PICKLE_H
#define GNN_INGEST_PICKLE_H

#include "ingest/view.h"

typedef enum gnn_global_use {
    GNN_GLOBAL_TENSOR,
    GNN_GLOBAL_TYPED_TENSOR, /* whose type is an argument, rather than its storage's */
    GNN_GLOBAL_PARAMETER,
    GNN_GLOBAL_ITEM, /* a type of storage or of tensor */
    GNN_GLOBAL_ORDERED_DICT,
    GNN_GLOBAL_ARRAY,
    GNN_GLOBAL_ARRAY_CLASS,
    GNN_GLOBAL_BUFFER_ARRAY,
    GNN_GLOBAL_SCALAR,
    GNN_GLOBAL_DTYPE,
    GNN_GLOBAL_ENCODE,
    GNN_GLOBAL_NO_BYTES,
} gnn_global_use;

typedef struct gnn_global {
    const char *name;
    gnn_global_use use;
    char item_kind;
    int item_bytes;
} gnn_global;

typedef enum gnn_value_kind {
    GNN_VALUE_ABSENT,
    /* Scalars: */
    GNN_VALUE_NONE,
    GNN_VALUE_BOOL,
    GNN_VALUE_INTEGER,
    GNN_VALUE_REAL,
    GNN_VALUE_HUGE, /* an integer of more than 8 bytes, which are its `text` */
    GNN_VALUE_STRING,
    GNN_VALUE_BYTES,
    /* The rest: */
    GNN_VALUE_MARK,
    GNN_VALUE_GLOBAL,
    GNN_VALUE_TUPLE,
    GNN_VALUE_LIST,
    GNN_VALUE_DICT,
    GNN_VALUE_CALL,       /* whose items are the arguments */
    GNN_VALUE_PERSISTENT, /* a tuple that stands for something outside the pickle */
} gnn_value_kind;

typedef struct gnn_object gnn_object;

typedef struct gnn_value {
    gnn_value_kind kind;
    int64_t at; /* the file offset of the opcode that made it */
    union {
        int64_t integer;
        double real;
        struct {
            int64_t offset, bytes;
        } text;
        struct {
            gnn_object *object;       /* from GNN_VALUE_TUPLE on */
            const gnn_global *global; /* itself, or a call's callee */
        };
    };
} gnn_value;

typedef struct gnn_entry {
    gnn_value key, value; /* outside a dict, the key is the position */
    struct gnn_entry *next;
} gnn_entry;

struct gnn_object {
    gnn_entry *first, *last; /* a list has none for its scalars */
    int64_t n_items, n_bools;
    const gnn_object *state; /* of a call: the tuple that its result was given, or NULL */
};

static inline bool gnn_value_is_scalar(gnn_value v)
{
    return v.kind >= GNN_VALUE_NONE && v.kind <= GNN_VALUE_BYTES;
}

static inline bool gnn_value_is_text(gnn_value v)
{
    return v.kind == GNN_VALUE_STRING || v.kind == GNN_VALUE_BYTES;
}

static inline bool gnn_value_calls(gnn_value v, gnn_global_use use)
{
    return v.kind == GNN_VALUE_CALL && v.global->use == use;
}

/* Absent past the end, and if `o` is NULL. */
gnn_value gnn_object_item(const gnn_object *o, int position);

typedef struct gnn_pickle gnn_pickle;

/* Reads the pickle at `start` in the file, which must stop by `end`. Borrows only in->name and the observer. Sets *out
 * on failure too. */
gnn_status gnn_pickle_open(const gnn_array_input *in, int64_t start, int64_t end, gnn_pickle **out, gnn_error *err);
void gnn_pickle_close(gnn_pickle *p);

gnn_value gnn_pickle_root(const gnn_pickle *p);
/* The offset that follows the pickle. */
int64_t gnn_pickle_end(const gnn_pickle *p);
/* Every GNN_VALUE_PERSISTENT in it. */
const gnn_object *gnn_pickle_persistent(const gnn_pickle *p);

/* Copies a value's `text` and a NUL. Fails if that takes more than `capacity`. */
gnn_status gnn_pickle_text(gnn_pickle *p, gnn_value v, char *out, size_t capacity, gnn_error *err);
/* Yields the items of a list of scalars in turn. *at starts as the list's own, or that of a lone scalar. */
gnn_status gnn_pickle_next_scalar(gnn_pickle *p, int64_t *at, gnn_value *out, gnn_error *err);

/* Streams a list of scalars, or a lone one, as a column. Takes over `p`. Sets *out on failure too. */
gnn_status gnn_pickle_list_open(const gnn_array_input *in, gnn_pickle *p, gnn_value list, gnn_stream **out,
                                gnn_error *err);

/* Unpacks a tuple of integers, none negative. Returns false for anything else. */
bool gnn_value_sizes(gnn_value tuple, int *n_dims, int64_t sizes[GNN_MAX_DIMS]);
/* Finds the view of a call that would make a NumPy array or scalar. */
gnn_status gnn_pickle_numpy_view(const char *name, gnn_pickle *p, gnn_value call, gnn_view *v, gnn_error *err);

#endif
