/* gnn-info: shows what a store holds, checks it, or shows one node. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/budget.h"
#include "base/cli.h"
#include "store/node.h"

enum { MAX_SHOWN = 16 }; /* of a list, for people */

typedef struct info_options {
    bool verify;
    const char *node, *type;
} info_options;

static const gnn_option table[] = {
    {"verify", GNN_OPT_FLAG, offsetof(info_options, verify), "", "read everything and check it", 0, 0},
    {"node", GNN_OPT_TEXT, offsetof(info_options, node), "ID", "show a node's label, split, features and neighbours", 0,
     0},
    {"type", GNN_OPT_TEXT, offsetof(info_options, type), "NAME", "the type of --node (default: the first)", 0, 0},
    {0},
};

static gnn_status find_type(const gnn_store *s, const char *name, int *type, gnn_error *err)
{
    for (*type = 0; *type < gnn_store_n_types(s); ++*type)
        if (!name || !strcmp(name, gnn_store_type(s, *type)->name)) return GNN_OK;
    return gnn_fail(err, GNN_ERANGE, "%s: no node type is named '%s'; run without --node to list them",
                    gnn_store_path(s), name);
}

static gnn_status add_node(const gnn_store *s, const char *type_name, int64_t id, json_t *summary, gnn_error *err)
{
    int type = 0;
    gnn_reader *reader = NULL;
    json_t *node = NULL;
    gnn_status rc = find_type(s, type_name, &type, err);
    if (!rc) rc = gnn_reader_open(s, GNN_IO_AUTO, NULL, &reader, err);
    if (!rc) rc = gnn_node_describe(reader, type, id, &node, err);
    if (!rc && json_object_set_new(summary, "node", node)) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_reader_close(reader);
    return rc;
}

static gnn_status parse_id(const info_options *o, int64_t *id, gnn_error *err)
{
    if (!o->node) return o->type ? gnn_fail(err, GNN_EUSAGE, "--type needs --node") : GNN_OK;
    char *end;
    errno = 0;
    *id = strtoll(o->node, &end, 10);
    if (!errno && end != o->node && !*end) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--node needs a 64-bit integer, not '%s'", o->node);
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    const info_options *o = options;
    gnn_store *s = NULL;
    int64_t id = 0;
    gnn_status rc = parse_id(o, &id, err);
    if (!rc) rc = gnn_store_open(operands[0], &s, err);
    if (!rc) rc = gnn_store_summarize(s, summary, err);
    if (!rc && o->node) rc = add_node(s, o->type, id, summary, err);
    if (!rc && o->verify) rc = gnn_store_verify(s, observer, err);
    if (!rc) json_object_set_new(summary, "verified", json_boolean(o->verify));
    gnn_store_close(s);
    return rc;
}

static long long integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static const char *if_set(const json_t *object, const char *key, const char *text)
{
    return json_is_true(json_object_get(object, key)) ? text : "";
}

static void print_arrays(const json_t *schema, const char *kind, size_t owner)
{
    const json_t *arrays = json_object_get(schema, "arrays");
    for (size_t i = 0; i < json_array_size(arrays); i++) {
        const json_t *a = json_array_get(arrays, i);
        if (strcmp(gnn_event_text(a, "of"), kind) != 0 || integer(a, "owner") != (long long)owner) continue;
        printf("  %-12s %-4s %lld x %lld%s", gnn_event_text(a, "name"), gnn_event_text(a, "dtype"), integer(a, "rows"),
               integer(a, "width"), if_set(a, "synthetic", ", synthetic"));
        const json_t *compression = json_object_get(a, "compression");
        if (compression)
            printf(", %s: %s stored of %s", gnn_event_text(compression, "codec"),
                   gnn_size_text((size_t)integer(compression, "stored_bytes")).text,
                   gnn_size_text((size_t)integer(compression, "raw_bytes")).text);
        putchar('\n');
    }
}

static void print_store(const json_t *summary)
{
    const json_t *schema = json_object_get(summary, "schema");
    const json_t *types = json_object_get(schema, "types"), *relations = json_object_get(schema, "relations");
    printf("%lld nodes, %lld edges, %s, format %lld, fingerprint %s\n", integer(summary, "nodes"),
           integer(summary, "edges"), gnn_size_text((size_t)integer(summary, "store_bytes")).text,
           integer(summary, "format_version"), gnn_event_text(summary, "fingerprint"));
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *t = json_array_get(types, i);
        printf("type %s: %lld nodes", gnn_event_text(t, "name"), integer(t, "nodes"));
        if (integer(t, "classes")) printf(", %lld classes", integer(t, "classes"));
        putchar('\n');
        print_arrays(schema, "type", i);
    }
    for (size_t i = 0; i < json_array_size(relations); i++) {
        const json_t *r = json_array_get(relations, i);
        printf("relation %s: %s -> %s, %lld edges%s\n", gnn_event_text(r, "name"),
               gnn_event_text(json_array_get(types, (size_t)integer(r, "src_type")), "name"),
               gnn_event_text(json_array_get(types, (size_t)integer(r, "dst_type")), "name"), integer(r, "edges"),
               if_set(r, "undirected", ", undirected"));
        print_arrays(schema, "relation", i);
    }
}

static void print_list(const json_t *object, const char *key, int digits)
{
    const json_t *list = json_object_get(object, key);
    size_t n = json_array_size(list);
    if (!n) return;
    printf("  %-9s", key);
    for (size_t i = 0; i < n && i < MAX_SHOWN; i++) {
        const json_t *item = json_array_get(list, i);
        if (json_is_string(item)) printf(" %s", json_string_value(item));
        else if (json_is_integer(item)) printf(" %lld", json_integer_value(item));
        else printf(" %.*g", digits, json_number_value(item));
    }
    if (n > MAX_SHOWN) printf(" ... (--json lists all %zu)", n);
    putchar('\n');
}

static void print_node(const json_t *node)
{
    printf("node %lld of type %s\n", integer(node, "id"), gnn_event_text(node, "type"));
    if (json_is_integer(json_object_get(node, "label"))) printf("  %-9s %lld\n", "label", integer(node, "label"));
    print_list(node, "splits", 0);
    print_list(node, "features", 6);
    const json_t *neighbors = json_object_get(node, "neighbors");
    for (size_t i = 0; i < json_array_size(neighbors); i++) {
        const json_t *entry = json_array_get(neighbors, i);
        printf("relation %s, from type %s: in-degree %zu\n", gnn_event_text(entry, "relation"),
               gnn_event_text(entry, "type"), json_array_size(json_object_get(entry, "ids")));
        print_list(entry, "ids", 0);
        print_list(entry, "times", 15);
        print_list(entry, "weights", 6);
    }
}

static void print(const json_t *summary)
{
    const json_t *node = json_object_get(summary, "node");
    if (node) print_node(node);
    else print_store(summary);
    fputs(if_set(summary, "verified", "verified: every checksum and invariant holds\n"), stdout);
}

int main(int argc, char **argv)
{
    static const gnn_program program = {"gnn-info", "STORE", "Shows what a store holds, checks it, or shows one node.",
                                        table,      run,     print};
    return gnn_program_main(&program, &(info_options){0}, argc, argv);
}
