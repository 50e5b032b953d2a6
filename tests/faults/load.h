/* The loader as a program: takes two epochs from STORE with the options that follow, and reports each batch's hash. */
#ifndef GNN_FAULTS_LOAD_H
#define GNN_FAULTS_LOAD_H

#include "include/gnnstream.h"

gnn_status invoke_load(const gnn_invocation *call, gnn_error *err);

#endif
