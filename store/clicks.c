#include "store/clicks.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "store/open_store.h"

enum { MAX_SHOWN = 8 }; /* of a list of names */

static const gnn_array *of_examples(const gnn_store *s, const char *name)
{
    return gnn_store_array(s, GNN_OF_TYPE, GNN_EXAMPLE_TYPE, name);
}

bool gnn_store_has_clicks(const gnn_store *s)
{
    return of_examples(s, GNN_CATEGORIES) != NULL;
}

static bool is_list_of(const json_t *list, json_type type, const gnn_array *one_a_column)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_typeof(json_array_get(list, i)) != type) return false;
    return json_is_array(list) && json_array_size(list) == (one_a_column ? (size_t)one_a_column->spec.width : 0);
}

static bool columns_fit(const gnn_store *s, json_t *columns)
{
    const gnn_array *features = of_examples(s, GNN_FEATURES);
    json_t *numeric, *categorical, *means = NULL, *deviations = NULL;
    const char *text, *scaling;
    if (json_unpack(columns, "{ss ss so so s?s s?s s?o s?o}", "format", &text, "scaling", &scaling, "numeric", &numeric,
                    "categorical", &categorical, "label", &text, "id", &text, "means", &means, "deviations",
                    &deviations))
        return false;
    return is_list_of(numeric, JSON_STRING, features) &&
           is_list_of(categorical, JSON_STRING, of_examples(s, GNN_CATEGORIES)) &&
           (strcmp(scaling, "standard") != 0 ||
            (is_list_of(means, JSON_REAL, features) && is_list_of(deviations, JSON_REAL, features)));
}

gnn_status gnn_clicks_columns(const gnn_store *s, json_t **out, gnn_error *err)
{
    const gnn_array *a = of_examples(s, GNN_COLUMNS);
    gnn_reader *reader = NULL;
    gnn_buffer text = {0};
    gnn_status rc = gnn_reader_open(s, GNN_IO_PREAD, NULL, &reader, err);
    if (!rc) rc = gnn_buffer_alloc(&text, (size_t)a->spec.n_rows, 1, err);
    if (!rc) rc = gnn_array_load(reader, a, 0, a->spec.n_rows, text.data, err);
    *out = rc ? NULL : json_loadb(text.data, (size_t)a->spec.n_rows, 0, NULL);
    gnn_buffer_free(&text);
    gnn_reader_close(reader);
    if (rc || columns_fit(s, *out)) return rc;
    json_decref(*out);
    *out = NULL;
    return gnn_damaged(err, s->path, "%s does not describe the arrays", gnn_array_key(a).text);
}

uint64_t gnn_clicks_fingerprint(const gnn_store *s)
{
    gnn_key key = 0;
    for (const gnn_array *a = s->catalog.arrays; a < s->catalog.arrays + s->catalog.n_arrays; a++)
        if (a->spec.owner == GNN_CATEGORY_TYPE || !strcmp(a->spec.name, GNN_COLUMNS))
            for (int64_t i = 0; i < a->n_chunks; i++) key = gnn_key_fold(key, a->chunks[i].checksum);
    return key;
}

static json_int_t count_rows(const gnn_store *s, const char *name)
{
    return of_examples(s, name) ? of_examples(s, name)->spec.n_rows : 0;
}

gnn_status gnn_clicks_summarize(const gnn_store *s, json_t *summary, gnn_error *err)
{
    json_t *columns;
    gnn_status rc = gnn_clicks_columns(s, &columns, err);
    if (rc) return rc;
    json_t *clicks = json_pack("{so sI sI sb sI sI sI}", "columns", columns, "rows", count_rows(s, GNN_CATEGORIES),
                               "categories", (json_int_t)s->catalog.types[GNN_CATEGORY_TYPE].n_nodes, "labelled",
                               of_examples(s, GNN_LABELS) != NULL, "train_rows", count_rows(s, GNN_TRAIN), "valid_rows",
                               count_rows(s, GNN_VALID), "test_rows", count_rows(s, GNN_TEST));
    return json_object_set_new(summary, "clicks", clicks) ? gnn_no_memory(err, s->path) : GNN_OK;
}

/* Quoted as in JSON, since a name may hold spaces and control characters. */
static void add_name(gnn_text *out, const json_t *name)
{
    char *quoted = json_dumps(name, JSON_ENCODE_ANY);
    gnn_text_add(out, " %s", quoted ? quoted : "?");
    free(quoted);
}

static void add_names(gnn_text *out, const json_t *columns, const char *key)
{
    const json_t *names = json_object_get(columns, key);
    const size_t n = json_array_size(names);
    if (!n && !json_is_string(names)) return;
    gnn_text_add(out, "%-11s", key);
    if (n) gnn_text_add(out, " %zu:", n);
    else add_name(out, names);
    for (size_t i = 0; i < n; i++)
        if (i + 1 < MAX_SHOWN || i + 1 == n) add_name(out, json_array_get(names, i));
        else if (i + 1 == MAX_SHOWN) gnn_text_add(out, " ...");
    if (!strcmp(key, "numeric")) gnn_text_add(out, ", scaling %s", gnn_event_text(columns, "scaling"));
    gnn_text_add(out, "\n");
}

void gnn_clicks_describe(const json_t *clicks, gnn_text *out)
{
#define COUNT(key) gnn_event_number(clicks, key)
    const json_t *columns = json_object_get(clicks, "columns");
    if (COUNT("rows") > 0)
        gnn_text_add(out, "rows        %.0f (%.0f train, %.0f valid, %.0f test)\n", COUNT("rows"), COUNT("train_rows"),
                     COUNT("valid_rows"), COUNT("test_rows"));
    if (!isnan(COUNT("clicked_rows"))) gnn_text_add(out, "clicked     %.0f\n", COUNT("clicked_rows"));
    if (json_is_true(json_object_get(clicks, "labelled"))) add_names(out, columns, "label");
    add_names(out, columns, "id");
    add_names(out, columns, "numeric");
    add_names(out, columns, "categorical");
    if (COUNT("categories") > 0)
        gnn_text_add(out, "categories  %.0f, with an unknown for each field\n", COUNT("categories"));
    if (COUNT("unknown_cells") > 0) gnn_text_add(out, "unknown     %.0f cells\n", COUNT("unknown_cells"));
}
