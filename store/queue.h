/* Private to store/: a queue of reads in flight, as io_uring or a pool of threads provides it.
 *
 * A queue makes one attempt at each read. The reader repeats any that did not arrive whole with a plain blocking read,
 * which is the one place where short reads, EINTR and EAGAIN are survived and errors are worded. */
#ifndef GNN_STORE_QUEUE_H
#define GNN_STORE_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GNN_QUEUE_DEPTH 256

/* Belongs to the queue from submit until wait returns. */
typedef struct gnn_read {
    int fd;
    bool is_write; /* the spool's traffic shares the queue */
    char *data;
    int64_t offset;
    size_t bytes;
    bool finished, whole;
    struct gnn_read *next;
} gnn_read;

/* Used by one thread. Reads may be awaited in any order, and all must be before close. */
typedef struct gnn_queue gnn_queue;
struct gnn_queue {
    void (*submit)(gnn_queue *q, gnn_read *read);
    void (*wait)(gnn_queue *q, gnn_read *read);
    void (*close)(gnn_queue *q);
};

/* Both return 0 or an errno. `fd` is a file to try the ring on. */
int gnn_queue_open_uring(int fd, gnn_queue **out);
int gnn_queue_open_pread(gnn_queue **out);

#endif
