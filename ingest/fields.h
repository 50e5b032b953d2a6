/* Private to lines.c and rows.c: the steps from one field to the next. */
#ifndef GNN_INGEST_FIELDS_H
#define GNN_INGEST_FIELDS_H

#include "ingest/lines.h"

static inline const char *gnn_skip_blanks(const gnn_lines *t, const char *p)
{
    while (*p == ' ' || (*p == '\t' && t->separator != '\t')) p++;
    return p;
}

/* Of a field without quotes. */
static inline const char *gnn_field_end(const gnn_lines *t, const char *p)
{
    while (!gnn_ends_line(*p) && *p != t->separator && (t->separator != ' ' || *p != '\t')) p++;
    return p;
}

/* Returns the end of the field at p, or NULL if its quote stays open or is followed by more. Unless `text` is NULL,
 * it is set to an unquoted copy of *bytes. */
const char *gnn_field_read(const gnn_lines *t, const char *p, const char **text, size_t *bytes);
/* Whether the next line starts with # or %, but reads as a row of words too. */
bool gnn_lines_may_be_comment(const gnn_lines *t);

#endif
