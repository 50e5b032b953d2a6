/* How the library, which never prints, tells its caller what is happening, and learns that it should stop. */
#ifndef GNN_BASE_PROGRESS_H
#define GNN_BASE_PROGRESS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Any callback may be NULL, and so may the observer. All are called on the thread that called the library. */
typedef struct gnn_observer {
    void *context;
    /* `done` of `total` units of a stage; total is 0 when unknown. Returns false to stop the work. */
    bool (*progress)(void *context, const char *stage, int64_t done, int64_t total);
    /* Something that the user should know, in one line. */
    void (*note)(void *context, const char *text);
    /* A result: an object with an "event" key, borrowed for the call. */
    void (*event)(void *context, const json_t *event);
    /* The call will fail with this message, but a GPU's driver may never let it return. A program can set a timer. */
    void (*failing)(void *context, const char *message);
} gnn_observer;

/* Cheap enough to call for each block of work. Fails with GNN_ESTOPPED when the caller wants to stop. */
gnn_status gnn_progress(const gnn_observer *o, const char *stage, int64_t done, int64_t total, gnn_error *err);
void gnn_note(const gnn_observer *o, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Releases `event`, which may be NULL. */
void gnn_event(const gnn_observer *o, json_t *event);

/* A member of an event. A missing number is NaN, a missing text is "". */
double gnn_event_number(const json_t *event, const char *key);
const char *gnn_event_text(const json_t *event, const char *key);

/* A JSON number, or null for NaN, which stands for "not measured". */
json_t *gnn_json_number(double value);
#define GNN_JSON_INTEGER(value) json_integer((json_int_t)(value))

/* Takes over the value, and copes with a NULL object or value. */
static inline void gnn_json_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

#endif
