#include "store/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/io.h"
#include "store/open_reader.h"

#define WRITE_BYTES (256 * GNN_KIB)

/* One list's way to its file: it fills one buffer while the other is being written. */
typedef struct outlet {
    const gnn_spool *spool;
    gnn_queue *queue;
    gnn_read writes[2];
    int filling;
    int64_t written, end; /* places in the file */
} outlet;

struct gnn_spool {
    char *name; /* for messages */
    size_t list_bytes;
    int n_files, *fds;
    outlet *outlets;
    gnn_buffer buffers;
};

static int open_nameless(const char *folder)
{
    return open(folder, O_TMPFILE | O_RDWR | O_DIRECT | O_CLOEXEC, 0600);
}

size_t gnn_spool_capacity(const char *folder)
{
    int fd = folder ? open_nameless(folder) : -1;
    if (fd < 0) return 0;
    struct statfs disk;
    bool usable = !fstatfs(fd, &disk) && disk.f_type != TMPFS_MAGIC;
    close(fd);
    return usable ? disk.f_bavail * (size_t)disk.f_bsize : 0;
}

int gnn_spool_max_files(void)
{
    return (int)gnn_min(sysconf(_SC_OPEN_MAX) / 2, INT_MAX);
}

size_t gnn_spool_list_bytes(size_t row_bytes)
{
    return 2 * gnn_round_up(WRITE_BYTES + row_bytes, GNN_BLOCK_BYTES);
}

static gnn_status claim(const gnn_spool *s, int fd, size_t bytes, gnn_error *err)
{
    if (!bytes || !fallocate(fd, 0, 0, (off_t)bytes) || errno == EOPNOTSUPP) return GNN_OK;
    return gnn_fail(err, GNN_EIO, "%s: cannot write: %s; choose another --scratch, or none", s->name, strerror(errno));
}

gnn_status gnn_spool_create(const char *folder, int n_files, size_t file_bytes, int max_lists, size_t max_row_bytes,
                            gnn_spool **out, gnn_error *err)
{
    *out = NULL;
    gnn_spool *s = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_no_memory(err, folder);
    *s = (gnn_spool){.name = gnn_format("%s (scratch files)", folder),
                     .list_bytes = gnn_spool_list_bytes(max_row_bytes),
                     .fds = gnn_calloc((size_t)n_files, sizeof *s->fds),
                     .outlets = gnn_calloc((size_t)max_lists, sizeof *s->outlets)};
    gnn_status rc = s->name && s->fds && s->outlets ? GNN_OK : gnn_no_memory(err, folder);
    if (!rc) rc = gnn_buffer_alloc(&s->buffers, (size_t)max_lists, s->list_bytes, err);
    while (!rc && s->n_files < n_files) {
        int fd = open_nameless(folder);
        if (fd < 0) rc = gnn_fail_errno(err, "%s: cannot create", s->name);
        else rc = claim(s, s->fds[s->n_files++] = fd, file_bytes, err);
    }
    if (rc) gnn_spool_destroy(s);
    else *out = s;
    return rc;
}

void gnn_spool_destroy(gnn_spool *s)
{
    if (!s) return;
    for (int i = 0; i < s->n_files; i++) close(s->fds[i]);
    gnn_buffer_free(&s->buffers);
    gnn_free(s->outlets);
    gnn_free(s->fds);
    gnn_free(s->name);
    gnn_free(s);
}

static void start_write(outlet *o, size_t bytes)
{
    gnn_read *w = &o->writes[o->filling];
    w->offset = o->written;
    w->bytes = bytes;
    o->written += (int64_t)bytes;
    if (bytes) o->queue->submit(o->queue, w);
}

/* Waits for a write, if one is under way, and passes `rc` on. */
static gnn_status finish_write(const outlet *o, gnn_read *w, gnn_status rc, gnn_error *err)
{
    if (!w->bytes) return rc;
    o->queue->wait(o->queue, w);
    if (!rc && !w->whole) rc = gnn_write_at(w->fd, o->spool->name, w->data, w->bytes, w->offset, err);
    w->bytes = 0;
    return rc;
}

/* Writes the whole blocks of a full buffer, and moves what is over to the other one. */
static gnn_status drain(gnn_row_list *list, gnn_error *err)
{
    outlet *o = list->context;
    gnn_read *next = &o->writes[!o->filling];
    gnn_status rc = finish_write(o, next, GNN_OK, err);
    if (rc) return rc;
    size_t held = (size_t)(list->out - o->writes[o->filling].data), over = held % GNN_BLOCK_BYTES;
    start_write(o, held - over);
    list->out = mempcpy(next->data, list->out - over, over);
    list->full = next->data + WRITE_BYTES;
    o->filling = !o->filling;
    return GNN_OK;
}

size_t gnn_spool_padded(size_t bytes)
{
    return gnn_round_up(bytes, GNN_BLOCK_BYTES);
}

static gnn_status attach(gnn_spool *s, gnn_queue *queue, int k, int fd, size_t start, size_t bytes, gnn_row_list *list,
                         gnn_error *err)
{
    size_t buffer_bytes = s->list_bytes / 2;
    outlet *o = &s->outlets[k];
    *o = (outlet){
        .spool = s, .queue = queue, .written = (int64_t)start, .end = (int64_t)(start + gnn_spool_padded(bytes))};
    for (int i = 0; i < 2; i++)
        o->writes[i] = (gnn_read){
            .fd = fd, .is_write = true, .data = (char *)s->buffers.data + (size_t)(2 * k + i) * buffer_bytes};
    list->out = o->writes[0].data;
    list->full = list->out + WRITE_BYTES;
    list->drain = drain;
    list->context = o;
    return claim(s, fd, (size_t)o->end, err); /* A write that extends a file waits for the one before it. */
}

gnn_status gnn_spool_fetch(gnn_spool *s, gnn_reader *r, const gnn_array *a, gnn_row_list *lists, int n_lists,
                           int first_file, const size_t *starts, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int k = 0; k < n_lists && !rc; k++)
        rc = attach(s, r->queue, k, s->fds[(first_file + k) % s->n_files], starts ? starts[k] : 0,
                    (size_t)lists[k].n * a->row_bytes, &lists[k], err);
    if (rc) return rc;
    rc = gnn_reader_fetch(r, a, lists, n_lists, err);
    for (int k = 0; k < n_lists && !rc; k++)
        start_write(&s->outlets[k], (size_t)(s->outlets[k].end - s->outlets[k].written));
    for (outlet *o = s->outlets; o < s->outlets + n_lists; o++)
        for (int i = 0; i < 2; i++) rc = finish_write(o, &o->writes[i], rc, err);
    return rc;
}

gnn_status gnn_spool_load(const gnn_spool *s, int file, size_t bytes, gnn_buffer *pack, gnn_error *err)
{
    bytes = gnn_spool_padded(bytes);
    gnn_status rc = gnn_buffer_reserve(pack, bytes, 1, err);
    return rc ? rc : gnn_read_at(s->fds[file], s->name, pack->data, bytes, 0, NULL, err);
}
