/* The types in which a stream yields values, and how numbers and texts become them. */
#ifndef GNN_INGEST_CELLS_H
#define GNN_INGEST_CELLS_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum gnn_cell_type {
    GNN_CELL_SKIP,
    GNN_CELL_INTEGER, /* int64_t */
    GNN_CELL_LABEL,   /* int64_t, with -1 for a missing value */
    GNN_CELL_FLOAT,   /* a finite float */
    GNN_CELL_TARGET,  /* a finite float, or NaN for a missing value */
    GNN_CELL_TEXT,    /* const char *: UTF-8 of up to GNN_TEXT_BYTES, valid until the next read */
    GNN_CELL_DOUBLE,  /* a finite double */
    GNN_CELL_SURVEY,  /* uint64_t: a gnn_spelling, for finding out what a column holds */
} gnn_cell_type;

typedef enum gnn_spelling {
    GNN_SPELLED_MISSING, /* empty, or NaN */
    GNN_SPELLED_NA,      /* NA or N/A, which are missing too unless they are names */
    GNN_SPELLED_MINUS_ONE,
    GNN_SPELLED_ZERO,
    GNN_SPELLED_ONE,
    GNN_SPELLED_CLASS,   /* another whole number below GNN_MAX_CLASSES */
    GNN_SPELLED_INTEGER, /* any other, of any size */
    GNN_SPELLED_PADDED,  /* like 007 or +7 */
    GNN_SPELLED_REAL,    /* a fraction, or a number that is formatted or may have lost digits */
    GNN_SPELLED_BOOLEAN,
    GNN_SPELLED_FAULT, /* what programs write in place of a value: None, null, inf, #REF! */
    GNN_SPELLED_WORD,
    GNN_SPELLING_COUNT
} gnn_spelling;

#define GNN_MAX_CLASSES 65536

gnn_spelling gnn_spell_number(double value);
gnn_spelling gnn_spell(const char *text);
/* Whether text[0..end), a whole number, is written like 007, +7 or 0x7. */
bool gnn_is_respelled(const char *text, const char *end);
/* Spreadsheets and %g shorten long ids to six digits, as in 1.23457E+11, which would merge nodes. */
bool gnn_looks_rounded(const char *text, const char *end, double value);
/* Whether a spreadsheet's #N/A, #REF! or #NAME? starts here. */
bool gnn_is_sheet_error(const char *p);
/* Whether the text is one of `words`, which are separated by '|', in either case. */
bool gnn_is_one_of(const char *text, const char *words);

static inline int32_t gnn_cell_bytes(gnn_cell_type type)
{
    return type == GNN_CELL_FLOAT || type == GNN_CELL_TARGET ? sizeof(float) : sizeof(int64_t);
}

/* Both are for any type but text. */
static inline void gnn_cell_set_integer(gnn_cell_type type, void *cell, int64_t value)
{
    if (type == GNN_CELL_FLOAT || type == GNN_CELL_TARGET) *(float *)cell = (float)value;
    else if (type == GNN_CELL_DOUBLE) *(double *)cell = (double)value;
    else *(int64_t *)cell = type == GNN_CELL_SURVEY ? gnn_spell_number((double)value) : value;
}

/* Returns NULL, or what is wrong with the value. */
static inline const char *gnn_cell_set_real(gnn_cell_type type, void *cell, double value)
{
    if (type == GNN_CELL_SURVEY) {
        *(uint64_t *)cell = gnn_spell_number(value);
        return NULL;
    }
    if (type == GNN_CELL_LABEL && isnan(value)) value = -1;
    if (type == GNN_CELL_TARGET ? isinf(value) : !isfinite(value)) return "is not a finite number";
    if (type == GNN_CELL_FLOAT || type == GNN_CELL_TARGET) {
        *(float *)cell = (float)value;
        return isinf((float)value) ? "is too large for float32" : NULL;
    }
    if (type == GNN_CELL_DOUBLE) {
        *(double *)cell = value;
        return NULL;
    }
    if (fabs(value) >= 0x1p53) return "is too large";
    *(int64_t *)cell = (int64_t)value;
    return (double)(int64_t)value == value ? NULL : "is not a whole number";
}

#endif
