#include "train/predict/columns.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/names.h"

enum { MAX_LISTED = 256, DEFAULT_TOP = 5, NUMBER_BYTES = 17, PREFIX_BYTES = 32, NPY_HEADER_BYTES = 128 };

static size_t field_bytes(size_t text_bytes)
{
    return 2 * text_bytes + 4;
}

static gnn_status choose_top(gnn_columns *c, const char *text, gnn_error *err)
{
    int64_t k = DEFAULT_TOP;
    c->lists_all = text ? !strcmp(text, "all") : c->width <= MAX_LISTED;
    if (text && !c->lists_all && (!gnn_plain_integer(text, strlen(text), &k) || k < 1))
        return gnn_fail(err, GNN_EUSAGE, "--top: expected a count of labels or all, not '%s'", text);
    c->n_ranked = c->lists_all ? c->saved->kind == GNN_LABELS_CLASSES : (int32_t)gnn_min(k, c->width);
    return GNN_OK;
}

gnn_status gnn_columns_choose(gnn_columns *c, const gnn_saved *saved, const gnn_predict_options *o, int32_t hidden,
                              gnn_row_format format, gnn_error *err)
{
    if (o->table) { /* Its width is the open model's to tell. */
        *c = (gnn_columns){.saved = saved,
                           .key_names = "id",
                           .raw = true,
                           .lists_all = true,
                           .prefix = "e_",
                           .name_bytes = NUMBER_BYTES};
        return GNN_OK;
    }
    bool is_regression = saved->kind == GNN_LABELS_REGRESSION;
    bool is_score = (saved->scores_pairs || saved->scores_clicks) && !o->embeddings;
    *c = (gnn_columns){.saved = saved,
                       .key_names = saved->scores_clicks ? "id"
                                    : is_score           ? (saved->is_temporal ? "src,dst,time" : "src,dst")
                                    : saved->is_temporal ? "id,time"
                                                         : "id",
                       .is_score = is_score,
                       .width = o->embeddings ? hidden
                                : is_score    ? 1
                                              : saved->n_outputs,
                       .raw = o->embeddings || o->logits,
                       .named = saved->names && !o->embeddings,
                       .lists_all = true,
                       .prefix = o->embeddings   ? "e_"
                                 : o->logits     ? "logit_"
                                 : is_regression ? "value_"
                                                 : "p_",
                       .name_bytes = NUMBER_BYTES};
    for (int32_t k = 0; k < c->width && c->named; k++) {
        size_t bytes = field_bytes(json_string_length(json_array_get(saved->names, (size_t)k)));
        if (bytes > c->name_bytes) c->name_bytes = bytes;
    }
    if (is_score) return GNN_OK;
    if (!o->embeddings && !is_regression && format == GNN_FORMAT_CSV) return choose_top(c, o->top, err);
    return o->top ? gnn_fail(err, GNN_EUSAGE, "--top applies only to a CSV of classes or labels") : GNN_OK;
}

/* Writes one field. Other programs' separators are quoted too. */
static char *put_field(bool marked, const char *prefix, const char *text, char *to)
{
    bool quoted = marked || !*text || strpbrk(text, ",\"\r\n;\t #");
    if (quoted) *to++ = '"';
    if (marked) *to++ = '\'';
    to = stpcpy(to, prefix);
    for (; *text; text++) {
        if (*text == '"') *to++ = '"';
        *to++ = *text;
    }
    if (quoted) *to++ = '"';
    return to;
}

/* A prefix and a user's text. Text that a spreadsheet might run, or that starts with our own mark for that, gets an
 * apostrophe. */
static char *put_text(const char *prefix, const char *text, char *to)
{
    int64_t number;
    bool marked = !*prefix && *text && (strchr("=+-@'", *text) || (unsigned char)*text <= ' ') &&
                  !gnn_plain_integer(text, strlen(text), &number);
    return put_field(marked, prefix, text, to);
}

/* A time has been read as a number or a date, so it needs no mark. */
static char *put_key(const gnn_row_key *key, char *to)
{
    to = put_text("", key->ids[0], to);
    if (key->ids[1]) to = put_text("", key->ids[1], stpcpy(to, ","));
    return key->time ? put_field(false, "", key->time, stpcpy(to, ",")) : to;
}

static char *put_name(const gnn_columns *c, const char *prefix, int32_t k, char *to)
{
    *to++ = ',';
    if (c->named) return put_text(prefix, json_string_value(json_array_get(c->saved->names, (size_t)k)), to);
    return to + sprintf(to, "%s%" PRId32, prefix, k);
}

/* Nine digits tell any two floats apart. */
static char *put_number(float value, char *to)
{
    return to + sprintf(to, ",%.9g", (double)value);
}

static gnn_status write_npy_header(const gnn_columns *c, int64_t n_rows, gnn_outfile *f, gnn_error *err)
{
    char header[NPY_HEADER_BYTES + 1] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_BYTES - 10, 0}, text[96];
    snprintf(text, sizeof text, "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64 ", %" PRId32 "), }",
             n_rows, c->width);
    snprintf(header + 10, sizeof header - 10, "%-*s\n", NPY_HEADER_BYTES - 11, text);
    return gnn_outfile_write(f, header, NPY_HEADER_BYTES, err);
}

gnn_status gnn_columns_write_header(const gnn_columns *c, gnn_row_format format, int64_t n_rows, gnn_outfile *f,
                                    gnn_error *err)
{
    if (format == GNN_FORMAT_NPY) return write_npy_header(c, n_rows, f, err);
    gnn_status rc = gnn_outfile_write(f, c->key_names, strlen(c->key_names), err);
    const char *rest = format == GNN_FORMAT_IDS ? "\n" : c->is_score ? ",score\n" : NULL;
    if (rc || rest) return rc ? rc : gnn_outfile_write(f, rest, strlen(rest), err);
    char *text = gnn_calloc(c->name_bytes + 2 * (size_t)PREFIX_BYTES, 1);
    if (!text) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    const char *score = c->raw ? "logit" : "probability";
    for (int32_t k = 1; k <= c->n_ranked && !rc; k++) {
        int bytes = k == 1 ? sprintf(text, ",label,%s", score) : sprintf(text, ",label_%d,%s_%d", k, score, k);
        rc = gnn_outfile_write(f, text, (size_t)bytes, err);
    }
    for (int32_t k = 0; k < c->width && c->lists_all && !rc; k++)
        rc = gnn_outfile_write(f, text, (size_t)(put_name(c, c->prefix, k, text) - text), err);
    gnn_free(text);
    return rc ? rc : gnn_outfile_write(f, "\n", 1, err);
}

size_t gnn_columns_row_bytes(const gnn_columns *c, gnn_row_format format, size_t key_bytes)
{
    if (format == GNN_FORMAT_NPY) return (size_t)c->width * sizeof(float);
    size_t bytes = field_bytes(key_bytes) + GNN_MAX_ENDS * (field_bytes(0) + 1) + 2;
    if (format == GNN_FORMAT_IDS) return bytes;
    return bytes + (size_t)c->n_ranked * (c->name_bytes + NUMBER_BYTES) +
           (size_t)c->lists_all * c->width * NUMBER_BYTES;
}

static void softmax(const float *logits, int32_t n, float *out)
{
    float highest = logits[0];
    for (int32_t k = 1; k < n; k++) highest = logits[k] > highest ? logits[k] : highest;
    double total = 0;
    for (int32_t k = 0; k < n; k++) total += out[k] = expf(logits[k] - highest);
    for (int32_t k = 0; k < n; k++) out[k] = (float)(out[k] / total);
}

static const float *interpret(const gnn_columns *c, const float *results, float *out)
{
    const gnn_saved *s = c->saved;
    if (c->raw) return results;
    if (s->kind == GNN_LABELS_CLASSES) softmax(results, c->width, out);
    for (size_t k = 0; k < (size_t)c->width && s->kind == GNN_LABELS_MULTILABEL; k++)
        out[k] = (float)(1 / (1 + exp(-(double)results[k])));
    for (size_t k = 0; k < (size_t)c->width && s->kind == GNN_LABELS_REGRESSION; k++)
        out[k] = (float)(json_number_value(json_array_get(s->shift, k)) +
                         json_number_value(json_array_get(s->scale, k)) * results[k]);
    return out;
}

/* By logit, since probabilities can round to the same. Of equals the first wins, as in validation. */
static void rank_labels(const gnn_columns *c, const float *logits, int32_t *best)
{
    for (int32_t k = 0; k < c->width && c->n_ranked; k++) {
        int32_t at = (int32_t)gnn_min(k, c->n_ranked);
        for (; at > 0 && logits[k] > logits[best[at - 1]]; at--)
            if (at < c->n_ranked) best[at] = best[at - 1];
        if (at < c->n_ranked) best[at] = k;
    }
}

char *gnn_columns_put_row(const gnn_columns *c, gnn_row_format format, const gnn_row_key *key, const float *results,
                          void *scratch, char *to)
{
    if (format == GNN_FORMAT_NPY) return mempcpy(to, interpret(c, results, scratch), (size_t)c->width * sizeof(float));
    to = put_key(key, to);
    if (format == GNN_FORMAT_CSV) {
        const float *values = interpret(c, results, scratch);
        int32_t *best = (int32_t *)scratch + c->width;
        rank_labels(c, results, best);
        for (int32_t i = 0; i < c->n_ranked; i++) to = put_number(values[best[i]], put_name(c, "", best[i], to));
        for (int32_t k = 0; k < c->width && c->lists_all; k++) to = put_number(values[k], to);
    }
    *to++ = '\n';
    return to;
}
