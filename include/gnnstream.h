/* libgnnstream: builds stores, iterates their batches, trains and predicts. docs/library.md is its manual.
 *
 * It never prints or exits. A function that can fail returns a gnn_status and writes one line to `err`. Any thread may
 * call it, but a loader takes one call at a time. */
#ifndef GNNSTREAM_H
#define GNNSTREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gnn_status {
    GNN_OK = 0,
    GNN_EUSAGE,   /* wrong options; programs exit with 2 */
    GNN_EINPUT,   /* a user's file is malformed, or unfit for the job */
    GNN_EIO,      /* the system refused a file operation */
    GNN_ENOMEM,   /* out of memory, or over the budget */
    GNN_ERANGE,   /* no such node or row, or a count past a stated limit */
    GNN_ECORRUPT, /* a store is damaged */
    GNN_EDEVICE,  /* a GPU is absent or failed */
    GNN_ENUMERIC, /* training diverged */
    GNN_ESTOPPED, /* the caller asked to stop */
} gnn_status;

typedef struct gnn_error {
    char message[1024];
} gnn_error;

/* Such as "0.1.0". */
const char *gnn_version(void);

/* The processes of one job, which mpirun or srun started. NULL stands for a process that is alone. */
typedef struct gnn_world gnn_world;

/* What to do, and where to report. Set `size` to its sizeof, and leave zero what you do not need: later versions add
 * members only at the end, and take those that a caller lacks as zero. It is borrowed for one call, whose thread also
 * runs the callbacks. */
typedef struct gnn_invocation {
    size_t size;
    /* The operands and options, in the words of the command line, and then NULL. "--help" reports them as an event. */
    const char *const *arguments;
    void *context; /* for the callbacks */
    /* `done` of `total` units of a stage; total is 0 when unknown. False stops the work, with GNN_ESTOPPED. */
    bool (*progress)(void *context, const char *stage, int64_t done, int64_t total);
    /* Something that the user should know, in one line. */
    void (*note)(void *context, const char *text);
    /* A result, as the line that --json prints. The last one of a call that succeeds is the "summary". */
    void (*event)(void *context, const char *json);
    /* The call will fail with this message, but a GPU's driver may never let it return. A program can set a timer. */
    void (*failing)(void *context, const char *message);
    gnn_world *world; /* for training together; each process makes the same call */
} gnn_invocation;

/* The work of gnn-ingest, gnn-info, gnn-train and gnn-predict. */
gnn_status gnn_invoke_ingest(const gnn_invocation *call, gnn_error *err);
gnn_status gnn_invoke_info(const gnn_invocation *call, gnn_error *err);
gnn_status gnn_invoke_train(const gnn_invocation *call, gnn_error *err);
gnn_status gnn_invoke_predict(const gnn_invocation *call, gnn_error *err);

/* Starts MPI, once in a process's life. Gives NULL unless a launcher's variables tell of several processes. */
gnn_status gnn_world_open(gnn_world **out, gnn_error *err);
/* Waits for the others to do the same. */
void gnn_world_close(gnn_world *w);
int gnn_world_index(const gnn_world *w);
/* False once MPI itself has failed, after which the others cannot know why. */
bool gnn_world_is_whole(const gnn_world *w);

/* An open store is immutable, and any number of loaders may share it. */
typedef struct gnn_store gnn_store;

/* Checks the structure, but not the arrays' contents. Holds up to 4 bytes a node for compressed features. Fails
 * with GNN_EINPUT (not a store, or of a newer format), GNN_EIO or GNN_ECORRUPT. */
gnn_status gnn_store_open(const char *path, gnn_store **out, gnn_error *err);
void gnn_store_close(gnn_store *s);

typedef enum gnn_element {
    GNN_ELEMENT_I64,
    GNN_ELEMENT_F32,
    GNN_ELEMENT_F64,
    GNN_ELEMENT_F16,
    GNN_ELEMENT_BF16,
    GNN_ELEMENT_BOOL, /* a byte */
    GNN_ELEMENT_TEXT, /* UTF-8 texts, one after another, each ending in NUL */
} gnn_element;

/* A named array, dense and by rows. */
typedef struct gnn_field {
    const char *name; /* such as "x" or "edge_index" */
    int32_t type;     /* the node type that it is of, by its place in the schema, or -1 */
    int32_t relation; /* likewise */
    gnn_element element;
    int32_t n_dims; /* 1 or 2 */
    int64_t shape[2];
    void *data;
    size_t bytes;
} gnn_field;

/* A loader samples subgraphs and gathers their rows, ahead of its caller and within a memory budget. */
typedef struct gnn_loader gnn_loader;
/* A minibatch is the caller's to read and write until it is freed, even after its loader and store have closed. */
typedef struct gnn_minibatch gnn_minibatch;

/* The call's arguments say what to sample, and `inputs`, which may be none, around which nodes or pairs, by the user's
 * ids. Fills the caches, and reports a summary with the store's schema. Close the loader before its store. */
gnn_status gnn_loader_open(const gnn_store *s, const gnn_invocation *call, const gnn_field *inputs, int32_t n_inputs,
                           gnn_loader **out, gnn_error *err);
void gnn_loader_close(gnn_loader *l);
/* How many minibatches an epoch has. */
int64_t gnn_loader_length(const gnn_loader *l);
/* Ends any epoch under way, and starts this one's threads. Its number and --seed settle its order and its draws. */
gnn_status gnn_loader_start(gnn_loader *l, int64_t epoch, gnn_error *err);
/* Waits up to `seconds`, and returns whether gnn_loader_next would now return at once. */
bool gnn_loader_wait(gnn_loader *l, double seconds);
/* Gives the next minibatch, or NULL after the last. */
gnn_status gnn_loader_next(gnn_loader *l, gnn_minibatch **out, gnn_error *err);
/* Ends the epoch and its threads. */
void gnn_loader_stop(gnn_loader *l);

/* Sets *n to their count. */
const gnn_field *gnn_minibatch_fields(const gnn_minibatch *b, int32_t *n);
/* The first field of this name, or NULL. */
const gnn_field *gnn_minibatch_find(const gnn_minibatch *b, const char *name);
void gnn_minibatch_free(gnn_minibatch *b);

#ifdef __cplusplus
}
#endif
#endif
