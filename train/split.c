#include "train/split.h"

#include <math.h>
#include <string.h>

#include "base/budget.h"

enum { NEGATIVE, POSITIVE, MISSING, CODE_BITS = 2, CODES_PER_BYTE = 4, CODE_MASK = 3 };

static size_t row_bytes(const gnn_split *s)
{
    return (size_t)(s->kind == GNN_LABELS_MULTILABEL ? gnn_ceil_div(s->width, CODES_PER_BYTE)
                                                     : (int64_t)s->width * GNN_LABEL_BYTES);
}

static uint8_t *row_of(const gnn_split *s, int64_t i)
{
    return (uint8_t *)s->labels.data + (size_t)i * row_bytes(s);
}

static float target_at(const gnn_split *s, const uint8_t *row, int32_t k)
{
    static const float values[CODE_MASK + 1] = {[NEGATIVE] = 0, [POSITIVE] = 1, [MISSING] = NAN};
    if (s->kind == GNN_LABELS_REGRESSION) return ((const float *)row)[k];
    return values[row[k / CODES_PER_BYTE] >> (k % CODES_PER_BYTE * CODE_BITS) & CODE_MASK];
}

gnn_status gnn_split_reserve(gnn_split *s, gnn_error *err)
{
    /* Labels are read before there is a plan, and a cgroup would rather kill the process than refuse it the pages. */
    size_t bytes = (size_t)s->n * row_bytes(s);
    if (bytes > gnn_available_bytes())
        return gnn_fail(err, GNN_ENOMEM, "out of memory: the labels of one split take %zu MiB", bytes / GNN_MIB);
    return gnn_buffer_alloc(&s->labels, (size_t)s->n, row_bytes(s), err);
}

bool gnn_split_set(gnn_split *s, int64_t i, const void *row, int32_t n_classes)
{
    uint8_t *to = row_of(s, i);
    if (s->kind != GNN_LABELS_MULTILABEL) memcpy(to, row, row_bytes(s));
    if (s->kind == GNN_LABELS_CLASSES) return *(const int32_t *)row >= 0 && *(const int32_t *)row < n_classes;
    bool any = false;
    for (int32_t k = 0; k < s->width; k++) {
        float y = ((const float *)row)[k];
        any |= !isnan(y);
        if (isinf(y)) return false;
        if (s->kind == GNN_LABELS_REGRESSION) continue;
        if (!isnan(y) && y != 0 && y != 1) return false;
        int code = isnan(y) ? MISSING : y == 1 ? POSITIVE : NEGATIVE;
        to[k / CODES_PER_BYTE] |= (uint8_t)(code << (k % CODES_PER_BYTE * CODE_BITS));
    }
    return any;
}

void gnn_split_get(const gnn_split *s, int64_t i, void *row)
{
    if (!s->width) return;
    const uint8_t *from = row_of(s, i);
    if (s->kind != GNN_LABELS_MULTILABEL) memcpy(row, from, row_bytes(s));
    else
        for (int32_t k = 0; k < s->width; k++) ((float *)row)[k] = target_at(s, from, k);
}

static void class_moments(const gnn_split *s, int32_t n_classes, gnn_moments *out)
{
    for (int64_t i = 0; i < s->n; i++) out[((const int32_t *)s->labels.data)[i]].n++;
    for (int32_t k = 0; k < n_classes && s->n; k++) {
        double share = (double)out[k].n / (double)s->n;
        out[k] = (gnn_moments){s->n, share, (double)out[k].n * (1 - share)};
    }
}

void gnn_split_moments(const gnn_split *s, int32_t n_outputs, gnn_moments *out)
{
    memset(out, 0, (size_t)n_outputs * sizeof *out);
    if (s->kind == GNN_LABELS_CLASSES) class_moments(s, n_outputs, out);
    for (int64_t i = 0; i < s->n && s->kind != GNN_LABELS_CLASSES; i++)
        for (int32_t k = 0; k < n_outputs; k++) {
            float y = target_at(s, row_of(s, i), k);
            if (!isnan(y)) gnn_moments_add(&out[k], y);
        }
}
