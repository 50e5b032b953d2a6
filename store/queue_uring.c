/* The queue over io_uring. It registers no buffers, which gain nothing measurable and count against RLIMIT_MEMLOCK. */
#include "store/queue.h"

#include <errno.h>
#include <liburing.h>
#include <unistd.h>

#include "base/memory.h"

/* Small reads go to the kernel in groups, to share a system call; a large one goes at once. */
#define GROUP_READS 16
#define GROUP_BYTES (256 * GNN_KIB)
#define DRAIN_MICROSECONDS 100

typedef struct uring_queue {
    gnn_queue queue;
    struct io_uring ring;
    int broken; /* the errno after which the ring is left alone, and the reader does every read itself */
    int result; /* of the last read to finish */
    size_t unsent_bytes;
} uring_queue;

static void reap(uring_queue *u)
{
    struct io_uring_cqe *cqe;
    unsigned head, n = 0;
    io_uring_for_each_cqe(&u->ring, head, cqe)
    {
        gnn_read *read = io_uring_cqe_get_data(cqe);
        read->finished = true;
        read->whole = cqe->res == (int)read->bytes;
        u->result = cqe->res;
        n++;
    }
    io_uring_cq_advance(&u->ring, n);
}

/* Reads that the kernel has taken must land before the ring is given up, or they would overwrite their buffers' next
 * use. */
static void drain(uring_queue *u)
{
    for (reap(u); *u->ring.cq.khead != io_uring_smp_load_acquire(u->ring.sq.khead); reap(u)) usleep(DRAIN_MICROSECONDS);
}

static void enter(uring_queue *u, unsigned n_wanted)
{
    int result = io_uring_submit_and_wait(&u->ring, n_wanted);
    if (result < 0 && result != -EINTR && result != -EAGAIN && result != -EBUSY) u->broken = -result;
    if (u->broken) drain(u);
    u->unsent_bytes = 0;
}

static void submit_read(gnn_queue *q, gnn_read *read)
{
    uring_queue *u = (uring_queue *)q;
    struct io_uring_sqe *sqe = u->broken ? NULL : io_uring_get_sqe(&u->ring);
    read->finished = !sqe;
    read->whole = false;
    if (!sqe) return;
    io_uring_prep_rw(read->is_write ? IORING_OP_WRITE : IORING_OP_READ, sqe, read->fd, read->data,
                     (unsigned)read->bytes, (uint64_t)read->offset);
    io_uring_sqe_set_data(sqe, read);
    u->unsent_bytes += read->bytes;
    if (io_uring_sq_ready(&u->ring) >= GROUP_READS || u->unsent_bytes >= GROUP_BYTES) enter(u, 0);
}

static void await_read(gnn_queue *q, gnn_read *read)
{
    uring_queue *u = (uring_queue *)q;
    while (!read->finished && !u->broken) {
        reap(u);
        if (!read->finished) enter(u, 1);
    }
}

static void close_queue(gnn_queue *q)
{
    io_uring_queue_exit(&((uring_queue *)q)->ring);
    gnn_free(q);
}

/* A ring may be granted by a kernel too old for this kind of read, or by a sandbox that denies its use. */
static int try_a_read(uring_queue *u, int fd)
{
    _Alignas(4096) char block[4096];
    gnn_read read = {.fd = fd, .data = block, .bytes = sizeof block};
    submit_read(&u->queue, &read);
    await_read(&u->queue, &read);
    if (read.whole || u->broken) return read.whole ? 0 : u->broken;
    return u->result < 0 && u->result != -EINVAL ? -u->result : EOPNOTSUPP;
}

int gnn_queue_open_uring(int fd, gnn_queue **out)
{
    uring_queue *u = gnn_calloc(1, sizeof *u);
    if (!u) return ENOMEM;
    *u = (uring_queue){.queue = {submit_read, await_read, close_queue}};
    int code = -io_uring_queue_init(GNN_QUEUE_DEPTH, &u->ring, 0);
    if (code) {
        gnn_free(u);
        return code;
    }
    code = try_a_read(u, fd);
    if (code) close_queue(&u->queue);
    else *out = &u->queue;
    return code;
}
