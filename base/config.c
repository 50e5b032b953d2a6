/* Options from a YAML file. */
#include <stdio.h>
#include <string.h>
#include <yaml.h>

#include "base/memory.h"
#include "base/options.h"

struct gnn_config {
    char **texts;
    size_t n_texts;
};

/* A scalar's text, or a list of scalars joined by commas; NULL for anything else. */
static char *value_text(yaml_document_t *document, const yaml_node_t *node)
{
    if (node->type == YAML_SCALAR_NODE) return gnn_format("%s", (const char *)node->data.scalar.value);
    if (node->type != YAML_SEQUENCE_NODE) return NULL;
    char *text = gnn_format("%s", "");
    for (yaml_node_item_t *i = node->data.sequence.items.start; text && i < node->data.sequence.items.top; i++) {
        const yaml_node_t *item = yaml_document_get_node(document, *i);
        char *longer = item->type == YAML_SCALAR_NODE
                           ? gnn_format("%s%s%s", text, *text ? "," : "", (const char *)item->data.scalar.value)
                           : NULL;
        gnn_free(text);
        text = longer;
    }
    return text;
}

static gnn_status apply_pair(gnn_config *config, yaml_document_t *document, const yaml_node_pair_t *pair,
                             const gnn_option *table, void *options, gnn_error *err)
{
    const yaml_node_t *key = yaml_document_get_node(document, pair->key);
    if (key->type != YAML_SCALAR_NODE) return gnn_fail(err, GNN_EUSAGE, "expected the name of an option");
    const gnn_option *option;
    gnn_status rc = gnn_option_find(table, (const char *)key->data.scalar.value, key->data.scalar.length, &option, err);
    if (rc) return rc;
    char *text = config->texts[config->n_texts++] = value_text(document, yaml_document_get_node(document, pair->value));
    if (!text) return gnn_fail(err, GNN_EUSAGE, "%s: expected a value or a list of values", option->name);
    return gnn_option_set(option, text, options, err);
}

static gnn_status apply_document(gnn_config *config, const char *path, yaml_document_t *document,
                                 const gnn_option *table, void *options, gnn_error *err)
{
    const yaml_node_t *root = yaml_document_get_root_node(document);
    if (!root) return GNN_OK;
    if (root->type != YAML_MAPPING_NODE) return gnn_fail(err, GNN_EUSAGE, "%s: expected lines of 'name: value'", path);
    const yaml_node_pair_t *pair = root->data.mapping.pairs.start, *end = root->data.mapping.pairs.top;
    config->texts = gnn_calloc((size_t)(end - pair), sizeof *config->texts);
    if (!config->texts) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    for (; pair < end; pair++) {
        gnn_error cause;
        gnn_status rc = apply_pair(config, document, pair, table, options, &cause);
        size_t line = yaml_document_get_node(document, pair->key)->start_mark.line + 1;
        if (rc) return gnn_fail(err, rc, "%s: line %zu: %s", path, line, cause.message);
    }
    return GNN_OK;
}

static gnn_status load(yaml_parser_t *parser, const char *path, yaml_document_t *document, gnn_error *err)
{
    if (yaml_parser_load(parser, document)) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "%s: line %zu: %s", path, parser->problem_mark.line + 1,
                    parser->problem ? parser->problem : "out of memory");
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

gnn_status gnn_config_load(const char *path, const gnn_option *table, void *options, gnn_config **out, gnn_error *err)
{
    yaml_parser_t parser;
    *out = gnn_calloc(1, sizeof **out);
    if (!*out || !yaml_parser_initialize(&parser)) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    FILE *file = fopen(path, "re");
    gnn_status rc = file ? GNN_OK : gnn_fail_errno(err, "%s: cannot open", path);
    if (file) {
        yaml_document_t document;
        yaml_parser_set_input_file(&parser, file);
        rc = load(&parser, path, &document, err);
        if (!rc) {
            rc = apply_document(*out, path, &document, table, options, err);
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
