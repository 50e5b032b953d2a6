/* The steps from a source's files to a data set, in order, and the state that they hand on. */
#ifndef GNN_INGEST_SOURCE_H
#define GNN_INGEST_SOURCE_H

#include "ingest/layout.h"
#include "ingest/part.h"
#include "ingest/ranked.h"

/* The ids of one node type. Once collected, `rankings` turn each part's into ranks, unless they are 0 to n - 1. */
typedef struct gnn_id_space {
    bool are_text;
    gnn_id_map map;      /* of integers */
    gnn_text_list texts; /* or of texts */
    gnn_spill *ranks;
    gnn_ranking rankings[GNN_ROLE_COUNT];
} gnn_id_space;

typedef struct gnn_source {
    const char *path, *store;
    const gnn_ingest_options *options;
    gnn_build_options build; /* with the memory and threads settled */
    gnn_job job;
    gnn_scratch *scratch;
    const gnn_layout *layout;
    gnn_description files;
    gnn_part parts[GNN_ROLE_COUNT];
    gnn_id_space ids;
    gnn_cell_type label_cells;
    gnn_ranking classes; /* if they have names */
    gnn_dataset data;
    char n_nodes_from[PATH_MAX + 32];
} gnn_source;

gnn_status gnn_source_open_parts(gnn_source *s, gnn_error *err);
/* Reads the labels to find their kind. */
gnn_status gnn_source_survey_labels(gnn_source *s, gnn_error *err);
/* Lists the names of the classes or targets, if they have any. Due once the labels' first line is settled. */
gnn_status gnn_source_name_labels(gnn_source *s, gnn_error *err);
/* Finds the counts that the source declares, or else what the nodes are. */
gnn_status gnn_source_count_nodes(gnn_source *s, gnn_error *err);
/* Makes nodes of the ids that occur in the edges and the keyed tables. */
gnn_status gnn_source_collect_ids(gnn_source *s, gnn_error *err);

gnn_stream_options gnn_source_stream_options(const gnn_source *s, bool pairs);
/* Opens the job, so that a store that cannot be written is refused before a long pass, and lends its scratch folder. */
gnn_status gnn_source_begin(gnn_source *s, gnn_error *err);

static inline bool gnn_part_is_keyed(const gnn_part *p)
{
    return p->stream && gnn_part_count(p, GNN_USE_ID) && !p->stream->boolean;
}

/* A split's list refers to nodes, and every other table with ids makes them. */
static inline bool gnn_part_defines_nodes(const gnn_part *p)
{
    return p->role == GNN_ROLE_EDGES || (gnn_part_is_keyed(p) && gnn_role_values(p->role));
}

/* One pass that ranks the texts in some parts' ids, or in their values. */
typedef struct gnn_word_pass {
    gnn_part *parts[GNN_ROLE_COUNT]; /* NULL for those left out */
    bool of_ids;
    bool keeps_na; /* as a name */
    /* Results: */
    int64_t counts[GNN_SPELLING_COUNT];
    const gnn_part *doubted; /* one whose first line was read as a row, with no sign that it is one */
    gnn_ranking rankings[GNN_ROLE_COUNT];
} gnn_word_pass;

/* Replaces *ranks and *list, which the caller destroys. */
gnn_status gnn_source_rank_words(gnn_source *s, gnn_word_pass *pass, gnn_spill **ranks, gnn_text_list *list, gnn_error *err);
gnn_status gnn_part_fail_doubt(const gnn_part *p, gnn_error *err);

#endif
