/* All that a pickle may contain is in the two tables here. */
#include "ingest/pickle_ops.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ingest/zip.h"

static const gnn_global globals[] = {
    {"torch._utils._rebuild_tensor", .use = GNN_GLOBAL_TENSOR},
    {"torch._utils._rebuild_tensor_v2", .use = GNN_GLOBAL_TENSOR},
    {"torch._utils._rebuild_tensor_v3", .use = GNN_GLOBAL_TYPED_TENSOR},
    {"torch._utils._rebuild_parameter", .use = GNN_GLOBAL_PARAMETER},
    {"torch.DoubleStorage", GNN_GLOBAL_ITEM, 'f', 8},
    {"torch.FloatStorage", GNN_GLOBAL_ITEM, 'f', 4},
    {"torch.HalfStorage", GNN_GLOBAL_ITEM, 'f', 2},
    {"torch.BFloat16Storage", GNN_GLOBAL_ITEM, 'B', 2},
    {"torch.LongStorage", GNN_GLOBAL_ITEM, 'i', 8},
    {"torch.IntStorage", GNN_GLOBAL_ITEM, 'i', 4},
    {"torch.ShortStorage", GNN_GLOBAL_ITEM, 'i', 2},
    {"torch.CharStorage", GNN_GLOBAL_ITEM, 'i', 1},
    {"torch.ByteStorage", GNN_GLOBAL_ITEM, 'u', 1},
    {"torch.BoolStorage", GNN_GLOBAL_ITEM, 'b', 1},
    {"torch.storage.UntypedStorage", GNN_GLOBAL_ITEM, 'u', 1},
    {"torch.uint16", GNN_GLOBAL_ITEM, 'u', 2},
    {"torch.uint32", GNN_GLOBAL_ITEM, 'u', 4},
    {"torch.uint64", GNN_GLOBAL_ITEM, 'u', 8},
    {"collections.OrderedDict", .use = GNN_GLOBAL_ORDERED_DICT},
    {"numpy.core.multiarray._reconstruct", .use = GNN_GLOBAL_ARRAY},
    {"numpy._core.multiarray._reconstruct", .use = GNN_GLOBAL_ARRAY},
    {"numpy.core.numeric._frombuffer", .use = GNN_GLOBAL_BUFFER_ARRAY},
    {"numpy._core.numeric._frombuffer", .use = GNN_GLOBAL_BUFFER_ARRAY},
    {"numpy.core.multiarray.scalar", .use = GNN_GLOBAL_SCALAR},
    {"numpy._core.multiarray.scalar", .use = GNN_GLOBAL_SCALAR},
    {"numpy.ndarray", .use = GNN_GLOBAL_ARRAY_CLASS},
    {"numpy.dtype", .use = GNN_GLOBAL_DTYPE},
    {"_codecs.encode", .use = GNN_GLOBAL_ENCODE},
    {"__builtin__.bytes", .use = GNN_GLOBAL_NO_BYTES},
};

typedef struct opcode {
    const char *name;
    gnn_action action;
    gnn_value_kind kind;
    int argument_bytes; /* of a number, or of a text's length */
    int count;          /* of operands, or a bool's value */
} opcode;

enum { PROTO = 0x80, BININT = 'J', LAST_PROTOCOL = 5 };

static const opcode opcodes[256] = {
    [PROTO] = {"PROTO", GNN_OP_IGNORE, GNN_VALUE_INTEGER, .argument_bytes = 1},
    [0x95] = {"FRAME", GNN_OP_IGNORE, .argument_bytes = 8},
    ['.'] = {"STOP", .action = GNN_OP_STOP},
    ['('] = {"MARK", GNN_OP_PUSH, .kind = GNN_VALUE_MARK},
    ['N'] = {"NONE", GNN_OP_PUSH, .kind = GNN_VALUE_NONE},
    [0x88] = {"NEWTRUE", GNN_OP_PUSH, GNN_VALUE_BOOL, .count = true},
    [0x89] = {"NEWFALSE", GNN_OP_PUSH, GNN_VALUE_BOOL, .count = false},
    ['K'] = {"BININT1", GNN_OP_PUSH, GNN_VALUE_INTEGER, .argument_bytes = 1},
    ['M'] = {"BININT2", GNN_OP_PUSH, GNN_VALUE_INTEGER, .argument_bytes = 2},
    [BININT] = {"BININT", GNN_OP_PUSH, GNN_VALUE_INTEGER, .argument_bytes = 4},
    [0x8a] = {"LONG1", GNN_OP_PUSH, GNN_VALUE_HUGE, .argument_bytes = 1},
    ['G'] = {"BINFLOAT", GNN_OP_PUSH, GNN_VALUE_REAL, .argument_bytes = 8},
    [0x8c] = {"SHORT_BINUNICODE", GNN_OP_PUSH, GNN_VALUE_STRING, .argument_bytes = 1},
    ['X'] = {"BINUNICODE", GNN_OP_PUSH, GNN_VALUE_STRING, .argument_bytes = 4},
    [0x8d] = {"BINUNICODE8", GNN_OP_PUSH, GNN_VALUE_STRING, .argument_bytes = 8},
    ['U'] = {"SHORT_BINSTRING", GNN_OP_PUSH, GNN_VALUE_BYTES, .argument_bytes = 1},
    ['T'] = {"BINSTRING", GNN_OP_PUSH, GNN_VALUE_BYTES, .argument_bytes = 4},
    ['C'] = {"SHORT_BINBYTES", GNN_OP_PUSH, GNN_VALUE_BYTES, .argument_bytes = 1},
    ['B'] = {"BINBYTES", GNN_OP_PUSH, GNN_VALUE_BYTES, .argument_bytes = 4},
    [0x8e] = {"BINBYTES8", GNN_OP_PUSH, GNN_VALUE_BYTES, .argument_bytes = 8},
    [0x96] = {"BYTEARRAY8", GNN_OP_PUSH, GNN_VALUE_BYTES, .argument_bytes = 8},
    [')'] = {"EMPTY_TUPLE", GNN_OP_MAKE, GNN_VALUE_TUPLE, .count = 0},
    [0x85] = {"TUPLE1", GNN_OP_MAKE, GNN_VALUE_TUPLE, .count = 1},
    [0x86] = {"TUPLE2", GNN_OP_MAKE, GNN_VALUE_TUPLE, .count = 2},
    [0x87] = {"TUPLE3", GNN_OP_MAKE, GNN_VALUE_TUPLE, .count = 3},
    ['t'] = {"TUPLE", GNN_OP_MAKE, GNN_VALUE_TUPLE, .count = GNN_TO_MARK},
    [']'] = {"EMPTY_LIST", GNN_OP_MAKE, GNN_VALUE_LIST, .count = 0},
    ['a'] = {"APPEND", GNN_OP_FILL, GNN_VALUE_LIST, .count = 1},
    ['e'] = {"APPENDS", GNN_OP_FILL, GNN_VALUE_LIST, .count = GNN_TO_MARK},
    ['}'] = {"EMPTY_DICT", GNN_OP_MAKE, GNN_VALUE_DICT, .count = 0},
    ['s'] = {"SETITEM", GNN_OP_FILL, GNN_VALUE_DICT, .count = 2},
    ['u'] = {"SETITEMS", GNN_OP_FILL, GNN_VALUE_DICT, .count = GNN_TO_MARK},
    ['q'] = {"BINPUT", GNN_OP_MEMOIZE, GNN_VALUE_INTEGER, .argument_bytes = 1},
    ['r'] = {"LONG_BINPUT", GNN_OP_MEMOIZE, GNN_VALUE_INTEGER, .argument_bytes = 4},
    [0x94] = {"MEMOIZE", .action = GNN_OP_MEMOIZE},
    ['h'] = {"BINGET", GNN_OP_RECALL, GNN_VALUE_INTEGER, .argument_bytes = 1},
    ['j'] = {"LONG_BINGET", GNN_OP_RECALL, GNN_VALUE_INTEGER, .argument_bytes = 4},
    ['c'] = {"GLOBAL", .action = GNN_OP_GLOBAL},
    [0x93] = {"STACK_GLOBAL", GNN_OP_STACK_GLOBAL, .count = 2},
    ['R'] = {"REDUCE", GNN_OP_CALL, .count = 2},
    ['b'] = {"BUILD", GNN_OP_SET_STATE, .count = 1},
    ['Q'] = {"BINPERSID", GNN_OP_PERSISTENT, .count = 1},
    /* Refused, like any that is not here. */
    [0x81] = {.name = "NEWOBJ"},
    [0x92] = {.name = "NEWOBJ_EX"},
    ['i'] = {.name = "INST"},
    ['o'] = {.name = "OBJ"},
    [0x82] = {.name = "EXT1"},
    [0x83] = {.name = "EXT2"},
    [0x84] = {.name = "EXT4"},
    [0x8f] = {.name = "EMPTY_SET"},
    [0x91] = {.name = "FROZENSET"},
    [0x97] = {.name = "NEXT_BUFFER"},
    [0x8b] = {.name = "LONG4"},
    ['0'] = {.name = "POP"},
    ['1'] = {.name = "POP_MARK"},
    ['2'] = {.name = "DUP"},
};

gnn_status gnn_global_find(const char *file, const char *name, const gnn_global **out, gnn_error *err)
{
    for (*out = globals; *out < globals + GNN_COUNT_OF(globals); ++*out)
        if (!strcmp((*out)->name, name)) return GNN_OK;
    char shown[GNN_GLOBAL_BYTES] = "";
    for (size_t i = 0; name[i] && i + 1 < sizeof shown; i++)
        shown[i] = name[i] >= ' ' && name[i] <= '~' ? name[i] : '?';
    return gnn_fail(err, GNN_EINPUT,
                    "%s: refers to %s, which is refused: only dense tensors, NumPy arrays, numbers and strings are "
                    "read, in dicts, lists and tuples",
                    file, shown);
}

static gnn_status fail_cut(const gnn_opcode_reader *r, gnn_error *err)
{
    return gnn_fail(err, GNN_EINPUT, "%s: the pickle is cut short or corrupt: it ends early", r->name);
}

static bool in_window(const gnn_opcode_reader *r, int64_t offset, int64_t bytes)
{
    return offset >= r->window_offset && offset + bytes <= r->window_offset + r->window_bytes;
}

static gnn_status take(gnn_opcode_reader *r, int64_t *at, int64_t bytes, const unsigned char **out, gnn_error *err)
{
    if (bytes > r->end - *at) return fail_cut(r, err);
    if (!in_window(r, *at, bytes)) {
        gnn_runs run = {*at, gnn_min(sizeof r->window, r->end - *at), .count = 1};
        gnn_status rc = gnn_array_file_read(r->file, run, NULL, r->window, err);
        r->window_offset = run.offset;
        r->window_bytes = rc ? 0 : run.bytes;
        if (rc) return rc;
    }
    *out = r->window + (*at - r->window_offset);
    *at += bytes;
    return GNN_OK;
}

static gnn_status read_two_lines(gnn_opcode_reader *r, int64_t *at, gnn_value *v, gnn_error *err)
{
    v->text.offset = *at;
    for (int n_lines = 0; n_lines < 2;) {
        const unsigned char *byte;
        gnn_status rc = take(r, at, 1, &byte, err);
        if (rc) return rc;
        n_lines += *byte == '\n';
        v->text.bytes = *at - 1 - v->text.offset;
        if (v->text.bytes >= GNN_GLOBAL_BYTES)
            return gnn_fail(err, GNN_EINPUT, "%s: a global's name is past the limit of %d bytes", r->name,
                            GNN_GLOBAL_BYTES - 1);
    }
    return GNN_OK;
}

static int64_t with_sign(uint64_t number, int bytes)
{
    return bytes && bytes < 8 && number >> (8 * bytes - 1) ? (int64_t)number - ((int64_t)1 << 8 * bytes)
                                                           : (int64_t)number;
}

static gnn_status read_counted(gnn_opcode_reader *r, int64_t *at, uint64_t length, gnn_value *v, gnn_error *err)
{
    if (length > (uint64_t)(r->end - *at)) return fail_cut(r, err);
    if (v->kind == GNN_VALUE_HUGE && length <= sizeof v->integer) {
        const unsigned char *bytes;
        gnn_status rc = take(r, at, (int64_t)length, &bytes, err);
        v->kind = GNN_VALUE_INTEGER;
        if (!rc) v->integer = with_sign(gnn_little_endian(bytes, (int)length), (int)length);
        return rc;
    }
    v->text.offset = *at;
    v->text.bytes = (int64_t)length;
    *at += (int64_t)length;
    return GNN_OK;
}

gnn_status gnn_opcode_read(gnn_opcode_reader *r, int64_t *at, gnn_opcode *op, gnn_error *err)
{
    const int64_t start = *at;
    const unsigned char *bytes;
    gnn_status rc = take(r, at, 1, &bytes, err);
    if (rc) return rc;
    const int code = *bytes;
    const opcode *o = &opcodes[code];
    if (o->action == GNN_OP_REFUSE)
        return gnn_fail(err, GNN_EINPUT, "%s: byte %" PRId64 ": the pickle opcode 0x%02x (%s) is refused", r->name,
                        start, code, o->name ? o->name : "not of protocols 2 to 5");
    *op = (gnn_opcode){o->action, o->count, {.kind = o->kind, .at = start}};
    if (o->action == GNN_OP_GLOBAL) return read_two_lines(r, at, &op->value, err);
    rc = take(r, at, o->argument_bytes, &bytes, err);
    if (rc) return rc;
    const uint64_t number = gnn_little_endian(bytes, o->argument_bytes);
    if (code == PROTO && number > LAST_PROTOCOL)
        return gnn_fail(err, GNN_EINPUT, "%s: pickle protocol %d is unknown", r->name, (int)number);
    if (o->kind == GNN_VALUE_HUGE || gnn_value_is_text(op->value)) return read_counted(r, at, number, &op->value, err);
    if (o->kind == GNN_VALUE_REAL) memcpy(&op->value.real, &(uint64_t){__builtin_bswap64(number)}, sizeof number);
    if (o->kind == GNN_VALUE_INTEGER) op->value.integer = code == BININT ? with_sign(number, 4) : (int64_t)number;
    if (o->kind == GNN_VALUE_BOOL) op->value.integer = o->count;
    return GNN_OK;
}

/* A recalled text lies far behind, and moving the window there and back would cost more than reading it alone. */
gnn_status gnn_opcode_text(gnn_opcode_reader *r, gnn_value v, char *out, size_t capacity, gnn_error *err)
{
    const int64_t offset = v.text.offset, bytes = v.text.bytes;
    if ((uint64_t)bytes >= capacity)
        return gnn_fail(err, GNN_EINPUT, "%s: byte %" PRId64 ": a string of %" PRId64 " bytes is past the limit of %zu",
                        r->name, v.at, bytes, capacity - 1);
    out[bytes] = '\0';
    if (!in_window(r, offset, bytes))
        return gnn_array_file_read(r->file, (gnn_runs){offset, bytes, .count = 1}, NULL, out, err);
    memcpy(out, r->window + (offset - r->window_offset), (size_t)bytes);
    return GNN_OK;
}
