#include "nn/mpi_plugin.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

enum { MAX_COUNT = 1 << 28, EAGER_POLLS = 200, NAP_MICROSECONDS = 50 }; /* MPI counts in an int. */

static int own_index;

static const char *words_for(int code)
{
    static char text[MPI_MAX_ERROR_STRING];
    if (code == MPI_SUCCESS) return NULL;
    return MPI_Error_string(code, text, &(int){0}) == MPI_SUCCESS ? text : "unknown error";
}

static const char *start(int *n_processes, int *index)
{
    int level;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS) return "it does not start";
    if (level < MPI_THREAD_SERIALIZED) return "it was built without support for threads";
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_size(MPI_COMM_WORLD, n_processes);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_index);
    *index = own_index;
    return NULL;
}

static void finish(void)
{
    MPI_Finalize();
}

/* MPI's own wait spins, and would take a core from the samplers for as long as the slowest process needs. */
static const char *gather(void *all, int bytes)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int code = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, bytes, MPI_BYTE, MPI_COMM_WORLD, &request), is_over = 0;
    for (int64_t n_polls = 0; code == MPI_SUCCESS && !is_over; n_polls++) {
        if (n_polls > EAGER_POLLS) usleep(NAP_MICROSECONDS);
        else if (n_polls) sched_yield();
        code = MPI_Test(&request, &is_over, MPI_STATUS_IGNORE);
    }
    return words_for(code); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): MPI_Test has ended the request. */
}

/* MPI_Allreduce does not promise every process the same rounding. */
static const char *sum(float *array, int64_t n)
{
    int code = MPI_SUCCESS;
    for (int64_t at = 0; at < n && code == MPI_SUCCESS; at += MAX_COUNT) {
        int count = (int)gnn_min(MAX_COUNT, n - at);
        code = MPI_Reduce(own_index ? array + at : MPI_IN_PLACE, own_index ? NULL : array + at, count, MPI_FLOAT,
                          MPI_SUM, 0, MPI_COMM_WORLD);
        if (code == MPI_SUCCESS) code = MPI_Bcast(array + at, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
    }
    return words_for(code);
}

static const char *swap(const gnn_message *messages, int n)
{
    size_t most = 1;
    for (int k = 0; k < n; k++) most += messages[k].bytes / MAX_COUNT + 1;
    MPI_Request *requests = calloc(most, sizeof(MPI_Request));
    if (!requests) return "out of memory";
    int code = MPI_SUCCESS, n_posted = 0;
    for (const gnn_message *m = messages; m < messages + n; m++)
        for (size_t at = 0; at < m->bytes && code == MPI_SUCCESS; at += MAX_COUNT) {
            int count = (int)gnn_min(MAX_COUNT, (int64_t)(m->bytes - at));
            char *data = (char *)m->data + at;
            code = m->is_sent ? MPI_Isend(data, count, MPI_BYTE, m->peer, 0, MPI_COMM_WORLD, &requests[n_posted++])
                              : MPI_Irecv(data, count, MPI_BYTE, m->peer, 0, MPI_COMM_WORLD, &requests[n_posted++]);
        }
    if (code == MPI_SUCCESS) code = MPI_Waitall(n_posted, requests, MPI_STATUSES_IGNORE);
    free(requests);
    return words_for(code);
}

const gnn_mpi gnn_mpi_plugin = {GNN_MPI_ABI, start, finish, gather, sum, swap};
