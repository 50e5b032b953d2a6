/* The layouts that gnn-ingest knows, and what they share. */
#ifndef GNN_INGEST_LAYOUT_LIST_H
#define GNN_INGEST_LAYOUT_LIST_H

#include "ingest/listing.h"

/* The choices of --format, in the order of the list in layout_list.c. The last is no graph: see clicks.h. */
#define GNN_LAYOUT_NAMES "auto|ogb|npy|mag240m|igb|graphbolt|tgl|jodie|dyglib|tgb|spara|mtx|schema|edges|criteo"
enum { GNN_FORMAT_CRITEO = 14 };

extern const gnn_layout gnn_layout_ogb, gnn_layout_npy, gnn_layout_mag240m, gnn_layout_igb, gnn_layout_graphbolt,
    gnn_layout_tgl, gnn_layout_jodie, gnn_layout_dyglib, gnn_layout_tgb, gnn_layout_spara, gnn_layout_mtx,
    gnn_layout_schema, gnn_layout_edges;

/* `format` is an index of those choices. */
gnn_status gnn_layout_choose(const char *source, int format, const gnn_layout **out, gnn_error *err);

/* A path that is too long is cut, and so is not found. */
gnn_path gnn_path_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *gnn_path_base(const char *path);
gnn_path gnn_path_parent(const char *path);
bool gnn_is_folder(const char *path);
/* Sets *path to FOLDER/NAME, which must exist. */
gnn_status gnn_path_need(gnn_path *path, const char *folder, const char *name, gnn_error *err);
/* The source itself if it is no folder, else the one file in it whose name matches this pattern of fnmatch's. */
gnn_status gnn_path_match(gnn_path *path, const char *source, const char *pattern, gnn_error *err);
/* Whether the source, or a file in it, has such a name. */
bool gnn_path_matches(const char *source, const char *pattern);
/* The start of a text file's first line, less its end. */
gnn_status gnn_first_line(const char *path, char *line, size_t capacity, gnn_error *err);
/* The same, as a probe (base/guard.h). Returns whether it could be read. */
bool gnn_peek_line(const char *path, char *line, size_t capacity);

/* Makes `file` a text table with a header, and with these columns. */
void gnn_describe_table(gnn_file *file, const char *path, const char *columns);
/* Adds two types, and the relation "edge" from the first to the second. */
gnn_status gnn_describe_bipartite(gnn_description *d, const char *src, const char *dst, gnn_error *err);
/* Adds the relation whose name is SRC, NAME and DST joined by `joint`, and any of the two types that is new. */
gnn_status gnn_describe_triplet(gnn_description *d, const char *from, const char *triplet, const char *joint,
                                gnn_relation_files **out, gnn_error *err);
/* The `open` of a file whose pairs are known to be its rows, even if there are two. */
gnn_status gnn_open_rows(const gnn_file *file, const gnn_stream_options *options, gnn_stream **out, gnn_error *err);
/* The find_splits of a layout that has none, or finds its only one with the graph. */
gnn_status gnn_no_named_splits(const char *source, const char *scheme, gnn_description *d, gnn_error *err);
/* The find_splits of the Open Graph Benchmark. */
gnn_status gnn_ogb_find_splits(const char *folder, const char *scheme, gnn_description *d, gnn_error *err);

#define GNN_OGB_TABLES ".csv.gz|.csv"
#define GNN_JODIE_COLUMNS "src,dst,time,label,feature..."

#endif
