/* Finds the column for each name that the flags, the format or another store gives. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "ingest/clicks_build.h"

enum { MAX_NAME_BYTES = 255, MAX_LISTED = 12 };

static const char *const keys[GNN_CLICK_ROLES] = {"label", "id", "numeric", "categorical"};
static const char *const scalings[] = {"", "standard", "log", "none"};

typedef struct place {
    gnn_click_file *file;
    int64_t column;
} place;

/* Returns how many columns have the name or, if none has, have it in another case. */
static int find(gnn_clicks_build *b, const char *name, size_t length, place *out)
{
    int n = 0;
    for (int folded = 0; folded < 2 && !n; folded++)
        for (gnn_click_file *f = b->files; f < b->files + GNN_COUNT_OF(b->files); f++)
            for (size_t i = 0; i < json_array_size(f->names); i++) {
                const char *own = json_string_value(json_array_get(f->names, i));
                if (!(folded ? strncasecmp : strncmp)(own, name, length) && !own[length])
                    *out = (place){f, (int64_t)i}, n++;
            }
    return n;
}

static gnn_status need(gnn_clicks_build *b, gnn_click_role role, const char *name, size_t length, place *out,
                       gnn_error *err)
{
    const int n = find(b, name, length, out);
    if (n == 1) /* The categories' ids start with the name, so it must be spelled as it was asked for. */
        return json_array_set_new(out->file->names, (size_t)out->column, json_stringn(name, length))
                   ? gnn_fail(err, GNN_ENOMEM, "out of memory")
                   : GNN_OK;
    if (n)
        return gnn_fail(err, GNN_EINPUT, "%s: %d columns are named '%s'", b->source, n, gnn_excerpt(name, length).text);
    gnn_text all = {0};
    const json_t *names = b->files->names;
    for (size_t i = 0; i < json_array_size(names) && i < MAX_LISTED; i++)
        gnn_text_add(&all, "%s'%s'", i ? ", " : "", gnn_excerpt_text(json_string_value(json_array_get(names, i))).text);
    gnn_error_set(err, "%s: has no column named '%s' (%s); it has %s%s", b->source, gnn_excerpt(name, length).text,
                  keys[role], all.data ? all.data : "none", json_array_size(names) > MAX_LISTED ? ", ..." : "");
    gnn_free(all.data);
    return GNN_EINPUT;
}

static gnn_status take(gnn_clicks_build *b, gnn_click_role role, place p, gnn_error *err)
{
    gnn_click_columns *c = &b->roles[role];
    const char *name = json_string_value(json_array_get(p.file->names, (size_t)p.column));
    for (int other = 0; other < GNN_CLICK_ROLES; other++)
        for (int64_t i = 0; b->roles[other].file == p.file && i < b->roles[other].n; i++)
            if (b->roles[other].at[i] == p.column)
                return gnn_fail(err, GNN_EUSAGE, "column '%s' is named twice, as %s and as %s",
                                gnn_excerpt_text(name).text, keys[other], keys[role]);
    if (c->n == GNN_MAX_CLICK_COLUMNS || (c->n && c->file != p.file))
        return gnn_fail(err, GNN_EUSAGE, "--%s takes up to %d columns, of one file", keys[role], GNN_MAX_CLICK_COLUMNS);
    if (!c->at && !(c->at = gnn_calloc(GNN_MAX_CLICK_COLUMNS, sizeof *c->at)))
        return gnn_fail(err, GNN_ENOMEM, "out of memory");
    c->file = p.file;
    c->at[c->n++] = p.column;
    return GNN_OK;
}

static gnn_status take_named(gnn_clicks_build *b, gnn_click_role role, const char *name, gnn_error *err)
{
    place p;
    gnn_status rc = need(b, role, name, strlen(name), &p, err);
    return rc ? rc : take(b, role, p, err);
}

/* An item is a name, or FIRST..LAST. */
static gnn_status take_item(gnn_clicks_build *b, gnn_click_role role, const char *item, size_t length, gnn_error *err)
{
    place first, last;
    const char *dots = find(b, item, length, &first) ? NULL : memmem(item, length, "..", 2);
    gnn_status rc = need(b, role, item, dots ? (size_t)(dots - item) : length, &first, err);
    if (rc || !dots) return rc ? rc : take(b, role, first, err);
    rc = need(b, role, dots + 2, length - (size_t)(dots + 2 - item), &last, err);
    if (!rc && (last.file != first.file || last.column < first.column))
        rc = gnn_fail(err, GNN_EUSAGE, "--%s: '%s' runs backwards", keys[role], gnn_excerpt(item, length).text);
    for (; !rc && first.column <= last.column; first.column++) rc = take(b, role, first, err);
    return rc;
}

static gnn_status take_list(gnn_clicks_build *b, gnn_click_role role, const char *list, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (size_t length; *list && !rc; list += length + (list[length] == ',')) {
        list += strspn(list, " ");
        length = strcspn(list, ",");
        rc = take_item(b, role, list, length, err);
    }
    return rc;
}

static gnn_status take_default(gnn_clicks_build *b, gnn_click_role role, gnn_error *err)
{
    if (!strcmp(b->format, "criteo")) return take_list(b, role, role == GNN_CLICK_NUMERIC ? "I1..I13" : "C1..C26", err);
    gnn_click_file *f = &b->files[role == GNN_CLICK_NUMERIC];
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; !strcmp(b->format, "npy") && i < f->stream->n_columns && !rc; i++)
        rc = take(b, role, (place){f, i}, err);
    return rc;
}

/* A category's id is "NAME=VALUE", and an unknown's "NAME", so no two may be alike. */
static gnn_status check_fields(const gnn_clicks_build *b, gnn_error *err)
{
    const gnn_click_columns *c = &b->roles[GNN_CLICK_CATEGORICAL];
    if (!c->n) return gnn_fail(err, GNN_EUSAGE, "--categorical must name a column of %s", b->source);
    for (int64_t i = 0; i < c->n; i++) {
        const char *name = gnn_click_name(c, i);
        const size_t length = strlen(name);
        bool fits = length && length <= MAX_NAME_BYTES;
        for (int64_t j = 0; j < c->n && fits; j++)
            fits = strncmp(gnn_click_name(c, j), name, length) != 0 || gnn_click_name(c, j)[length] != '=';
        if (!fits)
            return gnn_fail(err, GNN_EINPUT,
                            "%s: rename column '%s': a name has 1 to %d bytes, and no other starts with it and '='",
                            b->source, gnn_excerpt_text(name).text, MAX_NAME_BYTES);
    }
    return GNN_OK;
}

static gnn_status record(gnn_clicks_build *b, gnn_error *err)
{
    b->out.columns =
        json_pack("{ss ss s[] s[]}", "format", b->format, "scaling", scalings[b->scaling], "numeric", "categorical");
    int failed = !b->out.columns;
    for (int role = 0; role < GNN_CLICK_ROLES; role++)
        for (int64_t i = 0; i < b->roles[role].n; i++) {
            json_t *name = json_string(gnn_click_name(&b->roles[role], i));
            failed |= role < GNN_CLICK_NUMERIC
                          ? json_object_set_new(b->out.columns, keys[role], name)
                          : json_array_append_new(json_object_get(b->out.columns, keys[role]), name);
        }
    return failed ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
}

static void note_unused(const gnn_clicks_build *b)
{
    int64_t n_unused = (int64_t)json_array_size(b->files->names);
    for (int role = 0; role < GNN_CLICK_ROLES; role++) n_unused -= b->roles[role].n;
    if (n_unused > 0 && !strcmp(b->format, "table"))
        gnn_note(b->out.job.observer, "%s: no flag names %" PRId64 " of its columns, which are left out", b->source,
                 n_unused);
}

static gnn_status follow_flags(gnn_clicks_build *b, gnn_error *err)
{
    const gnn_clicks_options *o = &b->options->clicks;
    const bool is_table = !strcmp(b->format, "table"), is_text = !strcmp(b->format, "criteo");
    if (is_table && (!o->label || !o->categorical))
        return gnn_fail(err, GNN_EUSAGE,
                        "a table of clicks needs --label and --categorical, or --like; for a graph, see --labels");
    if (is_text && b->files->stream->n_columns == GNN_CRITEO_NUMERIC + GNN_CRITEO_FIELDS)
        return gnn_fail(err, GNN_EINPUT, "%s: its rows have 39 values and so no label; to score them, add --like STORE",
                        b->source);
    gnn_status rc = take_named(b, GNN_CLICK_LABEL, o->label ? o->label : "label", err);
    if (!rc && o->id) rc = take_named(b, GNN_CLICK_ID, o->id, err);
    for (gnn_click_role role = GNN_CLICK_NUMERIC; role < GNN_CLICK_ROLES && !rc; role++) {
        const char *list = role == GNN_CLICK_NUMERIC ? o->numeric : o->categorical;
        rc = list ? take_list(b, role, list, err) : take_default(b, role, err);
    }
    b->scaling = o->scaling ? o->scaling
                 : is_table ? GNN_SCALING_STANDARD
                 : is_text  ? GNN_SCALING_LOG
                            : GNN_SCALING_NONE;
    if (!rc) rc = check_fields(b, err);
    if (!rc) note_unused(b);
    return rc ? rc : record(b, err);
}

static gnn_status follow_like(gnn_clicks_build *b, gnn_error *err)
{
    const char *given[] = {b->options->clicks.label, b->options->clicks.id};
    gnn_status rc = GNN_OK;
    for (gnn_click_role role = 0; role < GNN_CLICK_ROLES && !rc; role++) {
        const json_t *names = json_object_get(b->out.columns, keys[role]);
        if (role < GNN_CLICK_NUMERIC && given[role]) rc = take_named(b, role, given[role], err);
        else if (json_is_string(names) && find(b, json_string_value(names), json_string_length(names), &(place){0}))
            rc = take_named(b, role, json_string_value(names), err);
        for (size_t i = 0; i < json_array_size(names) && !rc; i++)
            rc = take_named(b, role, json_string_value(json_array_get(names, i)), err);
    }
    for (size_t i = GNN_SCALING_STANDARD; i < GNN_COUNT_OF(scalings); i++)
        if (!strcmp(scalings[i], gnn_event_text(b->out.columns, "scaling"))) b->scaling = (gnn_scaling)i;
    if (!rc && !b->scaling)
        return gnn_fail(err, GNN_EINPUT, "%s: its scaling needs a newer gnnstream", gnn_store_path(b->like));
    return rc ? rc : check_fields(b, err);
}

gnn_status gnn_clicks_find_columns(gnn_clicks_build *b, gnn_error *err)
{
    return (b->like ? follow_like : follow_flags)(b, err);
}
