/* Which nodes of a static graph have learned embeddings, and how those reach its model: in place of a type's features,
 * or in the columns after them. One table holds the rows of each such type in turn. */
#ifndef GNN_TRAIN_EMBEDDINGS_H
#define GNN_TRAIN_EMBEDDINGS_H

#include "train/feed.h"
#include "train/tables/step.h"

#define GNN_DEFAULT_EMBEDDING_WIDTH 64

struct gnn_trainer;

/* Once the data is open: marks the types that the options embed, and sets the widths of the model's inputs. */
gnn_status gnn_embeddings_choose(struct gnn_trainer *t, gnn_error *err);
/* Once the model is: declares the table, for those of them that it reads. */
gnn_status gnn_embeddings_declare(struct gnn_trainer *t, gnn_error *err);
/* For any model of a graph: one table of this shape, or none if that is empty. */
gnn_status gnn_embeddings_declare_table(struct gnn_trainer *t, int64_t n_rows, int32_t width, gnn_error *err);

/* How many rows a share looks up. */
int64_t gnn_embeddings_count(const gnn_data *d, const gnn_input *input);
/* Lists and pins those of a batch, whose shares are by seat, from rank `first`. */
gnn_status gnn_embeddings_look_up(const gnn_data *d, gnn_tables *tables, const gnn_share *shares, int n_shares,
                                  int first, gnn_lookup *lookup, gnn_error *err);
/* Puts the model's input for each type on the rank's tape. */
void gnn_embeddings_input(const struct gnn_trainer *t, gnn_tape *tape, const gnn_input *input,
                          gnn_var h[GNN_MAX_TYPES]);

#endif
