#include "ingest/yaml_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ingest/decimal.h"
#include "ingest/input.h"
#include "ingest/stream.h"

static void fail_line(gnn_yaml *y, size_t line, const char *problem)
{
    if (!y->rc) y->rc = gnn_fail(y->err, GNN_EINPUT, "%s: line %zu: %s", y->path, line + 1, problem);
}

void gnn_yaml_fail(gnn_yaml *y, gnn_yaml_node at, const char *format, ...)
{
    gnn_error cause;
    va_list args;
    va_start(args, format);
    vsnprintf(cause.message, sizeof cause.message, format, args);
    va_end(args);
    fail_line(y, at ? at->start_mark.line : 0, cause.message);
}

/* Bad bytes are found ahead of the scanner, and have an offset but no line. */
static void fail_parser(gnn_yaml *y, const yaml_parser_t *parser, const char *text)
{
    size_t line = parser->error == YAML_READER_ERROR ? 0 : parser->problem_mark.line;
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++) line += text[i] == '\n';
    if (parser->problem) fail_line(y, line, parser->problem);
    else if (!y->rc) y->rc = gnn_fail(y->err, GNN_ENOMEM, "%s: out of memory", y->path);
}

/* Runs before the tree is built, as libyaml itself has no limits. */
static void check_limits(gnn_yaml *y, yaml_parser_t *parser, const char *text)
{
    int depth = 0, n_aliases = 0, n_documents = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; !y->rc && type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) {
            fail_parser(y, parser, text);
            return;
        }
        const size_t line = event.start_mark.line;
        type = event.type;
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        if (depth > GNN_YAML_DEPTH) fail_line(y, line, "nested past the limit of 16 levels");
        if (type == YAML_ALIAS_EVENT && ++n_aliases > GNN_YAML_ALIASES)
            fail_line(y, line, "past the limit of 64 aliases");
        if (type == YAML_DOCUMENT_START_EVENT && n_documents++) fail_line(y, line, "a second document starts");
        for (size_t i = 0; type == YAML_SCALAR_EVENT && i < event.data.scalar.length; i++)
            if (!event.data.scalar.value[i]) fail_line(y, line, "a text holds NUL");
        yaml_event_delete(&event);
    }
}

static void load_tree(gnn_yaml *y, yaml_parser_t *parser, const char *text)
{
    if (!yaml_parser_load(parser, &y->document)) fail_parser(y, parser, text);
    gnn_yaml_node root = y->rc ? NULL : yaml_document_get_root_node(&y->document);
    if (root && root->type == YAML_MAPPING_NODE) y->root = root;
    else gnn_yaml_fail(y, root, "expected lines of 'name: value'");
}

static void parse(gnn_yaml *y, const char *text, size_t bytes, void (*pass)(gnn_yaml *, yaml_parser_t *, const char *))
{
    yaml_parser_t parser;
    if (!y->rc && !yaml_parser_initialize(&parser)) y->rc = gnn_fail(y->err, GNN_ENOMEM, "%s: out of memory", y->path);
    if (y->rc) return;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, bytes);
    pass(y, &parser, text);
    yaml_parser_delete(&parser);
}

void gnn_yaml_open(gnn_yaml *y, const char *path, gnn_error *err)
{
    *y = (gnn_yaml){.path = path, .err = err};
    gnn_input *in = NULL;
    size_t bytes = 0;
    char *text = gnn_calloc(GNN_YAML_BYTES + 1, 1);
    y->rc = text ? gnn_input_open(path, &in, err) : gnn_fail(err, GNN_ENOMEM, "%s: out of memory", path);
    if (!y->rc) y->rc = gnn_input_read(in, text, GNN_YAML_BYTES + 1, &bytes, err);
    if (bytes > GNN_YAML_BYTES)
        y->rc = gnn_fail(err, GNN_EINPUT, "%s: longer than the limit of %s", path, gnn_size_text(GNN_YAML_BYTES).text);
    parse(y, text, bytes, check_limits);
    parse(y, text, bytes, load_tree);
    gnn_input_close(in);
    gnn_free(text);
}

gnn_status gnn_yaml_close(gnn_yaml *y)
{
    yaml_document_delete(&y->document);
    return y->rc;
}

static bool is_kind(gnn_yaml *y, gnn_yaml_node node, yaml_node_type_t type)
{
    if (node && node->type != type)
        gnn_yaml_fail(y, node, "expected %s",
                      type == YAML_MAPPING_NODE    ? "entries of 'name: value'"
                      : type == YAML_SEQUENCE_NODE ? "a list"
                                                   : "a single value");
    return node && !y->rc;
}

static int word_index(const char *text, const char *words)
{
    for (int i = 0;; i++) {
        size_t length = strcspn(words, "|");
        if (strlen(text) == length && !strncmp(text, words, length)) return i;
        if (!words[length]) return -1;
        words += length + 1;
    }
}

const char *gnn_yaml_text(gnn_yaml *y, gnn_yaml_node node, const char *absent)
{
    return is_kind(y, node, YAML_SCALAR_NODE) ? (const char *)node->data.scalar.value : absent;
}

static bool is_null(gnn_yaml_node node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           word_index((const char *)node->data.scalar.value, "|~|null|Null|NULL") >= 0;
}

gnn_yaml_node gnn_yaml_get(gnn_yaml *y, gnn_yaml_node map, const char *key)
{
    gnn_yaml_node found = NULL;
    if (!is_kind(y, map, YAML_MAPPING_NODE)) return NULL;
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top; pair++) {
        gnn_yaml_node name = yaml_document_get_node(&y->document, pair->key);
        const char *text = gnn_yaml_text(y, name, "");
        if (!strcmp(text, "<<")) gnn_yaml_fail(y, name, "merging with << is not supported");
        if (strcmp(text, key) != 0) continue;
        if (found) gnn_yaml_fail(y, name, "'%s' is given twice", key);
        found = yaml_document_get_node(&y->document, pair->value);
    }
    return y->rc || !found || is_null(found) ? NULL : found;
}

gnn_yaml_node gnn_yaml_need(gnn_yaml *y, gnn_yaml_node map, const char *key)
{
    gnn_yaml_node found = gnn_yaml_get(y, map, key);
    if (!found) gnn_yaml_fail(y, map, "'%s' is missing", key);
    return found;
}

int gnn_yaml_choice(gnn_yaml *y, gnn_yaml_node node, const char *words, int absent)
{
    const char *text = gnn_yaml_text(y, node, NULL);
    int index = text ? word_index(text, words) : absent;
    if (text && index < 0) gnn_yaml_fail(y, node, "'%s' is not one of %s", gnn_excerpt_text(text).text, words);
    return y->rc ? absent : index;
}

void gnn_yaml_only(gnn_yaml *y, gnn_yaml_node map, const char *keys)
{
    if (!is_kind(y, map, YAML_MAPPING_NODE)) return;
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top; pair++)
        gnn_yaml_choice(y, yaml_document_get_node(&y->document, pair->key), keys, 0);
}

gnn_yaml_node gnn_yaml_item(gnn_yaml *y, gnn_yaml_node list, int index)
{
    if (!is_kind(y, list, YAML_SEQUENCE_NODE)) return NULL;
    const yaml_node_item_t *items = list->data.sequence.items.start;
    return index < list->data.sequence.items.top - items ? yaml_document_get_node(&y->document, items[index]) : NULL;
}

int64_t gnn_yaml_count(gnn_yaml *y, gnn_yaml_node node, int64_t absent)
{
    const char *text = gnn_yaml_text(y, node, NULL);
    gnn_decimal number = {0};
    if (!text) return absent;
    if (!*gnn_decimal_parse(text, &number) && number.is_integer && number.integer >= 0) return number.integer;
    gnn_yaml_fail(y, node, "'%s' is not a count", gnn_excerpt_text(text).text);
    return absent;
}
