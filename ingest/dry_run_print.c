#include <stdio.h>
#include <string.h>

#include "ingest/dry_run.h"

enum { LONGEST_RUN = 4 }; /* of columns of one role that are listed one by one */

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void print_count(const json_t *object, const char *key, const char *exact_key, const char *unit)
{
    const double n = gnn_event_number(object, key);
    if (isnan(n)) printf("an unknown number of %s", unit);
    else printf("%s%.0f %s", is_set(object, exact_key) ? "" : "about ", n, unit);
}

static size_t run_end(const json_t *columns, size_t start)
{
    const char *role = gnn_event_text(json_array_get(columns, start), "role");
    size_t end = start + 1;
    while (end < json_array_size(columns) && !strcmp(role, gnn_event_text(json_array_get(columns, end), "role"))) end++;
    return end;
}

static void print_columns(const json_t *columns)
{
    printf("  %6s  %-20s %-8s %-8s %s\n", "column", "name", "role", "type", "first row");
    for (size_t start = 0, end; start < json_array_size(columns); start = end) {
        end = run_end(columns, start);
        for (size_t i = start; i < end; i++) {
            if (end - start > LONGEST_RUN && i == start + 2) printf("  %6s\n", "..."), i = end - 1;
            const json_t *c = json_array_get(columns, i);
            const char *role = gnn_event_text(c, "role");
            printf("  %6zu  %-20s %-8s %-8s %s\n", i + 1, gnn_event_text(c, "name"), *role ? role : "skipped",
                   gnn_event_text(c, "type"), gnn_event_text(c, "first"));
        }
    }
}

static void print_file(const json_t *file)
{
    const char *of = gnn_event_text(file, "of"), *separator = gnn_event_text(file, "separator");
    const bool plain = !strcmp(of, "node") || !strcmp(of, "edge");
    const double n_shards = gnn_event_number(file, "shards"), header = gnn_event_number(file, "header_line");
    printf("%s%s%s: %s\n  %s", gnn_event_text(file, "role"), plain ? "" : " of ", plain ? "" : of,
           gnn_event_text(file, "path"), gnn_event_text(file, "format"));
    if (n_shards > 1) printf(" in %.0f shards", n_shards);
    if (*separator) printf(", separated by %s", separator);
    if (header > 0) printf(", a header%s on line %.0f", is_set(file, "header_in_doubt") ? " or a row" : "", header);
    else if (strstr(gnn_event_text(file, "format"), "text")) printf(", no header");
    printf(", ");
    print_count(file, "rows", "rows_exact", "rows\n");
    print_columns(json_object_get(file, "columns"));
    putchar('\n');
}

void gnn_dry_run_print(const json_t *summary)
{
    const json_t *files = json_object_get(summary, "files");
    for (size_t i = 0; i < json_array_size(files); i++) print_file(json_array_get(files, i));
    print_count(summary, "nodes", "nodes_exact", "nodes, ");
    print_count(summary, "listed_edges", "edges_exact", "listed edges\n");
    const double needed = gnn_event_number(summary, "disk_bytes"), room = gnn_event_number(summary, "free_disk_bytes");
    if (isnan(needed)) printf("the disk needed is unknown, as a pipe has no size");
    else printf("needs about %s of disk, before compression", gnn_size_text((size_t)needed).text);
    if (!isnan(room)) printf("; %s%s is free", room < needed ? "only " : "", gnn_size_text((size_t)room).text);
    printf("\nnothing was written\n");
}
