/* What the layouts that are written in YAML share. Faults stick to the file, as in yaml_file.h. */
#ifndef GNN_INGEST_LAYOUT_YAML_H
#define GNN_INGEST_LAYOUT_YAML_H

#include "ingest/layout.h"
#include "ingest/yaml_file.h"

/* "FILE: line N". */
gnn_path gnn_yaml_place(const gnn_yaml *y, gnn_yaml_node node);
/* Resolves a path from the YAML file's folder, and refuses it if nothing is there. Leaves *path alone for NULL. */
void gnn_yaml_path(gnn_yaml *y, gnn_yaml_node node, gnn_path *path);
/* Adds a node type. NULL after a fault. */
gnn_type_files *gnn_yaml_type(gnn_yaml *y, gnn_yaml_node at, const char *name, gnn_description *d);

#endif
