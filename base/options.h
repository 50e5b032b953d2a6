/* Option tables. One table per program drives its flags, its --help and its --config file. Each row fills one field of
 * a struct whose zero value means "all defaults". */
#ifndef GNN_BASE_OPTIONS_H
#define GNN_BASE_OPTIONS_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A number for which 0 is a choice, and so cannot mean the default. */
typedef struct gnn_real {
    bool set;
    double value;
} gnn_real;

/* The same for a whole number. */
typedef struct gnn_whole {
    bool set;
    int64_t value;
} gnn_whole;

/* "512M" or "2G" (powers of 1024) or, for a cache, "10%". */
typedef struct gnn_size {
    bool set, is_percent;
    double value;
} gnn_size;

typedef enum gnn_option_kind {
    GNN_OPT_FLAG,   /* bool */
    GNN_OPT_INT,    /* int64_t in [min, max] */
    GNN_OPT_WHOLE,  /* gnn_whole in [min, max] */
    GNN_OPT_REAL,   /* gnn_real in [min, max] */
    GNN_OPT_TIME,   /* gnn_real seconds, from "90", "90s", "30m" or "2h" */
    GNN_OPT_TEXT,   /* const char * */
    GNN_OPT_CHOICE, /* an int or enum: the position of the word in `value`, which reads "a|b|c" */
    GNN_OPT_SIZE,   /* gnn_size in bytes */
    GNN_OPT_CACHE,  /* gnn_size in bytes or percent */
} gnn_option_kind;

/* A table ends with a row whose name is NULL. */
typedef struct gnn_option {
    const char *name; /* without the dashes */
    gnn_option_kind kind;
    size_t offset;     /* of the field */
    const char *value; /* what --help shows after the name */
    const char *help;
    double min, max;
} gnn_option;

static inline double gnn_real_or(gnn_real number, double fallback)
{
    return number.set ? number.value : fallback;
}

/* The bytes that a size stands for, a percentage being one of `whole_bytes`. */
size_t gnn_size_bytes(gnn_size size, size_t whole_bytes);

/* Finds the row named by name[0..length), in which '_' may stand for '-'. The error suggests a near name. */
gnn_status gnn_option_find(const gnn_option *table, const char *name, size_t length, const gnn_option **out,
                           gnn_error *err);
/* Parses `text` into the option's field of `options`. A text option borrows it. */
gnn_status gnn_option_set(const gnn_option *option, const char *text, void *options, gnn_error *err);

/* The options that are not at their zero value, as an object of the texts that would set them. NULL without memory. */
json_t *gnn_options_json(const gnn_option *table, const void *options);
/* Such an object as the text of a --config file, to be released with gnn_free. NULL without memory. */
char *gnn_config_text(const json_t *texts);

/* A YAML mapping from option names to values; a list stands for its items joined by commas. */
typedef struct gnn_config gnn_config;

/* Another program's form of that file: sections, each a list that holds one mapping. A key is written "section.name".
 */
typedef struct gnn_dialect {
    const char *const *keys; /* all that may occur, then NULL */
    /* Sets our options with the three functions below. The first failure sticks, and later calls do nothing. */
    void (*translate)(gnn_config *c);
} gnn_dialect;

/* Applies the file to `options`, whose texts then live until *out is destroyed, which is due after a failure too. A
 * file that has a section of `dialect`, which may be NULL, is translated. */
gnn_status gnn_config_load(const char *path, const gnn_option *table, const gnn_dialect *dialect, void *options,
                           gnn_config **out, gnn_error *err);
void gnn_config_destroy(gnn_config *config);

/* A key's value. If it is absent or null, the result is `absent`; if that is NULL, it is "" and a failure. */
const char *gnn_config_get(gnn_config *c, const char *key, const char *absent);
/* Sets one of our options, and blames `key` for a bad text. */
void gnn_config_set(gnn_config *c, const char *option, const char *text, const char *key);
/* Names the file, the key and its line, or that of its section if it is absent. */
void gnn_config_fail(gnn_config *c, const char *key, const char *format, ...) __attribute__((format(printf, 3, 4)));

#endif
