/* Sorts any number of records of one size in fixed memory, by the uint64_t that each starts with. Records with equal
 * keys keep their order. Bare keys are sorted faster by sort.h. */
#ifndef GNN_INGEST_RECORDS_H
#define GNN_INGEST_RECORDS_H

#include "ingest/spill.h"

typedef struct gnn_records gnn_records;
typedef gnn_status gnn_record_fn(void *context, const void *record, gnn_error *err);

/* record_bytes is a multiple of 8. Takes less than memory_bytes if most_records need less. Sets *out on failure too. */
gnn_status gnn_records_create(gnn_job *job, const char *stage, size_t record_bytes, int64_t most_records,
                              size_t memory_bytes, gnn_records **out, gnn_error *err);
void gnn_records_destroy(gnn_records *r);

gnn_status gnn_records_add(gnn_records *r, const void *record, gnn_error *err);
/* Passes all records to `visit` in order. Only gnn_records_destroy may follow. */
gnn_status gnn_records_drain(gnn_records *r, gnn_record_fn *visit, void *context, gnn_error *err);

#endif
