/* libarchive reads Zstandard. gzip goes to zlib's inflate, because libarchive would not check its CRC, and
 * gzread would take a damaged second member for the end of the file. */
#include "ingest/input.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/io.h"
#include "base/memory.h"

enum { READ_BYTES = 128 << 10, MAX_DEFLATE_RATIO = 1032, MAX_ZSTD_RATIO = 32768, GZIP_WINDOW_BITS = 16 + MAX_WBITS };

struct gnn_input {
    const char *name;
    struct archive *archive;
    int64_t file_bytes, most_bytes;

    /* Without `archive`: */
    int fd;
    int64_t offset;
    unsigned char *packed; /* READ_BYTES; NULL for a plain file */
    z_stream gzip;
    bool within_member;
};

bool gnn_name_ends(const char *name, const char *suffix)
{
    return strlen(name) >= strlen(suffix) && !strcasecmp(name + strlen(name) - strlen(suffix), suffix);
}

static gnn_status fail_archive(const gnn_input *in, gnn_error *err)
{
    const char *cause = archive_error_string(in->archive);
    if (!cause) cause = "it ends early";
    return gnn_fail(err, GNN_EINPUT, "%s: the Zstandard data is cut short or corrupt: %.*s", in->name,
                    (int)strcspn(cause, "\n"), cause);
}

static gnn_status measure_file(gnn_input *in, const char *path, gnn_error *err)
{
    struct stat info;
    if (stat(path, &info)) return gnn_fail_errno(err, "%s: cannot open", path);
    in->file_bytes = info.st_size;
    return S_ISREG(info.st_mode) ? GNN_OK : gnn_fail(err, GNN_EINPUT, "%s: not a regular file", path);
}

static gnn_status open_zstd(gnn_input *in, gnn_error *err)
{
    gnn_status rc = measure_file(in, in->name, err);
    if (rc) return rc;
    in->archive = archive_read_new();
    if (!in->archive) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
    if (archive_read_support_format_raw(in->archive) || archive_read_support_filter_zstd(in->archive) ||
        archive_read_open_filename(in->archive, in->name, READ_BYTES))
        return fail_archive(in, err);
    in->most_bytes = gnn_min(in->file_bytes, INT64_MAX / 4 / MAX_ZSTD_RATIO) * MAX_ZSTD_RATIO;
    struct archive_entry *entry;
    return archive_read_next_header(in->archive, &entry) ? fail_archive(in, err) : GNN_OK;
}

static gnn_status open_plain_or_gzip(gnn_input *in, gnn_error *err)
{
    gnn_status rc = measure_file(in, in->name, err);
    if (rc) return rc;
    in->fd = open(in->name, O_RDONLY | O_CLOEXEC);
    if (in->fd < 0) return gnn_fail_errno(err, "%s: cannot open", in->name);
    in->most_bytes = in->file_bytes;
    if (!gnn_name_ends(in->name, ".gz")) return GNN_OK;
    in->most_bytes *= MAX_DEFLATE_RATIO;
    in->within_member = true;
    in->packed = gnn_calloc(READ_BYTES, 1);
    if (in->packed && inflateInit2(&in->gzip, GZIP_WINDOW_BITS) == Z_OK) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
}

gnn_status gnn_input_open(const char *name, gnn_input **out, gnn_error *err)
{
    *out = NULL;
    gnn_input *in = gnn_calloc(1, sizeof *in);
    if (!in) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", name);
    *in = (gnn_input){.name = name, .fd = -1};
    gnn_status rc = (gnn_name_ends(name, ".zst") ? open_zstd : open_plain_or_gzip)(in, err);
    if (rc) gnn_input_close(in);
    else *out = in;
    return rc;
}

void gnn_input_close(gnn_input *in)
{
    if (!in) return;
    if (in->fd >= 0) close(in->fd);
    if (in->packed) inflateEnd(&in->gzip);
    gnn_free(in->packed);
    archive_read_free(in->archive);
    gnn_free(in);
}

static gnn_status read_plain(gnn_input *in, void *out, size_t bytes, size_t *got, gnn_error *err)
{
    *got = 0;
    gnn_status rc = gnn_read_at(in->fd, in->name, out, bytes, in->offset, got, err);
    in->offset += (int64_t)*got;
    return rc;
}

static gnn_status read_gzip(gnn_input *in, void *out, size_t bytes, size_t *got, gnn_error *err)
{
    z_stream *z = &in->gzip;
    z->next_out = out;
    z->avail_out = (uInt)bytes;
    for (*got = 0; z->avail_out; *got = bytes - z->avail_out) {
        size_t n_packed = z->avail_in;
        if (!n_packed) z->next_in = in->packed;
        gnn_status rc = n_packed ? GNN_OK : read_plain(in, in->packed, READ_BYTES, &n_packed, err);
        if (rc || (!n_packed && !in->within_member)) return rc;
        z->avail_in = (uInt)n_packed;
        int code = inflate(z, Z_NO_FLUSH);
        in->within_member = code != Z_STREAM_END;
        if (code == Z_STREAM_END) code = inflateReset(z);
        if (code == Z_MEM_ERROR) return gnn_fail(err, GNN_ENOMEM, "%s: out of memory", in->name);
        if (code != Z_OK)
            return gnn_fail(err, GNN_EINPUT, "%s: the gzip data is %s", in->name,
                            code == Z_BUF_ERROR ? "cut short" : "corrupt");
    }
    return GNN_OK;
}

gnn_status gnn_input_read(gnn_input *in, void *out, size_t bytes, size_t *got, gnn_error *err)
{
    if (!in->archive) return (in->packed ? read_gzip : read_plain)(in, out, bytes, got, err);
    la_ssize_t n = archive_read_data(in->archive, out, bytes);
    *got = n < 0 ? 0 : (size_t)n;
    return n < 0 ? fail_archive(in, err) : GNN_OK;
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
    return in->archive ? archive_filter_bytes(in->archive, -1) : in->offset;
}
