#include "train/sheet.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/parallel.h"

#define BLOCK_BYTES (4 * GNN_KIB)
#define READ_BYTES (256 * GNN_KIB)
#define MAX_GAP_BYTES (16 * GNN_KIB) /* about what a solid-state disk reads in the time of one more request */
enum { N_LANES = 16 };               /* threads that wait for the disk */

struct gnn_sheet {
    char *name; /* for messages */
    size_t row_bytes, bytes;
    gnn_buffer held; /* all rows; or those not yet written, and later a landing place for each lane */
    size_t n_held, n_written;
    int fd;
    bool is_direct;
    atomic_int_fast64_t read_bytes;
};

static size_t lane_bytes(const gnn_sheet *s)
{
    return gnn_round_up(s->row_bytes, READ_BYTES) + 2 * BLOCK_BYTES;
}

static gnn_status open_file(gnn_sheet *s, const char *folder, gnn_error *err)
{
    char *path = gnn_format("%s/.gnn-scratch-XXXXXX", folder);
    if (!path) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    s->fd = mkostemp(path, O_CLOEXEC);
    gnn_status rc = s->fd < 0 || unlink(path) ? gnn_fail_errno(err, "%s: cannot create", s->name) : GNN_OK;
    gnn_free(path);
    if (rc) return rc;
    s->is_direct = !fcntl(s->fd, F_SETFL, O_DIRECT);
    posix_fadvise(s->fd, 0, 0, POSIX_FADV_RANDOM);
    if (!fallocate(s->fd, 0, 0, (off_t)gnn_round_up(s->bytes, BLOCK_BYTES)) || errno == EOPNOTSUPP) return GNN_OK;
    return gnn_fail(err, GNN_EIO, "%s: cannot write %zu MiB: %s; choose another --scratch", s->name,
                    (s->bytes + GNN_MIB - 1) / GNN_MIB, strerror(errno));
}

gnn_status gnn_sheet_create(const char *folder, int64_t n_rows, int32_t width, size_t memory_bytes, gnn_sheet **out,
                            gnn_error *err)
{
    *out = NULL;
    gnn_sheet *s = gnn_calloc(1, sizeof *s);
    if (!s) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    s->fd = -1;
    s->row_bytes = (size_t)width * sizeof(float);
    s->bytes = (size_t)n_rows * s->row_bytes;
    s->name = gnn_format("%s (scratch files)", folder);
    bool fits = s->bytes <= memory_bytes || s->bytes <= GNN_SHEET_BYTES;
    gnn_status rc = s->name ? gnn_buffer_alloc(&s->held, fits ? s->bytes : N_LANES * lane_bytes(s), 1, err)
                            : gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!rc) memset(s->held.data, 0, s->held.capacity); /* Plans go by the memory that is resident. */
    if (!rc && !fits) rc = open_file(s, folder, err);
    if (rc) gnn_sheet_destroy(s);
    else *out = s;
    return rc;
}

void gnn_sheet_destroy(gnn_sheet *s)
{
    if (!s) return;
    if (s->fd >= 0) close(s->fd);
    gnn_buffer_free(&s->held);
    gnn_free(s->name);
    gnn_free(s);
}

bool gnn_sheet_has_file(const gnn_sheet *s)
{
    return s->fd >= 0;
}

size_t gnn_sheet_memory_bytes(const gnn_sheet *s)
{
    return s ? s->held.capacity : 0;
}

int64_t gnn_sheet_read_bytes(const gnn_sheet *s)
{
    return s ? s->read_bytes : 0;
}

static gnn_status write_held(gnn_sheet *s, gnn_error *err)
{
    size_t bytes = gnn_round_up(s->n_held, BLOCK_BYTES);
    gnn_status rc = gnn_write_at(s->fd, s->name, s->held.data, bytes, (int64_t)s->n_written, err);
    if (!rc && !s->is_direct && fdatasync(s->fd)) rc = gnn_fail_errno(err, "%s: cannot write", s->name);
    if (!s->is_direct) posix_fadvise(s->fd, (off_t)s->n_written, (off_t)bytes, POSIX_FADV_DONTNEED);
    s->n_written += s->n_held;
    s->n_held = 0;
    return rc;
}

gnn_status gnn_sheet_append(gnn_sheet *s, const float *values, int64_t n_values, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    for (int64_t done = 0, n; done < n_values && !rc; done += n) {
        n = gnn_min(n_values - done, (int64_t)((s->held.capacity - s->n_held) / sizeof(float)));
        memcpy((char *)s->held.data + s->n_held, values + done, (size_t)n * sizeof(float));
        s->n_held += (size_t)n * sizeof(float);
        if (s->fd >= 0 && (s->n_held == s->held.capacity || s->n_written + s->n_held == s->bytes))
            rc = write_held(s, err);
    }
    return rc;
}

typedef struct gathering {
    gnn_sheet *sheet;
    const gnn_sheet_pick *picks;
    int64_t n, n_lanes;
    char *out;
    gnn_status statuses[N_LANES];
    gnn_error errors[N_LANES];
} gathering;

static size_t start_of(const gnn_sheet *s, const gnn_sheet_pick *pick)
{
    return (size_t)pick->row * s->row_bytes;
}

/* `data` holds the sheet from byte `at` on. */
static void copy_picks(const gathering *g, const gnn_sheet_pick *pick, const gnn_sheet_pick *end, const char *data,
                       size_t at)
{
    const gnn_sheet *s = g->sheet;
    for (; pick < end; pick++)
        memcpy(g->out + (size_t)pick->slot * s->row_bytes, data + (start_of(s, pick) - at), s->row_bytes);
}

static gnn_status read_picks(const gathering *g, const gnn_sheet_pick *first, const gnn_sheet_pick *end, char *landing,
                             gnn_error *err)
{
    gnn_sheet *s = g->sheet;
    for (const gnn_sheet_pick *next; first < end; first = next) {
        size_t at = start_of(s, first) / BLOCK_BYTES * BLOCK_BYTES, reached = start_of(s, first) + s->row_bytes;
        for (next = first + 1; next < end && start_of(s, next) <= reached + MAX_GAP_BYTES &&
                               start_of(s, next) + s->row_bytes <= at + lane_bytes(s);
             next++)
            reached = start_of(s, next) + s->row_bytes;
        size_t bytes = gnn_round_up(reached - at, BLOCK_BYTES);
        gnn_status rc = gnn_read_at(s->fd, s->name, landing, bytes, (int64_t)at, NULL, err);
        if (rc) return rc;
        if (!s->is_direct) posix_fadvise(s->fd, (off_t)at, (off_t)bytes, POSIX_FADV_DONTNEED);
        s->read_bytes += (int64_t)bytes;
        copy_picks(g, first, next, landing, at);
    }
    return GNN_OK;
}

static void run_lane(void *context, int64_t lane)
{
    gathering *g = context;
    const gnn_sheet *s = g->sheet;
    const gnn_sheet_pick *first = g->picks + g->n * lane / g->n_lanes, *end = g->picks + g->n * (lane + 1) / g->n_lanes;
    char *held = s->held.data;
    if (s->fd < 0) copy_picks(g, first, end, held, 0);
    else g->statuses[lane] = read_picks(g, first, end, held + (size_t)lane * lane_bytes(s), &g->errors[lane]);
}

gnn_status gnn_sheet_gather(gnn_sheet *s, const gnn_sheet_pick *picks, int64_t n, float *out, gnn_error *err)
{
    if (!n) return GNN_OK;
    size_t span_bytes =
        s->fd < 0 ? (size_t)n * s->row_bytes / N_LANES : start_of(s, picks + n - 1) - start_of(s, picks);
    gathering g = {.sheet = s, .picks = picks, .n = n, .out = (char *)out};
    g.n_lanes = gnn_min(gnn_min(N_LANES, n), 1 + (int64_t)(span_bytes / READ_BYTES));
    gnn_parallel_for((int)g.n_lanes, g.n_lanes, run_lane, &g);
    for (int lane = 0; lane < g.n_lanes; lane++)
        if (g.statuses[lane]) return *err = g.errors[lane], g.statuses[lane];
    return GNN_OK;
}
