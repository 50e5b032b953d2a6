/* Opens a user's file of nodes or pairs with ingest's streams, and settles its header and its columns. */
#ifndef GNN_TRAIN_PREDICT_ID_FILE_H
#define GNN_TRAIN_PREDICT_ID_FILE_H

#include "ingest/part.h"
#include "train/predict/roster.h"

/* Opens `p`, which is to be closed after a failure too. Its rows are then a cell for each end, text where the
 * store's ids are and otherwise an integer, and a text cell for the time if a column has that use. */
gnn_status gnn_id_file_open(gnn_part *p, const gnn_roster_request *q, gnn_error *err);

#endif
