#include "base/progress.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

gnn_status gnn_progress(const gnn_observer *o, const char *stage, int64_t done, int64_t total, gnn_error *err)
{
    if (!o || !o->progress || o->progress(o->context, stage, done, total)) return GNN_OK;
    return gnn_fail(err, GNN_ESTOPPED, "interrupted");
}

void gnn_note(const gnn_observer *o, const char *format, ...)
{
    if (!o || !o->note) return;
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    o->note(o->context, text);
}

void gnn_event(const gnn_observer *o, json_t *event)
{
    if (o && o->event && event) o->event(o->context, event);
    json_decref(event);
}

json_t *gnn_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

double gnn_event_number(const json_t *event, const char *key)
{
    const json_t *value = json_object_get(event, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *gnn_event_text(const json_t *event, const char *key)
{
    const char *text = json_string_value(json_object_get(event, key));
    return text ? text : "";
}
