#include "ingest/report.h"

#include <stdio.h>

#include "base/budget.h"
#include "base/memory.h"
#include "store/clicks.h"

#define COUNT(key) gnn_event_number(entry, key)

static const char *if_set(const json_t *entry, const char *key, const char *text)
{
    return json_is_true(json_object_get(entry, key)) ? text : "";
}

static void print_nodes(const json_t *entry)
{
    printf("nodes     %.0f%s", COUNT("nodes"), if_set(entry, "text_ids", ", with text ids"));
    if (COUNT("isolated_nodes") > 0) printf(" (%.0f isolated)", COUNT("isolated_nodes"));
    putchar('\n');
}

static void print_tables(const json_t *entry)
{
    printf("features  %.0f", COUNT("feature_dim"));
    if (json_is_string(json_object_get(entry, "features_from")))
        printf(", the mean of its neighbours of type %s", gnn_event_text(entry, "features_from"));
    if (COUNT("feature_dim") > 0 && COUNT("nodes_without_features") > 0)
        printf(" (zeros for %.0f nodes without any)", COUNT("nodes_without_features"));
    if (COUNT("targets") > 0) printf("\ntargets   %.0f, %s\n", COUNT("targets"), gnn_event_text(entry, "label_kind"));
    else printf("\nclasses   %.0f\n", COUNT("classes"));
    printf("split     %.0f train, %.0f valid, %.0f test", COUNT("train_nodes"), COUNT("valid_nodes"),
           COUNT("test_nodes"));
    if (COUNT("train_nodes_without_in_edges") > 0)
        printf(" (%.0f training nodes have no in-edges)", COUNT("train_nodes_without_in_edges"));
    putchar('\n');
}

static void print_edges(const json_t *entry)
{
    printf("edges     %.0f stored, from %.0f listed (%.0f duplicates %s, %.0f self-loops)%s\n", COUNT("edges"),
           COUNT("listed_edges"), COUNT("duplicates"),
           COUNT("duplicates") > COUNT("merged_duplicates") ? "kept" : "merged", COUNT("self_loops"),
           if_set(entry, "reversed", ", and a reverse relation"));
    const char *values[] = {if_set(entry, "timed", "times"), if_set(entry, "weighted", "weights"),
                            if_set(entry, "labelled", "labels")};
    int n = 0;
    for (size_t i = 0; i < GNN_COUNT_OF(values); i++)
        if (*values[i]) printf("%s%s", n++ ? ", " : "          with ", values[i]);
    if (COUNT("edge_feature_dim") > 0)
        printf("%s%.0f features", n++ ? ", " : "          with ", COUNT("edge_feature_dim"));
    if (n) putchar('\n');
    if (COUNT("train_edges") + COUNT("valid_edges") + COUNT("test_edges") <= 0) return;
    fputs("          ", stdout);
    if (COUNT("train_edges") > 0) printf("%.0f train, ", COUNT("train_edges"));
    printf("%.0f valid, %.0f test (%.0f listed edges withheld from the graph)\n", COUNT("valid_edges"),
           COUNT("test_edges"), COUNT("withheld_edges"));
}

static void print_cost(const json_t *entry)
{
    printf("built in %.1f s with %s of memory and %s of disk\n", COUNT("wall_seconds"),
           gnn_size_text((size_t)COUNT("peak_rss_bytes")).text, gnn_size_text((size_t)COUNT("peak_disk_bytes")).text);
}

static void print_clicks(const json_t *summary)
{
    gnn_text text = {0};
    gnn_clicks_describe(json_object_get(summary, "clicks"), &text);
    if (text.data) fputs(text.data, stdout);
    gnn_free(text.data);
    if (!json_object_get(summary, "dry_run")) print_cost(summary);
}

void gnn_build_print(const json_t *summary)
{
    if (json_object_get(summary, "clicks")) {
        print_clicks(summary);
        return;
    }
    const json_t *types = json_object_get(summary, "types"), *relations = json_object_get(summary, "relations");
    const bool plain = json_array_size(types) == 1 && json_array_size(relations) == 1;
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *entry = json_array_get(types, i);
        if (!plain) printf("%stype %s\n", i ? "\n" : "", gnn_event_text(entry, "name"));
        print_nodes(entry);
        if (plain) print_edges(json_array_get(relations, 0));
        print_tables(entry);
    }
    for (size_t i = 0; !plain && i < json_array_size(relations); i++) {
        const json_t *entry = json_array_get(relations, i);
        printf("\nrelation %s: %s -> %s\n", gnn_event_text(entry, "name"), gnn_event_text(entry, "src_type"),
               gnn_event_text(entry, "dst_type"));
        print_edges(entry);
    }
    if (!plain) putchar('\n');
    print_cost(summary);
}
