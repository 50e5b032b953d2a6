/* gzip goes to zlib's inflate, because gzread would take a damaged second member for the end of the file. */
#include "ingest/input.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/io.h"
#include "base/memory.h"

enum { READ_BYTES = 128 << 10, MAX_DEFLATE_RATIO = 1032, MAX_ZSTD_RATIO = 32768, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct gnn_input {
    const char *name;
    int64_t file_bytes, most_bytes;
    int fd;
    const gnn_pipe_copy *copy; /* unless NULL, is read instead of `fd` */
    gnn_stretch unread;
    unsigned char *packed; /* READ_BYTES; NULL for a plain file */
    ZSTD_inBuffer waiting; /* of `packed` */
    z_stream gzip;
    ZSTD_DCtx *zstd; /* NULL for gzip */
    bool within_member;
};

bool gnn_name_ends(const char *name, const char *suffix)
{
    return strlen(name) >= strlen(suffix) && !strcasecmp(name + strlen(name) - strlen(suffix), suffix);
}

static gnn_status read_plain(gnn_input *in, void *out, size_t bytes, size_t *got, gnn_error *err)
{
    *got = 0;
    if (!in->copy) {
        gnn_status rc = gnn_read_at(in->fd, in->name, out, bytes, in->unread.offset, got, err);
        in->unread.offset += (int64_t)*got;
        return rc;
    }
    *got = (size_t)gnn_min((int64_t)bytes, in->unread.end - in->unread.offset);
    if (*got < bytes && in->copy->partial)
        return gnn_fail(err, GNN_ERANGE, "%s: a dry run keeps only its start", in->name);
    return gnn_spill_read(in->copy->spill, &in->unread, out, *got, err);
}

/* A pipe has no name to go by, and browsers rename what they download. pzstd starts with a frame to skip. */
static gnn_status choose_codec(gnn_input *in, gnn_error *err)
{
    char magic[4] = {0};
    size_t got;
    gnn_status rc = read_plain(in, magic, sizeof magic, &got, err);
    in->unread = (gnn_stretch){.end = in->file_bytes, .ahead_bytes = 2 * GNN_MIB};
    in->most_bytes = in->file_bytes;
    bool zstd = !memcmp(magic, "\x28\xb5\x2f\xfd", 4) || !memcmp(magic, "\x50\x2a\x4d\x18", 4);
    bool gzip = !memcmp(magic, "\x1f\x8b", 2) || (!zstd && gnn_name_ends(in->name, ".gz"));
    if (rc || !(gzip || zstd || gnn_name_ends(in->name, ".zst"))) return rc;
    const int64_t ratio = gzip ? MAX_DEFLATE_RATIO : MAX_ZSTD_RATIO;
    in->most_bytes = gnn_min(in->file_bytes, INT64_MAX / 4 / ratio) * ratio;
    in->within_member = true;
    in->waiting.src = in->packed = gnn_calloc(READ_BYTES, 1);
    if (!gzip) in->zstd = ZSTD_createDCtx();
    if (in->packed && (gzip ? inflateInit2(&in->gzip, GZIP_WINDOW_BITS) == Z_OK : in->zstd != NULL)) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
}

static gnn_status open_file(gnn_input *in, gnn_error *err)
{
    if (in->copy) {
        in->unread.end = in->file_bytes = in->copy->bytes;
        return choose_codec(in, err);
    }
    struct stat info;
    if (stat(in->name, &info)) return gnn_fail_errno(err, "%s: cannot open", in->name);
    if (!S_ISREG(info.st_mode)) return gnn_fail(err, GNN_EINPUT, "%s: not a regular file", in->name);
    in->file_bytes = info.st_size;
    in->fd = open(in->name, O_RDONLY | O_CLOEXEC);
    return in->fd < 0 ? gnn_fail_errno(err, "%s: cannot open", in->name) : choose_codec(in, err);
}

gnn_status gnn_input_open(const char *name, gnn_input **out, gnn_error *err)
{
    return gnn_input_open_copy(name, NULL, out, err);
}

gnn_status gnn_input_open_copy(const char *name, const gnn_pipe_copy *copy, gnn_input **out, gnn_error *err)
{
    *out = NULL;
    gnn_input *in = gnn_calloc(1, sizeof *in);
    if (!in) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    *in = (gnn_input){.name = name, .fd = -1, .copy = copy};
    gnn_status rc = open_file(in, err);
    if (rc) gnn_input_close(in);
    else *out = in;
    return rc;
}

void gnn_input_close(gnn_input *in)
{
    if (!in) return;
    if (in->fd >= 0) close(in->fd);
    inflateEnd(&in->gzip);
    ZSTD_freeDCtx(in->zstd);
    gnn_free(in->packed);
    gnn_free(in);
}

/* Both take a step, and return NULL or what is wrong with the data. */
static const char *step_gzip(gnn_input *in, ZSTD_outBuffer *out)
{
    z_stream *z = &in->gzip;
    z->next_in = in->packed + in->waiting.pos;
    z->avail_in = (uInt)(in->waiting.size - in->waiting.pos);
    z->next_out = (Bytef *)out->dst + out->pos;
    z->avail_out = (uInt)(out->size - out->pos);
    int code = inflate(z, Z_NO_FLUSH);
    in->waiting.pos = in->waiting.size - z->avail_in;
    out->pos = out->size - z->avail_out;
    in->within_member = code != Z_STREAM_END;
    if (code == Z_STREAM_END) code = inflateReset(z);
    return code == Z_OK || code == Z_BUF_ERROR ? NULL : code == Z_MEM_ERROR ? "too much for the memory" : "corrupt";
}

static const char *step_zstd(gnn_input *in, ZSTD_outBuffer *out)
{
    size_t code = ZSTD_decompressStream(in->zstd, out, &in->waiting);
    in->within_member = code != 0;
    if (!ZSTD_isError(code)) return NULL;
    if (ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation) return "too much for the memory";
    bool wide = ZSTD_getErrorCode(code) == ZSTD_error_frameParameter_windowTooLarge;
    return wide ? "corrupt, or has a window past the limit of 128 MiB; pipe it through zstd -dc --long=31" : "corrupt";
}

static gnn_status read_packed(gnn_input *in, void *data, size_t bytes, size_t *got, gnn_error *err)
{
    ZSTD_outBuffer out = {data, bytes, 0};
    for (*got = 0; *got < bytes; *got = out.pos) {
        gnn_status rc = GNN_OK;
        if (in->waiting.pos == in->waiting.size) {
            in->waiting.pos = 0;
            rc = read_plain(in, in->packed, READ_BYTES, &in->waiting.size, err);
        }
        if (rc || (!in->waiting.size && !in->within_member)) return rc;
        const char *problem = (in->zstd ? step_zstd : step_gzip)(in, &out);
        if (!problem && !in->waiting.size && out.pos == *got && in->within_member) problem = "cut short";
        if (problem)
            return gnn_fail(err, GNN_EINPUT, "%s: the %s data is %s", in->name, in->zstd ? "Zstandard" : "gzip",
                            problem);
    }
    return GNN_OK;
}

gnn_status gnn_input_read(gnn_input *in, void *out, size_t bytes, size_t *got, gnn_error *err)
{
    return (in->packed ? read_packed : read_plain)(in, out, bytes, got, err);
}

int64_t gnn_input_most_bytes(const gnn_input *in)
{
    return in->most_bytes;
}

int64_t gnn_input_file_bytes(const gnn_input *in)
{
    return in->file_bytes;
}

int64_t gnn_input_file_offset(const gnn_input *in)
{
    return in->unread.offset - (int64_t)(in->waiting.size - in->waiting.pos);
}

const char *gnn_input_codec(const gnn_input *in)
{
    return in->zstd ? "Zstandard" : in->packed ? "gzip" : NULL;
}
