/* Stands between the library and the system: counts calls by kind, fails the chosen ones, and tracks what is held.
 *
 * The program that links this defines malloc, pread, cudaMalloc and the rest, so every library finds them first. */
#ifndef GNN_FAULTS_INJECT_H
#define GNN_FAULTS_INJECT_H

#include <stdbool.h>

typedef enum fault_kind { ALLOC, READ, WRITE, SYNC, FILE_OP, CUDA, N_KINDS } fault_kind;

/* Starts counting. FAULT=KIND:N fails the Nth call of a kind, and KIND:N+ all later ones too. The log gets a line
 * "fired FRAME..." for the first, and without FAULT a line "KIND HASH" for every call, of its stack. */
void faults_begin(int log_fd);
/* Stops, and logs "held BLOCKS FILES". */
void faults_end(void);

/* Whether code at this address is ours, or of a library that promises to survive a failed call. */
bool is_subject(const void *caller);
/* Counts a call, and returns whether it must fail. Sets errno if so. */
bool fails(fault_kind kind, const void *caller);
/* Notes a subject's block of memory, and returns it. */
void *hold(void *block, const void *caller);
void release(const void *block);

#define CALLER __builtin_return_address(0)

#endif
