#include "base/text.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/io.h"

void gnn_text_add(gnn_text *t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t room = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *longer = gnn_realloc(t->data, t->length + room, 1);
    t->failed |= !longer;
    if (!longer) return;
    t->data = longer;
    va_start(args, format);
    t->length += (size_t)vsnprintf(t->data + t->length, room, format, args);
    va_end(args);
}

void gnn_text_add_xml(gnn_text *t, const char *bytes)
{
    json_t *utf8 = json_string(bytes); /* NULL unless it is valid */
    bool ascii_only = !utf8 || strstr(bytes, "\uFFFE") || strstr(bytes, "\uFFFF");
    json_decref(utf8);
    for (const unsigned char *c = (const unsigned char *)bytes; *c; c++) {
        if (strchr("<>&", *c)) gnn_text_add(t, "&#%d;", *c);
        else gnn_text_add(t, "%c", *c < ' ' || (*c > '~' && ascii_only) ? '?' : *c);
    }
}

gnn_status gnn_text_save(gnn_text *t, const char *folder, const char *name, gnn_error *err)
{
    gnn_status rc = t->failed ? gnn_fail(err, GNN_ENOMEM, "%s/%s: out of memory", folder, name)
                              : gnn_write_file(folder, name, t->data, t->length, err);
    gnn_free(t->data);
    *t = (gnn_text){0};
    return rc;
}
