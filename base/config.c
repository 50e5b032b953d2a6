/* Options from a YAML file, in our own form or in a dialect's. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/guard.h"
#include "base/memory.h"
#include "base/options.h"

/* A dialect's section, which has no text, or a key of one. */
typedef struct entry {
    const char *key;
    size_t length, line;
    const char *text;
} entry;

struct gnn_config {
    char **texts;
    size_t n_texts;

    /* While it loads: */
    const char *path;
    const gnn_option *table;
    void *options;
    entry *entries;
    size_t n_entries;
    gnn_status rc;
    gnn_error *err;
};

/* Below, NULL also stands for a value of the wrong shape, so a want of memory is left with the guard. */
static void *checked(void *block)
{
    gnn_error cause;
    if (!block) gnn_probe_fails(gnn_fail(&cause, GNN_ENOMEM, "out of memory"), &cause);
    return block;
}

/* Takes over `text`. Returns NULL if that is NULL, or without memory. */
static const char *keep(gnn_config *c, char *text)
{
    char **texts = text ? checked(gnn_realloc(c->texts, c->n_texts + 1, sizeof *texts)) : NULL;
    if (texts) return (c->texts = texts)[c->n_texts++] = text;
    gnn_free(text);
    return NULL;
}

/* A scalar's text, or a list of scalars joined by commas; NULL for anything else. */
static char *value_text(yaml_document_t *document, const yaml_node_t *node)
{
    if (node->type == YAML_SCALAR_NODE) return checked(gnn_format("%s", (const char *)node->data.scalar.value));
    if (node->type != YAML_SEQUENCE_NODE) return NULL;
    char *text = checked(gnn_format("%s", ""));
    for (yaml_node_item_t *i = node->data.sequence.items.start; text && i < node->data.sequence.items.top; i++) {
        const yaml_node_t *item = yaml_document_get_node(document, *i);
        char *longer =
            item->type == YAML_SCALAR_NODE
                ? checked(gnn_format("%s%s%s", text, *text ? "," : "", (const char *)item->data.scalar.value))
                : NULL;
        gnn_free(text);
        text = longer;
    }
    return text;
}

static gnn_status apply_pair(gnn_config *c, yaml_document_t *document, const yaml_node_pair_t *pair, gnn_error *err)
{
    const yaml_node_t *key = yaml_document_get_node(document, pair->key);
    if (key->type != YAML_SCALAR_NODE) return gnn_fail(err, GNN_EUSAGE, "expected the name of an option");
    const gnn_option *option;
    gnn_status rc =
        gnn_option_find(c->table, (const char *)key->data.scalar.value, key->data.scalar.length, &option, err);
    if (rc) return rc;
    const char *text = keep(c, value_text(document, yaml_document_get_node(document, pair->value)));
    if (!text) return gnn_fail(err, GNN_EUSAGE, "%s: expected a value or a list of values", option->name);
    return gnn_option_set(option, text, c->options, err);
}

static const entry *find_entry(const gnn_config *c, const char *key, size_t length)
{
    for (const entry *e = c->entries; e < c->entries + c->n_entries; e++)
        if (e->length == length && !strncmp(e->key, key, length)) return e;
    return NULL;
}

void gnn_config_fail(gnn_config *c, const char *key, const char *format, ...)
{
    if (c->rc) return;
    gnn_error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);
    const entry *e = find_entry(c, key, strlen(key));
    if (!e) e = find_entry(c, key, strcspn(key, "."));
    c->rc = gnn_fail(c->err, GNN_EUSAGE, "%s: line %zu: %s: %s", c->path, e ? e->line : 1, key, cause.message);
}

const char *gnn_config_get(gnn_config *c, const char *key, const char *absent)
{
    const entry *e = find_entry(c, key, strlen(key));
    if (e && *e->text && strcmp(e->text, "~") != 0 && strcasecmp(e->text, "null") != 0) return e->text;
    if (!absent) gnn_config_fail(c, key, "a value is required");
    return absent ? absent : "";
}

void gnn_config_set(gnn_config *c, const char *option, const char *text, const char *key)
{
    const gnn_option *row;
    gnn_error cause;
    if (c->rc) return;
    if (gnn_option_find(c->table, option, strlen(option), &row, &cause) ||
        gnn_option_set(row, text, c->options, &cause))
        gnn_config_fail(c, key, "%s", cause.message);
}

static const char *name_of(yaml_document_t *document, const yaml_node_pair_t *pair)
{
    const yaml_node_t *key = yaml_document_get_node(document, pair->key);
    return key->type == YAML_SCALAR_NODE ? (const char *)key->data.scalar.value : "?";
}

/* The dialect's key that is `name`, or with `ends_with` '.' the first of the section of that name. */
static const char *find_key(const gnn_dialect *d, const char *name, char ends_with)
{
    for (const char *const *key = d->keys; *key; key++)
        if (!strncmp(*key, name, strlen(name)) && (*key)[strlen(name)] == ends_with) return *key;
    return NULL;
}

/* NULL unless the pair's value is a mapping, or a list that starts with one, which no option of ours has. */
static const yaml_node_t *mapping_of(yaml_document_t *document, const yaml_node_pair_t *pair)
{
    const yaml_node_t *node = yaml_document_get_node(document, pair->value);
    if (node->type == YAML_SEQUENCE_NODE && node->data.sequence.items.start < node->data.sequence.items.top)
        node = yaml_document_get_node(document, *node->data.sequence.items.start);
    return node->type == YAML_MAPPING_NODE ? node : NULL;
}

static void add_entry(gnn_config *c, const gnn_dialect *d, const char *name, const yaml_node_t *at, const char *text)
{
    const char *key = find_key(d, name, text ? '\0' : '.');
    size_t line = at->start_mark.line + 1;
    if (key && !find_entry(c, name, strlen(name))) c->entries[c->n_entries++] = (entry){key, strlen(name), line, text};
    else
        c->rc = gnn_fail(c->err, GNN_EUSAGE, "%s: line %zu: %s: %s", c->path, line, name,
                         key ? "given twice" : "unknown key");
}

static void read_section(gnn_config *c, const gnn_dialect *d, yaml_document_t *document,
                         const yaml_node_pair_t *section)
{
    const char *name = name_of(document, section);
    add_entry(c, d, name, yaml_document_get_node(document, section->key), NULL);
    const yaml_node_t *list = yaml_document_get_node(document, section->value), *map = mapping_of(document, section);
    if (!map || map == list || list->data.sequence.items.top - list->data.sequence.items.start > 1) {
        gnn_config_fail(c, name, "expected a list of one mapping, whose first line alone starts with '-'");
        return;
    }
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top && !c->rc;
         pair++) {
        char key[128];
        snprintf(key, sizeof key, "%s.%s", name, name_of(document, pair));
        const char *text = keep(c, value_text(document, yaml_document_get_node(document, pair->value)));
        add_entry(c, d, key, yaml_document_get_node(document, pair->key), text ? text : "");
        if (!text) gnn_config_fail(c, key, "expected a value or a list of values");
    }
}

static gnn_status translate(gnn_config *c, const gnn_dialect *d, yaml_document_t *document, const yaml_node_t *root)
{
    size_t n_keys = 0;
    while (d->keys[n_keys]) n_keys++;
    c->entries = gnn_calloc(2 * n_keys, sizeof *c->entries); /* Each might have a section to itself. */
    if (!c->entries) return gnn_fail(c->err, GNN_ENOMEM, "%s: out of memory", c->path);
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start; pair < root->data.mapping.pairs.top && !c->rc;
         pair++)
        read_section(c, d, document, pair);
    if (!c->rc) d->translate(c);
    return c->rc;
}

static gnn_status apply_document(gnn_config *c, const gnn_dialect *d, yaml_document_t *document)
{
    const yaml_node_t *root = yaml_document_get_root_node(document);
    if (!root) return GNN_OK;
    if (root->type != YAML_MAPPING_NODE)
        return gnn_fail(c->err, GNN_EUSAGE, "%s: expected lines of 'name: value'", c->path);
    const yaml_node_pair_t *first = root->data.mapping.pairs.start, *end = root->data.mapping.pairs.top;
    for (const yaml_node_pair_t *pair = first; d && pair < end; pair++)
        if (find_key(d, name_of(document, pair), '.') && mapping_of(document, pair))
            return translate(c, d, document, root);
    for (const yaml_node_pair_t *pair = first; pair < end; pair++) {
        gnn_error cause;
        gnn_status rc = apply_pair(c, document, pair, &cause);
        size_t line = yaml_document_get_node(document, pair->key)->start_mark.line + 1;
        if (rc) return gnn_fail(c->err, rc, "%s: line %zu: %s", c->path, line, cause.message);
    }
    return GNN_OK;
}

static gnn_status load(yaml_parser_t *parser, const char *path, yaml_document_t *document, gnn_error *err)
{
    if (yaml_parser_load(parser, document)) return GNN_OK;
    if (ferror(parser->input.file)) return gnn_fail_errno(err, "%s: cannot read", path);
    if (!parser->problem) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    return gnn_fail(err, GNN_EUSAGE, "%s: line %zu: %s", path, parser->problem_mark.line + 1, parser->problem);
}

/* Options in a later document would be lost without a word. An empty one, after a closing "---", is harmless. */
static gnn_status expect_end(yaml_parser_t *parser, const char *path, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (bool more = true; more && !rc;) {
        yaml_document_t document;
        rc = load(parser, path, &document, err);
        if (rc) break;
        const yaml_node_t *root = yaml_document_get_root_node(&document);
        more = root != NULL;
        if (root && (root->type != YAML_SCALAR_NODE || root->data.scalar.length))
            rc = gnn_fail(err, GNN_EUSAGE, "%s: line %zu: expected one document; remove the '---' above", path,
                          root->start_mark.line + 1);
        yaml_document_delete(&document);
    }
    return rc;
}

gnn_status gnn_config_load(const char *path, const gnn_option *table, const gnn_dialect *dialect, void *options,
                           gnn_config **out, gnn_error *err)
{
    yaml_parser_t parser;
    *out = gnn_calloc(1, sizeof **out);
    if (!*out || !yaml_parser_initialize(&parser)) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    **out = (gnn_config){.path = path, .table = table, .options = options, .err = err};
    FILE *file = fopen(path, "re");
    gnn_status rc = file ? GNN_OK : gnn_fail_errno(err, "%s: cannot open", path);
    if (file) {
        yaml_document_t document;
        yaml_parser_set_input_file(&parser, file);
        rc = load(&parser, path, &document, err);
        if (!rc) {
            rc = apply_document(*out, dialect, &document);
            yaml_document_delete(&document);
        }
        if (!rc) rc = expect_end(&parser, path, err);
        fclose(file);
    }
    yaml_parser_delete(&parser);
    return rc;
}

void gnn_config_destroy(gnn_config *config)
{
    if (!config) return;
    for (size_t i = 0; i < config->n_texts; i++) gnn_free(config->texts[i]);
    gnn_free(config->texts);
    gnn_free(config->entries);
    gnn_free(config);
}

char *gnn_config_text(const json_t *texts)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyz0123456789.-+";
    char *text = gnn_format("%s", "");
    const char *name;
    const json_t *value;
    json_object_foreach ((json_t *)texts, name, value) {
        const char *word = json_string_value(value);
        char *quoted = json_dumps(value, JSON_ENCODE_ANY); /* A JSON string is also one of YAML's. */
        bool is_plain = !word[strspn(word, plain)] && strcmp(word, "-") != 0;
        char *longer = text && quoted ? gnn_format("%s%s: %s\n", text, name, is_plain ? word : quoted) : NULL;
        gnn_free(quoted);
        gnn_free(text);
        text = longer;
    }
    return text;
}
