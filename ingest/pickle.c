/* The pickle's stack machine. Python memoizes every string of a list, however long, so a first pass finds the few
 * values that are ever recalled, and only those are kept. */
#include <inttypes.h>
#include <string.h>

#include "ingest/pickle_ops.h"

enum { MAX_VALUES = 65536, PROGRESS_OPCODES = 1 << 20 };

typedef struct memo {
    int64_t tag; /* its number + 1, or 0 in a free slot */
    gnn_value value;
} memo;

struct gnn_pickle {
    gnn_opcode_reader reader;
    const gnn_observer *observer;
    int64_t start, at;
    int64_t capacity; /* of the stack, the objects and the entries, and half that of the memos, a hash table */
    gnn_buffer stack, objects, entries, memos;
    int64_t depth, n_objects, n_entries, n_memos;
    int64_t n_memoized; /* kept or not */
    gnn_object persistent;
};

static gnn_status fail_corrupt(const gnn_pickle *p, int64_t at, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: byte %" PRId64 ": the pickle is corrupt: an opcode has the wrong operands",
                    p->reader.name, at);
}

static gnn_status fail_limit(const gnn_pickle *p, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT,
                    "%s: the pickle is past the limit of %d values, apart from those in arrays and flat lists",
                    p->reader.name, MAX_VALUES);
}

/* Its slot, or the free one that it would take. */
static memo *find_memo(const gnn_pickle *p, int64_t number)
{
    memo *memos = p->memos.data;
    const uint64_t n_slots = 2 * (uint64_t)p->capacity;
    uint64_t i = gnn_below(gnn_mix((uint64_t)number), n_slots);
    while (memos[i].tag && memos[i].tag != number + 1) i = (i + 1) % n_slots;
    return &memos[i];
}

static gnn_status reserve_memo(gnn_pickle *p, const gnn_opcode *op, gnn_error *err)
{
    memo *m = op->action == GNN_OP_RECALL ? find_memo(p, op->value.integer) : NULL;
    if (!m || m->tag) return GNN_OK;
    m->tag = op->value.integer + 1;
    return ++p->n_memos > p->capacity ? fail_limit(p, err) : GNN_OK;
}

static gnn_status push(gnn_pickle *p, gnn_value v, gnn_error *err)
{
    if (p->depth == p->capacity) return fail_limit(p, err);
    ((gnn_value *)p->stack.data)[p->depth++] = v;
    return GNN_OK;
}

static gnn_value top(const gnn_pickle *p)
{
    return p->depth ? ((gnn_value *)p->stack.data)[p->depth - 1] : (gnn_value){0};
}

/* Returns the operands, which are valid until the next push, and settles op->count. NULL if they are not there. */
static const gnn_value *pop(gnn_pickle *p, gnn_opcode *op)
{
    const gnn_value *stack = p->stack.data;
    const bool to_mark = op->count == GNN_TO_MARK;
    int64_t first = p->depth;
    while (first && stack[first - 1].kind != GNN_VALUE_MARK && p->depth - first != op->count) first--;
    if (to_mark ? !first : p->depth - first != op->count) return NULL;
    op->count = (int)(p->depth - first);
    p->depth = first - to_mark;
    return stack + first;
}

static gnn_status add_entry(gnn_pickle *p, gnn_object *o, gnn_value key, gnn_value value, gnn_error *err)
{
    if (p->n_entries == p->capacity) return fail_limit(p, err);
    gnn_entry *e = (gnn_entry *)p->entries.data + p->n_entries++;
    *e = (gnn_entry){key, value, NULL};
    *(o->last ? &o->last->next : &o->first) = e;
    o->last = e;
    return GNN_OK;
}

static gnn_status fill(gnn_pickle *p, gnn_value container, const gnn_value *items, int n, gnn_error *err)
{
    gnn_object *o = container.object;
    gnn_status rc = GNN_OK;
    for (const gnn_value *item = items; !rc && item < items + n; item++, o->n_items++) {
        gnn_value key =
            container.kind == GNN_VALUE_DICT ? *item++ : (gnn_value){GNN_VALUE_INTEGER, .integer = o->n_items};
        o->n_bools += item->kind == GNN_VALUE_BOOL;
        if (container.kind != GNN_VALUE_LIST || !gnn_value_is_scalar(*item)) rc = add_entry(p, o, key, *item, err);
    }
    return rc;
}

static gnn_status make(gnn_pickle *p, gnn_value v, const gnn_value *items, int n, gnn_error *err)
{
    if (p->n_objects == p->capacity) return fail_limit(p, err);
    v.object = (gnn_object *)p->objects.data + p->n_objects++;
    gnn_status rc = fill(p, v, items, n, err);
    return rc ? rc : push(p, v, err);
}

static gnn_status push_global(gnn_pickle *p, const gnn_opcode *op, const gnn_value *parts, gnn_error *err)
{
    char name[2 * GNN_GLOBAL_BYTES];
    if (op->count && (!gnn_value_is_text(parts[0]) || !gnn_value_is_text(parts[1])))
        return fail_corrupt(p, op->value.at, err);
    gnn_status rc = gnn_pickle_text(p, op->count ? parts[0] : op->value, name, GNN_GLOBAL_BYTES, err);
    if (rc) return rc;
    char *dot = strchrnul(name, '\n');
    if (op->count || *dot) *dot = '.';
    if (op->count) rc = gnn_pickle_text(p, parts[1], dot + 1, GNN_GLOBAL_BYTES, err);
    gnn_value v = {GNN_VALUE_GLOBAL, .at = op->value.at};
    if (!rc) rc = gnn_global_find(p->reader.name, name, &v.global, err);
    return rc ? rc : push(p, v, err);
}

static gnn_status push_call(gnn_pickle *p, int64_t at, gnn_value callee, gnn_value arguments, gnn_error *err)
{
    if (callee.kind != GNN_VALUE_GLOBAL || arguments.kind != GNN_VALUE_TUPLE) return fail_corrupt(p, at, err);
    if (callee.global->use == GNN_GLOBAL_ORDERED_DICT) {
        gnn_value items = gnn_object_item(arguments.object, 0); /* Python 2 passes a list, even if empty. */
        if (!items.kind || (items.kind == GNN_VALUE_LIST && !items.object->n_items))
            return make(p, (gnn_value){GNN_VALUE_DICT, .at = at}, &items, 0, err);
    }
    gnn_status rc = make(p, (gnn_value){GNN_VALUE_CALL, at, .global = callee.global}, &arguments, 0, err);
    if (!rc) *top(p).object = *arguments.object;
    return rc;
}

static gnn_status set_state(gnn_pickle *p, int64_t at, gnn_value state, gnn_error *err)
{
    if (top(p).kind == GNN_VALUE_DICT) return GNN_OK; /* a state_dict's _metadata */
    if (top(p).kind != GNN_VALUE_CALL || state.kind != GNN_VALUE_TUPLE) return fail_corrupt(p, at, err);
    top(p).object->state = state.object;
    return GNN_OK;
}

static gnn_status push_persistent(gnn_pickle *p, int64_t at, gnn_value id, gnn_error *err)
{
    if (id.kind != GNN_VALUE_TUPLE) return fail_corrupt(p, at, err);
    id.kind = GNN_VALUE_PERSISTENT;
    gnn_status rc = fill(p, (gnn_value){GNN_VALUE_LIST, .object = &p->persistent}, &id, 1, err);
    return rc ? rc : push(p, id, err);
}

static gnn_status execute(gnn_pickle *p, gnn_opcode op, gnn_error *err)
{
    const int64_t at = op.value.at;
    if (op.action == GNN_OP_PUSH) return push(p, op.value, err);
    const gnn_value *operands = pop(p, &op);
    if (!operands) return fail_corrupt(p, at, err);
    switch (op.action) {
    case GNN_OP_MAKE: return make(p, op.value, operands, op.count, err);
    case GNN_OP_FILL:
        if (top(p).kind != op.value.kind || (op.value.kind == GNN_VALUE_DICT && op.count % 2)) break;
        return fill(p, top(p), operands, op.count, err);
    case GNN_OP_MEMOIZE: {
        memo *m = find_memo(p, op.value.kind ? op.value.integer : p->n_memoized);
        if (!p->depth || top(p).kind == GNN_VALUE_MARK || m->value.kind) break;
        if (m->tag) m->value = top(p);
        p->n_memoized++;
        return GNN_OK;
    }
    case GNN_OP_RECALL: {
        gnn_value v = find_memo(p, op.value.integer)->value;
        return v.kind ? push(p, v, err) : fail_corrupt(p, at, err);
    }
    case GNN_OP_GLOBAL:
    case GNN_OP_STACK_GLOBAL: return push_global(p, &op, operands, err);
    case GNN_OP_CALL: return push_call(p, at, operands[0], operands[1], err);
    case GNN_OP_SET_STATE: return set_state(p, at, operands[0], err);
    case GNN_OP_PERSISTENT: return push_persistent(p, at, operands[0], err);
    case GNN_OP_STOP: return p->depth == 1 && top(p).kind != GNN_VALUE_MARK ? GNN_OK : fail_corrupt(p, at, err);
    default: return GNN_OK;
    }
    return fail_corrupt(p, at, err);
}

/* The first pass leaves a bad opcode to the second, which may meet a better reason before it: a class's name. */
static gnn_status run(gnn_pickle *p, bool first_pass, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    gnn_opcode op = {0};
    p->at = p->start;
    for (int64_t n = 1; !rc && op.action != GNN_OP_STOP; n++) {
        rc = gnn_opcode_read(&p->reader, &p->at, &op, err);
        if (rc) return first_pass && rc == GNN_EINPUT ? GNN_OK : rc;
        rc = first_pass ? reserve_memo(p, &op, err) : execute(p, op, err);
        if (!rc && n % PROGRESS_OPCODES == 0) rc = gnn_progress(p->observer, "unpickling", p->at, p->reader.end, err);
    }
    return rc;
}

gnn_status gnn_pickle_open(const gnn_array_input *in, int64_t start, int64_t end, gnn_pickle **out, gnn_error *err)
{
    gnn_pickle *p = *out = gnn_calloc(1, sizeof *p);
    if (!p) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
    p->reader.name = in->name;
    p->reader.end = end;
    p->observer = in->options.observer;
    p->start = start;
    p->capacity = gnn_min(MAX_VALUES, end - start + 1); /* Every value takes a byte. */
    const size_t n = (size_t)p->capacity;
    gnn_status rc = gnn_array_file_open(in, gnn_plain_extent(0, in->bytes), &p->reader.file, err);
    if (!rc) rc = gnn_buffer_alloc(&p->stack, n, sizeof(gnn_value), err);
    if (!rc) rc = gnn_buffer_alloc(&p->objects, n, sizeof(gnn_object), err);
    if (!rc) rc = gnn_buffer_alloc(&p->entries, n, sizeof(gnn_entry), err);
    if (!rc) rc = gnn_buffer_alloc(&p->memos, 2 * n, sizeof(memo), err);
    if (!rc) rc = run(p, true, err);
    return rc ? rc : run(p, false, err);
}

void gnn_pickle_close(gnn_pickle *p)
{
    if (!p) return;
    gnn_array_file_close(p->reader.file);
    gnn_buffer_free(&p->stack);
    gnn_buffer_free(&p->objects);
    gnn_buffer_free(&p->entries);
    gnn_buffer_free(&p->memos);
    gnn_free(p);
}

gnn_value gnn_pickle_root(const gnn_pickle *p)
{
    return top(p);
}

int64_t gnn_pickle_end(const gnn_pickle *p)
{
    return p->at;
}

const gnn_object *gnn_pickle_persistent(const gnn_pickle *p)
{
    return &p->persistent;
}

gnn_value gnn_object_item(const gnn_object *o, int position)
{
    const gnn_entry *e = o ? o->first : NULL;
    while (e && position--) e = e->next;
    return e ? e->value : (gnn_value){0};
}

gnn_status gnn_pickle_text(gnn_pickle *p, gnn_value v, char *out, size_t capacity, gnn_error *err)
{
    return gnn_opcode_text(&p->reader, v, out, capacity, err);
}

gnn_status gnn_pickle_next_scalar(gnn_pickle *p, int64_t *at, gnn_value *out, gnn_error *err)
{
    for (;;) {
        gnn_opcode op;
        gnn_status rc = gnn_opcode_read(&p->reader, at, &op, err);
        if (rc) return rc;
        const gnn_value_kind kind = op.value.kind;
        if (op.action == GNN_OP_IGNORE || op.action == GNN_OP_MEMOIZE || kind == GNN_VALUE_MARK ||
            kind == GNN_VALUE_LIST)
            continue;
        *out = op.action == GNN_OP_RECALL ? find_memo(p, op.value.integer)->value : op.value;
        return gnn_value_is_scalar(*out) ? GNN_OK : fail_corrupt(p, op.value.at, err);
    }
}
