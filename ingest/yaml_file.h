/* A YAML file that describes a data set, as a tree whose faults are reported with their line. The first fault sticks,
 * and every lookup accepts NULL for a node that is absent, so a reader checks once, when it closes the file. */
#ifndef GNN_INGEST_YAML_FILE_H
#define GNN_INGEST_YAML_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <yaml.h>

#include "base/error.h"

enum { GNN_YAML_BYTES = 256 << 10, GNN_YAML_DEPTH = 16, GNN_YAML_ALIASES = 64 };

typedef const yaml_node_t *gnn_yaml_node;

typedef struct gnn_yaml {
    const char *path;
    gnn_yaml_node root; /* a mapping, or NULL after a fault */
    gnn_status rc;
    gnn_error *err;
    yaml_document_t document;
} gnn_yaml;

/* Borrows `path` and `err`. Closing is always due, and returns the first fault. */
void gnn_yaml_open(gnn_yaml *y, const char *path, gnn_error *err);
gnn_status gnn_yaml_close(gnn_yaml *y);
void gnn_yaml_fail(gnn_yaml *y, gnn_yaml_node at, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* A mapping's value; NULL if it is absent or null, which `need` refuses. */
gnn_yaml_node gnn_yaml_get(gnn_yaml *y, gnn_yaml_node map, const char *key);
gnn_yaml_node gnn_yaml_need(gnn_yaml *y, gnn_yaml_node map, const char *key);
/* Refuses a key that is not among `keys`, which are separated by '|'. */
void gnn_yaml_only(gnn_yaml *y, gnn_yaml_node map, const char *keys);
/* NULL past the end of the list. */
gnn_yaml_node gnn_yaml_item(gnn_yaml *y, gnn_yaml_node list, int index);

/* Each returns `absent` for NULL and after a fault. Texts last until the file is closed. */
const char *gnn_yaml_text(gnn_yaml *y, gnn_yaml_node node, const char *absent);
int64_t gnn_yaml_count(gnn_yaml *y, gnn_yaml_node node, int64_t absent);
/* The index of the node's text among `words`, which are separated by '|'. */
int gnn_yaml_choice(gnn_yaml *y, gnn_yaml_node node, const char *words, int absent);

#endif
