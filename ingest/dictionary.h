/* Ranks texts in ascending byte order, exactly and in fixed memory, however many there are. The caller adds every
 * occurrence in turn, and afterwards reads their ranks in the same order. */
#ifndef GNN_INGEST_DICTIONARY_H
#define GNN_INGEST_DICTIONARY_H

#include "ingest/spill.h"

#define GNN_NO_RANK UINT32_MAX

/* Texts in a spill, each with its terminator. The zero value is no list. */
typedef struct gnn_text_list {
    gnn_spill *spill;
    int64_t n, bytes;
} gnn_text_list;

typedef struct gnn_dictionary gnn_dictionary;

/* Sets *out on failure too. Borrows `ranks`, which gets a uint32_t for each occurrence. */
gnn_status gnn_dictionary_create(gnn_job *job, size_t memory_bytes, gnn_spill *ranks, gnn_dictionary **out,
                                 gnn_error *err);
void gnn_dictionary_destroy(gnn_dictionary *d);

/* A text that no occurrence `defines` is left out of the list, and gets GNN_NO_RANK. */
gnn_status gnn_dictionary_add(gnn_dictionary *d, const char *text, bool defines, gnn_error *err);
/* Adds n texts that all define, which lie one after another with their terminators. Several times faster once the table
 * has outgrown the CPU's caches. */
gnn_status gnn_dictionary_add_all(gnn_dictionary *d, const char *texts, const uint16_t *lengths, int64_t n,
                                  gnn_error *err);
/* Completes the ranks. The caller destroys list->spill, after a failure too. Ranks past 32 bits are meaningless. */
gnn_status gnn_dictionary_finish(gnn_dictionary *d, gnn_text_list *list, gnn_error *err);

#endif
