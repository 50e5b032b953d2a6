/* Fan-outs and relations as users write them. These fail with GNN_EUSAGE, and name `flag`. */
#ifndef GNN_SAMPLER_FANOUT_H
#define GNN_SAMPLER_FANOUT_H

#include "sampler/sampling.h"
#include "store/schema.h"

typedef struct gnn_full_name {
    char text[3 * GNN_NAME_BYTES];
} gnn_full_name;

/* src_type:name:dst_type, which tells apart relations that share a name. */
gnn_full_name gnn_relation_full_name(const gnn_topology *topology, int relation);

/* Appends a layer for each number of "15,10,-1". */
gnn_status gnn_parse_fanout(const char *flag, const char *text, gnn_sampling *how, gnn_error *err);

/* Reads "cites=10,5;author:writes:paper=0,-1", once `how` has its layers. A name stands for every relation that has it,
 * and src_type:name:dst_type for one, which then goes before the bare name. */
gnn_status gnn_parse_relation_fanouts(const char *flag, const char *text, const gnn_topology *topology,
                                      gnn_sampling *how, gnn_error *err);

#endif
