#include "train/run.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"

#define WEIGHTS_FILE "weights.safetensors"
#define SUMMARY_FILE "summary.json"

gnn_status gnn_run_check(const char *folder, bool force, gnn_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" WEIGHTS_FILE, folder);
    if (force || access(path, F_OK) != 0) return GNN_OK;
    return gnn_fail(err, GNN_EIO,
                    "%s: the folder holds a run already; choose another --out, or replace it with --force", folder);
}

gnn_status gnn_run_create(const char *folder, gnn_error *err)
{
    gnn_status rc = gnn_make_folders(folder, err);
    return !rc && access(folder, W_OK | X_OK) ? gnn_fail_errno(err, "%s: cannot write to the folder", folder) : rc;
}

static size_t bytes_of(const gnn_param *p)
{
    return (size_t)p->n_rows * (size_t)p->width * sizeof(float);
}

/* Returns NULL when out of memory. */
static json_t *describe_tensors(const gnn_params *params, size_t *data_bytes)
{
    json_t *header = json_pack("{s{ss}}", "__metadata__", "format", "pt");
    *data_bytes = 0;
    for (const gnn_param *p = params->list; p < params->list + params->n && header; p++) {
        const int32_t *sizes = p->shape.sizes;
        json_t *shape = json_pack(sizes[2] ? "[iii]" : sizes[1] ? "[ii]" : "[i]", sizes[0], sizes[1], sizes[2]);
        json_int_t first = (json_int_t)*data_bytes, end = (json_int_t)(*data_bytes += bytes_of(p));
        json_t *entry = json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape, "data_offsets", first, end);
        if (json_object_set_new(header, p->name, entry)) json_decref(header), header = NULL;
    }
    return header;
}

/* The format: the header's length in 8 bytes, the header as JSON padded with spaces, then the tensors. */
static gnn_status encode_weights(const gnn_params *params, const float *weights, gnn_buffer *file, gnn_error *err)
{
    size_t data_bytes;
    json_t *header = describe_tensors(params, &data_bytes);
    if (!header) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    uint64_t header_bytes = gnn_round_up(json_dumpb(header, NULL, 0, JSON_COMPACT), 8);
    gnn_status rc = gnn_buffer_alloc(file, sizeof header_bytes + header_bytes + data_bytes, 1, err);
    if (!rc) {
        char *at = mempcpy(file->data, &header_bytes, sizeof header_bytes);
        json_dumpb(header, memset(at, ' ', header_bytes), header_bytes, JSON_COMPACT);
        at += header_bytes;
        for (const gnn_param *p = params->list; p < params->list + params->n; p++)
            at = mempcpy(at, weights + p->offset, bytes_of(p));
    }
    json_decref(header);
    return rc;
}

gnn_status gnn_run_save(const char *folder, const gnn_params *params, const float *weights, const json_t *summary,
                        gnn_error *err)
{
    gnn_buffer tensors = {0};
    char *text = json_dumps(summary, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    gnn_status rc = text ? encode_weights(params, weights, &tensors, err) : gnn_fail(err, GNN_ENOMEM, "out of memory");
    if (!rc) {
        const gnn_file files[] = {{WEIGHTS_FILE, tensors.data, tensors.capacity}, {SUMMARY_FILE, text, strlen(text)}};
        rc = gnn_write_files(folder, files, GNN_COUNT_OF(files), err);
    }
    gnn_buffer_free(&tensors);
    gnn_free(text);
    return rc;
}
