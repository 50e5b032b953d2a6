/* The steps from a source's files to a data set, in order, and the state that they hand on. */
#ifndef GNN_INGEST_SOURCE_H
#define GNN_INGEST_SOURCE_H

#include "ingest/layout.h"
#include "ingest/part.h"
#include "ingest/ranked.h"

typedef struct gnn_source gnn_source;

/* The columns of one part that hold one type's ids, or its labels' names. */
typedef struct gnn_mention {
    gnn_part *part;
    gnn_use only_end;       /* of edges between two types */
    gnn_ranking ranking;    /* turns them into ranks; zero if they are ranks already */
    const char *watched[2]; /* while texts are ranked: those of a first line that is still in doubt */
} gnn_mention;

/* The ids of one node type. */
typedef struct gnn_id_space {
    bool are_text;
    gnn_id_map map;      /* of integers */
    gnn_text_list texts; /* or of texts */
    gnn_spill *ranks;
} gnn_id_space;

/* By role, then the labels of each split's seeds, then the timed labels. */
enum { GNN_PART_TIMED_LABELS = GNN_ROLE_COUNT + GNN_N_SPLITS, GNN_N_TYPE_PARTS };

typedef struct gnn_type_source {
    gnn_source *source;
    const gnn_ingest_options *options;
    gnn_job *job;
    const gnn_type_files *files;
    gnn_node_set *data;
    gnn_part parts[GNN_N_TYPE_PARTS];
    gnn_mention *mentions; /* in the relations, and then in its own tables */
    int n_mentions;
    gnn_id_space ids;
    gnn_cell_type label_cells;
    gnn_ranking classes; /* if they have names */
    char n_nodes_from[PATH_MAX + 32];
} gnn_type_source;

/* The edges, files of their values by gnn_edge_value, and the held-out tables of each split. */
enum {
    GNN_PART_EDGES,
    GNN_PART_VALUES,
    GNN_PART_HELD_OUT = GNN_PART_VALUES + GNN_EDGE_VALUE_COUNT,
    GNN_N_RELATION_PARTS = GNN_PART_HELD_OUT + GNN_N_HELD_SPLITS * GNN_HELD_COUNT
};

typedef struct gnn_relation_source {
    gnn_source *source;
    const gnn_relation_files *files;
    gnn_edge_set *data;
    gnn_part parts[GNN_N_RELATION_PARTS];
} gnn_relation_source;

struct gnn_source {
    const char *path, *store;
    const gnn_ingest_options *options;
    gnn_build_options build; /* with the memory and threads settled */
    gnn_job job;
    gnn_scratch *scratch;
    const gnn_layout *layout;
    gnn_description files;
    gnn_type_source *types;
    gnn_relation_source *relations;
    int main_type; /* the one that flags about nodes apply to */
    gnn_dataset data;
};

/* Lets the layout find the splits, and puts what the user's flags say into the description. */
gnn_status gnn_source_apply_flags(gnn_source *s, gnn_error *err);
gnn_status gnn_source_open_parts(gnn_source *s, gnn_error *err);
/* Reads the labels to find their kind. */
gnn_status gnn_source_survey_labels(gnn_type_source *t, gnn_error *err);
/* Lists the names of the classes or targets, if they have any. Due once the labels' first line is settled. */
gnn_status gnn_source_name_labels(gnn_type_source *t, gnn_error *err);
/* Finds the count that the source declares, or else what the nodes are. */
gnn_status gnn_source_count_nodes(gnn_type_source *t, gnn_error *err);
/* Makes nodes of the ids that occur in the edges and the keyed tables. */
gnn_status gnn_source_collect_ids(gnn_type_source *t, gnn_error *err);
/* Finds the edges' count and what their times need, and makes the relation's streams yield what the builder reads. */
gnn_status gnn_source_hand_over_relation(gnn_relation_source *r, gnn_error *err);
/* Due after that, as it may give the relation's times more decimal places. */
gnn_status gnn_source_hand_over_timed_labels(gnn_type_source *t, gnn_error *err);

/* Sets nothing if nothing is declared. */
gnn_status gnn_source_read_count(const gnn_source *s, const gnn_count *declared, int64_t *count, const char **from,
                                 gnn_error *err);
gnn_stream_options gnn_source_stream_options(const gnn_source *s, bool pairs);
/* Opens the job, so that a store that cannot be written is refused before a long pass, and lends its scratch folder. */
gnn_status gnn_source_begin(gnn_source *s, gnn_error *err);
/* What is left of the budget beside the id maps. */
size_t gnn_source_spare_bytes(const gnn_source *s);
/* Wraps the part's stream, whose selection is final, so that this type's ids in it are ranks. */
gnn_status gnn_source_rank_ids(const gnn_type_source *t, gnn_part *p, gnn_error *err);

/* Rewinds, and makes the part's rows only the mentioned ids. */
gnn_status gnn_mention_select(const gnn_mention *m, gnn_cell_type ids, gnn_error *err);

static inline int gnn_source_n_parts(const gnn_source *s)
{
    return s->data.n_relations * GNN_N_RELATION_PARTS + s->data.n_types * GNN_N_TYPE_PARTS;
}

/* The parts of all relations, and then of all types. Most are absent. */
static inline gnn_part *gnn_source_part(const gnn_source *s, int i)
{
    const int j = i - s->data.n_relations * GNN_N_RELATION_PARTS;
    return j < 0 ? &s->relations[i / GNN_N_RELATION_PARTS].parts[i % GNN_N_RELATION_PARTS]
                 : &s->types[j / GNN_N_TYPE_PARTS].parts[j % GNN_N_TYPE_PARTS];
}

static inline gnn_part *gnn_held_out_parts(gnn_relation_source *r, int split)
{
    return &r->parts[GNN_PART_HELD_OUT + split * GNN_HELD_COUNT];
}

/* The type whose ids a relation's part has at one end. A part of GNN_ROLE_ENDS has the same at both. */
static inline gnn_type_source *gnn_end_type(const gnn_relation_source *r, const gnn_part *p, gnn_use end)
{
    if (p->role == GNN_ROLE_ENDS)
        end = (p - r->parts - GNN_PART_HELD_OUT) % GNN_HELD_COUNT == GNN_HELD_EDGES ? GNN_USE_SRC : GNN_USE_DST;
    return &r->source->types[end == GNN_USE_SRC ? r->data->src_type : r->data->dst_type];
}

static inline gnn_cell_type gnn_id_cells(const gnn_type_source *t)
{
    return t->ids.are_text ? GNN_CELL_TEXT : GNN_CELL_INTEGER;
}

static inline bool gnn_part_is_keyed(const gnn_part *p)
{
    return p->stream && gnn_part_count(p, GNN_USE_ID) && !p->stream->boolean;
}

static inline bool gnn_part_has_ends(const gnn_part *p)
{
    return p->role == GNN_ROLE_EDGES || p->role == GNN_ROLE_ENDS;
}

/* A split's list refers to nodes, and every other table with ids makes them. */
static inline bool gnn_part_defines_nodes(const gnn_part *p)
{
    return gnn_part_has_ends(p) || (gnn_part_is_keyed(p) && gnn_role_values(p->role));
}

/* One pass that ranks the texts in some parts' ids, or in their values. It sets each mention's ranking. */
typedef struct gnn_word_pass {
    gnn_mention *mentions;
    int n_mentions;
    bool of_ids;
    bool keeps_na; /* as a name */
    /* Results: */
    int64_t counts[GNN_SPELLING_COUNT];
    const gnn_part *doubted; /* one whose first line was read as a row, with no sign that it is one */
} gnn_word_pass;

/* Replaces *ranks and *list, which the caller destroys. */
gnn_status gnn_source_rank_words(gnn_source *s, gnn_word_pass *pass, gnn_spill **ranks, gnn_text_list *list,
                                 gnn_error *err);
gnn_status gnn_part_fail_doubt(const gnn_part *p, gnn_error *err);

#endif
