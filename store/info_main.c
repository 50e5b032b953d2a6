/* gnn-info: shows what a store holds, checks it, or shows one node. */
#include <stdio.h>
#include <string.h>

#include "base/budget.h"
#include "base/cli.h"
#include "base/memory.h"
#include "store/clicks.h"

enum { MAX_SHOWN = 16 }; /* of a list, for people */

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

/* Texts are quoted and escaped as in JSON, since they may hold spaces and control characters. */
static void print_value(const json_t *value, int digits)
{
    if (json_is_real(value)) printf("%.*g", digits, json_real_value(value));
    else json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
}

static void print_list(const json_t *object, const char *key, int digits)
{
    const json_t *list = json_object_get(object, key);
    size_t n = json_array_size(list);
    if (!n) return;
    printf("  %-9s", key);
    for (size_t i = 0; i < n && i < MAX_SHOWN; i++) {
        putchar(' ');
        print_value(json_array_get(list, i), digits);
    }
    if (n > MAX_SHOWN) printf(" ... (--json lists all %zu)", n);
    putchar('\n');
}

static void print_store(const json_t *summary)
{
    const json_t *schema = json_object_get(summary, "schema");
    const json_t *types = json_object_get(schema, "types"), *relations = json_object_get(schema, "relations");
    printf("%lld nodes, %lld edges, %s, format %lld, fingerprint %s\n", integer(summary, "nodes"),
           integer(summary, "edges"), gnn_size_text((size_t)integer(summary, "store_bytes")).text,
           integer(summary, "format_version"), gnn_event_text(summary, "fingerprint"));
    gnn_text clicks = {0};
    if (json_object_get(summary, "clicks")) gnn_clicks_describe(json_object_get(summary, "clicks"), &clicks);
    if (clicks.data) fputs(clicks.data, stdout);
    gnn_free(clicks.data);
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *t = json_array_get(types, i);
        printf("type %s: %lld nodes", gnn_event_text(t, "name"), integer(t, "nodes"));
        if (integer(t, "classes")) printf(", %lld classes", integer(t, "classes"));
        if (json_object_get(t, "label_kind")) printf(", %s targets", gnn_event_text(t, "label_kind"));
        if (json_object_get(t, "features_from"))
            printf(", features averaged over neighbours of type %s",
                   gnn_event_text(json_array_get(types, (size_t)integer(t, "features_from")), "name"));
        puts(if_set(t, "text_ids", ", text ids"));
        print_list(t, "label_names", 0);
        print_arrays(schema, "type", i);
    }
    for (size_t i = 0; i < json_array_size(relations); i++) {
        const json_t *r = json_array_get(relations, i);
        printf("relation %s: %s -> %s, %lld edges%s", gnn_event_text(r, "name"),
               gnn_event_text(json_array_get(types, (size_t)integer(r, "src_type")), "name"),
               gnn_event_text(json_array_get(types, (size_t)integer(r, "dst_type")), "name"), integer(r, "edges"),
               if_set(r, "undirected", ", undirected"));
        if (json_object_get(r, "reverse_of"))
            printf(", the reverse of %s",
                   gnn_event_text(json_array_get(relations, (size_t)integer(r, "reverse_of")), "name"));
        if (integer(r, "time_digits")) printf(", times in units of 1e-%lld", integer(r, "time_digits"));
        putchar('\n');
        print_arrays(schema, "relation", i);
    }
}

static void print_node(const json_t *node)
{
    fputs("node ", stdout);
    print_value(json_object_get(node, "id"), 0);
    printf(" of type %s\n", gnn_event_text(node, "type"));
    if (!json_is_null(json_object_get(node, "label"))) {
        printf("  %-9s ", "label");
        print_value(json_object_get(node, "label"), 0);
        putchar('\n');
    }
    print_list(node, "splits", 0);
    print_list(node, "features", 6);
    print_list(node, "categories", 0);
    const json_t *neighbors = json_object_get(node, "neighbors");
    for (size_t i = 0; i < json_array_size(neighbors); i++) {
        const json_t *entry = json_array_get(neighbors, i);
        printf("relation %s, from type %s: in-degree %zu\n", gnn_event_text(entry, "relation"),
               gnn_event_text(entry, "type"), json_array_size(json_object_get(entry, "ids")));
        print_list(entry, "ids", 0);
        print_list(entry, "times", 16);
        print_list(entry, "weights", 6);
        print_list(entry, "features", 6);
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
    static const gnn_program program = {.name = "gnn-info", .invoke = gnn_invoke_info, .print = print};
    return gnn_program_main(&program, NULL, argc, argv);
}
