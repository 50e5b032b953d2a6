/* Builds a text file in memory, to be written whole. A failure to allocate sticks, and is reported on saving. */
#ifndef GNN_BASE_TEXT_H
#define GNN_BASE_TEXT_H

#include <stdbool.h>

#include "base/memory.h"

/* The zero value is an empty text. */
typedef struct gnn_text {
    char *data;
    size_t length;
    bool failed;
} gnn_text;

void gnn_text_add(gnn_text *t, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds any bytes as the content of an XML or HTML element. What XML cannot hold becomes '?'. */
void gnn_text_add_xml(gnn_text *t, const char *bytes);
/* Replaces folder/name, whole or not at all, and frees the text in either case. */
gnn_status gnn_text_save(gnn_text *t, const char *folder, const char *name, gnn_error *err);

#endif
