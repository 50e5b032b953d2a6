#include "base/options.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum { MAX_NAME = 64 };

size_t gnn_size_bytes(gnn_size size, size_t whole_bytes)
{
    return (size_t)(size.is_percent ? size.value / 100 * (double)whole_bytes : size.value);
}

static int64_t edit_distance(const char *known, const char *typed, size_t length)
{
    int64_t row[MAX_NAME + 1];
    for (size_t j = 0; j <= length; j++) row[j] = (int64_t)j;
    for (; *known; known++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool same = *known == (typed[j - 1] == '_' ? '-' : typed[j - 1]);
            int64_t best = gnn_min(diagonal + !same, gnn_min(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

gnn_status gnn_option_find(const gnn_option *table, const char *name, size_t length, const gnn_option **out,
                           gnn_error *err)
{
    if (length > MAX_NAME) length = MAX_NAME;
    const gnn_option *nearest = NULL;
    int64_t distance = 3;
    for (const gnn_option *o = table; o->name; o++) {
        int64_t d = edit_distance(o->name, name, length);
        if (d < distance) distance = d, nearest = o;
    }
    *out = nearest;
    if (!nearest) return gnn_fail(err, GNN_EUSAGE, "unknown option --%.*s; see --help", (int)length, name);
    if (distance == 0) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "unknown option --%.*s; did you mean --%s?", (int)length, name, nearest->name);
}

static gnn_status set_flag(const gnn_option *o, const char *text, bool *field, gnn_error *err)
{
    *field = !strcasecmp(text, "true") || !strcasecmp(text, "yes");
    if (*field || !strcasecmp(text, "false") || !strcasecmp(text, "no")) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--%s: expected true or false, not '%s'", o->name, text);
}

static gnn_status set_int(const gnn_option *o, const char *text, int64_t *field, gnn_error *err)
{
    char *end;
    errno = 0;
    *field = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && (double)*field >= o->min && (double)*field <= o->max) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--%s: expected a whole number from %.0f to %.0f, not '%s'", o->name, o->min,
                    o->max, text);
}

static gnn_status set_real(const gnn_option *o, const char *text, gnn_real *field, gnn_error *err)
{
    char *end;
    *field = (gnn_real){true, strtod(text, &end)};
    if (end != text && !*end && field->value >= o->min && field->value <= o->max) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--%s: expected a number from %g to %g, not '%s'", o->name, o->min, o->max, text);
}

static gnn_status set_time(const gnn_option *o, const char *text, gnn_real *field, gnn_error *err)
{
    char *end;
    double value = strtod(text, &end);
    double unit = !strcmp(end, "h") ? 3600 : !strcmp(end, "m") ? 60 : !strcmp(end, "s") || !*end;
    *field = (gnn_real){true, value * unit};
    if (field->value > 0 && isfinite(field->value)) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--%s: expected a time such as 90s, 30m or 2h, not '%s'", o->name, text);
}

static gnn_status set_choice(const gnn_option *o, const char *text, int *field, gnn_error *err)
{
    const char *word = o->value;
    for (int position = 0; *word; position++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(text) && !strncasecmp(word, text, length)) {
            *field = position;
            return GNN_OK;
        }
        word += length + (word[length] == '|');
    }
    return gnn_fail(err, GNN_EUSAGE, "--%s: expected one of %s, not '%s'", o->name, o->value, text);
}

static gnn_status set_size(const gnn_option *o, const char *text, gnn_size *field, gnn_error *err)
{
    static const char units[] = "KMGT";
    char *end;
    *field = (gnn_size){.set = true, .value = strtod(text, &end)};
    bool valid = end != text && field->value >= 0;
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) field->value = ldexp(field->value, 10 * (int)(unit - units + 1)), end++;
    field->is_percent = o->kind == GNN_OPT_CACHE && !unit && !strcmp(end, "%");
    if (field->is_percent) valid = valid && field->value <= 100;
    else valid = valid && field->value < 0x1p62 && (!*end || !strcasecmp(end, "B") || (unit && !strcasecmp(end, "iB")));
    if (valid) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--%s: expected a size such as 512M or 2G%s, not '%s'", o->name,
                    o->kind == GNN_OPT_CACHE ? ", or 0% to 100%" : "", text);
}

gnn_status gnn_option_set(const gnn_option *option, const char *text, void *options, gnn_error *err)
{
    void *field = (char *)options + option->offset;
    switch (option->kind) {
    case GNN_OPT_FLAG: return set_flag(option, text, field, err);
    case GNN_OPT_INT: return set_int(option, text, field, err);
    case GNN_OPT_WHOLE:
        ((gnn_whole *)field)->set = true;
        return set_int(option, text, &((gnn_whole *)field)->value, err);
    case GNN_OPT_REAL: return set_real(option, text, field, err);
    case GNN_OPT_TIME: return set_time(option, text, field, err);
    case GNN_OPT_CHOICE: return set_choice(option, text, field, err);
    case GNN_OPT_SIZE:
    case GNN_OPT_CACHE: return set_size(option, text, field, err);
    case GNN_OPT_TEXT: break;
    }
    *(const char **)field = text;
    return *text ? GNN_OK : gnn_fail(err, GNN_EUSAGE, "--%s: the value is empty", option->name);
}

/* With as few digits as read back exactly. */
static json_t *number_text(double value, const char *unit)
{
    char text[32];
    for (int digits = 15; digits == 15 || strtod(text, NULL) != value; digits++)
        snprintf(text, sizeof text, "%.*g", digits, value);
    return json_sprintf("%s%s", text, unit);
}

static json_t *choice_text(const char *words, int position)
{
    while (position--) words = strchr(words, '|') + 1;
    return json_stringn(words, strcspn(words, "|"));
}

/* JSON cannot hold a path that is not UTF-8. Its outline keeps a recorded run from being repeated without the option.
 */
static json_t *free_text(const char *text)
{
    json_t *json = json_string(text);
    char *outline = text && !json ? gnn_format("%s", text) : NULL;
    if (!outline) return json;
    for (char *c = outline; *c; c++) *c = isascii(*c) ? *c : '?';
    json = json_string(outline);
    gnn_free(outline);
    return json;
}

static json_t *option_text(const gnn_option *o, const void *field)
{
    const gnn_whole *whole = field;
    const gnn_real *real = field;
    const gnn_size *size = field;
    switch (o->kind) {
    case GNN_OPT_FLAG: return *(const bool *)field ? json_string("true") : NULL;
    case GNN_OPT_INT: return *(const int64_t *)field ? json_sprintf("%lld", (long long)*(const int64_t *)field) : NULL;
    case GNN_OPT_WHOLE: return whole->set ? json_sprintf("%lld", (long long)whole->value) : NULL;
    case GNN_OPT_REAL:
    case GNN_OPT_TIME: return real->set ? number_text(real->value, "") : NULL;
    case GNN_OPT_CHOICE: return *(const int *)field ? choice_text(o->value, *(const int *)field) : NULL;
    case GNN_OPT_SIZE:
    case GNN_OPT_CACHE: return size->set ? number_text(size->value, size->is_percent ? "%" : "") : NULL;
    case GNN_OPT_TEXT: break;
    }
    return free_text(*(const char *const *)field);
}

json_t *gnn_options_json(const gnn_option *table, const void *options)
{
    json_t *texts = json_object();
    for (const gnn_option *o = table; o->name; o++) /* Jansson leaves out a NULL value. */
        json_object_set_new(texts, o->name, option_text(o, (const char *)options + o->offset));
    return texts;
}
