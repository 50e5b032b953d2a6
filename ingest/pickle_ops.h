/* A pickle's opcodes with their arguments, from the part of protocols 2 to 5 that plain data needs. */
#ifndef GNN_INGEST_PICKLE_OPS_H
#define GNN_INGEST_PICKLE_OPS_H

#include "ingest/pickle.h"

typedef enum gnn_action {
    GNN_OP_REFUSE,
    GNN_OP_IGNORE,
    GNN_OP_STOP,
    GNN_OP_PUSH,
    GNN_OP_MAKE,         /* a container, of `count` operands */
    GNN_OP_FILL,         /* one, with `count` operands */
    GNN_OP_MEMOIZE,      /* under the value's integer, or the next number if there is none */
    GNN_OP_RECALL,       /* by the value's integer */
    GNN_OP_GLOBAL,       /* the value's text is a module, a newline and a name */
    GNN_OP_STACK_GLOBAL, /* the operands are the module and the name */
    GNN_OP_CALL,
    GNN_OP_SET_STATE,
    GNN_OP_PERSISTENT,
} gnn_action;

enum { GNN_TO_MARK = -1, GNN_GLOBAL_BYTES = 256, GNN_WINDOW_BYTES = 16 << 10 };

typedef struct gnn_opcode {
    gnn_action action;
    int count; /* or GNN_TO_MARK */
    gnn_value value;
} gnn_opcode;

typedef struct gnn_opcode_reader {
    const char *name;
    gnn_array_file *file; /* the whole file */
    int64_t end;
    int64_t window_offset, window_bytes;
    unsigned char window[GNN_WINDOW_BYTES];
} gnn_opcode_reader;

/* Reads the opcode at *at, and moves that past it. A text is not read. */
gnn_status gnn_opcode_read(gnn_opcode_reader *r, int64_t *at, gnn_opcode *op, gnn_error *err);
/* As gnn_pickle_text. */
gnn_status gnn_opcode_text(gnn_opcode_reader *r, gnn_value v, char *out, size_t capacity, gnn_error *err);
/* Fails for a name outside the list. */
gnn_status gnn_global_find(const char *file, const char *name, const gnn_global **out, gnn_error *err);

#endif
