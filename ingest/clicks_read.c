/* The pass over the rows, which hands each role's cells to its own keeper. */
#include <inttypes.h>
#include <string.h>

#include "ingest/clicks_build.h"

enum { KEY_BYTES = 64 << 10, MAX_KEYS = 4096, APPENDER_BYTES = 256 << 10 };

typedef struct field {
    const char *name;
    size_t length;
    int32_t offset;
} field;

typedef struct reading {
    gnn_clicks_build *build;
    const gnn_click_file *file;
    gnn_dictionary *dictionary;
    gnn_buffer numbers;
    field fields[GNN_MAX_CLICK_COLUMNS];
    int64_t n_keys;
    size_t key_bytes;
    uint16_t lengths[MAX_KEYS];
    char keys[KEY_BYTES + GNN_TEXT_BYTES + 1];
} reading;

static gnn_status add_label(gnn_clicks_build *b, const gnn_stream *s, int64_t row, const void *cells, gnn_error *err)
{
    const float x = *(const float *)gnn_click_cell(&b->roles[GNN_CLICK_LABEL], cells, 0);
    if (isnan(x) && !b->like) return gnn_fail_row(err, s, row, "%s", "the label is missing");
    if (!isnan(x) && x != 0 && x != 1) return gnn_fail_row(err, s, row, "the label %.9g is not 0 or 1", x);
    b->n_unlabelled += isnan(x) != 0;
    b->out.n_clicked += x == 1;
    return gnn_append(&b->labels, &(int32_t){x == 1}, sizeof(int32_t), err);
}

static gnn_status flush_keys(reading *r, gnn_error *err)
{
    gnn_status rc = gnn_dictionary_add_all(r->dictionary, r->keys, r->lengths, r->n_keys, err);
    r->n_keys = 0;
    r->key_bytes = 0;
    return rc;
}

/* Writes it to end at `end`, many times faster than snprintf, and returns its start. */
static const char *spell(int64_t value, char *end)
{
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    *end = '\0';
    do *--end = (char)('0' + size % 10);
    while (size /= 10);
    if (value < 0) *--end = '-';
    return end;
}

static gnn_status add_keys(reading *r, const gnn_stream *s, int64_t row, const char *cells, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    char digits[24];
    for (const field *f = r->fields, *end = f + r->build->roles[GNN_CLICK_CATEGORICAL].n; f < end && !rc; f++) {
        const void *cell = cells + f->offset;
        const char *value =
            s->top ? *(const char *const *)cell : spell(*(const int64_t *)cell, digits + sizeof digits - 1);
        const size_t length = f->length + 1 + strlen(value);
        if (length > GNN_TEXT_BYTES)
            return gnn_fail_row(err, s, row, "'%s' and its column's name are longer than the limit of %d bytes",
                                gnn_excerpt_text(value).text, GNN_TEXT_BYTES);
        char *key = mempcpy(r->keys + r->key_bytes, f->name, f->length);
        *key = '=';
        memcpy(key + 1, value, length - f->length);
        r->lengths[r->n_keys++] = (uint16_t)length;
        r->key_bytes += length + 1;
        if (r->n_keys == MAX_KEYS || r->key_bytes > KEY_BYTES) rc = flush_keys(r, err);
    }
    return rc;
}

/* A fraction there is a count written as 1.382, or a number that is scaled already. */
static gnn_status check_counts(const gnn_clicks_build *b, const gnn_stream *s, const float *x, int64_t n_rows,
                               gnn_error *err)
{
    if (b->like || b->options->clicks.scaling || strcmp(b->format, "criteo") != 0) return GNN_OK;
    const gnn_click_columns *c = &b->roles[GNN_CLICK_NUMERIC];
    for (int64_t i = 0; i < n_rows * c->n; i++)
        if (fabsf(x[i]) < 0x1p23f && x[i] != (float)(int32_t)x[i])
            return gnn_fail_row(err, s, i / c->n,
                                "%g in column %s is not whole, as Criteo's are; if it is right, add --scaling", x[i],
                                gnn_click_name(c, i % c->n));
    return GNN_OK;
}

static gnn_status add_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    reading *r = context;
    gnn_clicks_build *b = r->build;
    const gnn_click_columns *numeric = &b->roles[GNN_CLICK_NUMERIC];
    if (first + n > GNN_MAX_NODES)
        return gnn_fail(err, GNN_EINPUT, "%s: has more than the limit of %" PRId64 " rows", s->name, GNN_MAX_NODES);
    b->out.n_rows = first + n;
    float *numbers = r->numbers.data;
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < n && !rc; i++) {
        const char *row = gnn_row_at(s, cells, i);
        if (b->roles[GNN_CLICK_LABEL].file == r->file) rc = add_label(b, s, i, row, err);
        if (!rc && b->roles[GNN_CLICK_CATEGORICAL].file == r->file) rc = add_keys(r, s, i, row, err);
        for (int64_t j = 0; numeric->file == r->file && j < numeric->n; j++)
            *numbers++ = *(const float *)gnn_click_cell(numeric, row, j);
    }
    if (rc || numeric->file != r->file) return rc;
    rc = check_counts(b, s, r->numbers.data, n, err);
    return rc ? rc : gnn_clicks_add_numbers(b, r->numbers.data, n, err);
}

static gnn_status read_file(reading *r, const gnn_click_file *f, gnn_error *err)
{
    gnn_clicks_build *b = r->build;
    gnn_stream *s = f->stream;
    r->file = f;
    s->scratch = b->out.job.scratch;
    /* Without a label or an id, empty cells are a row, and skipping it would shift the numbers of the later ones. */
    s->blanks_are_rows = !b->roles[GNN_CLICK_LABEL].n && !b->roles[GNN_CLICK_ID].n;
    gnn_status rc = gnn_stream_deselect(s, err);
    for (int role = 0; role < GNN_CLICK_ROLES && !rc; role++) {
        const gnn_click_columns *c = &b->roles[role];
        const gnn_cell_type type = role != GNN_CLICK_CATEGORICAL ? GNN_CELL_TARGET
                                   : s->top                      ? GNN_CELL_TEXT
                                                                 : GNN_CELL_INTEGER;
        for (int64_t i = 0; role != GNN_CLICK_ID && c->file == f && i < c->n; i++) {
            gnn_stream_select(s, c->at[i], type);
            if (role == GNN_CLICK_CATEGORICAL) r->fields[i].offset = s->columns[c->at[i]].offset;
        }
    }
    const gnn_scan scan = {"reading rows", .visit = add_rows, .context = r};
    return rc || !s->width ? rc : gnn_stream_scan(s, &scan, b->out.job.observer, err);
}

static gnn_status read_files(reading *r, gnn_error *err)
{
    gnn_clicks_build *b = r->build;
    const gnn_click_columns *c = &b->roles[GNN_CLICK_CATEGORICAL];
    gnn_status rc = gnn_buffer_alloc(&r->numbers, GNN_BATCH_CELLS, sizeof(float), err);
    for (int64_t i = 0; i < c->n && !rc; i++) {
        r->fields[i] = (field){gnn_click_name(c, i), strlen(gnn_click_name(c, i)), 0};
        rc = gnn_dictionary_add(r->dictionary, r->fields[i].name, true, err);
    }
    /* Of three arrays the categories are the first and the slowest, so a fault in another shows early. */
    for (size_t i = GNN_COUNT_OF(b->files); i-- && !rc;)
        if (b->files[i].stream) rc = read_file(r, &b->files[i], err);
    if (!rc && !b->out.n_rows) rc = gnn_fail(err, GNN_EINPUT, "%s: has no rows", b->source);
    return rc ? rc : flush_keys(r, err);
}

static gnn_status append_labels(void *array, int64_t first, int64_t n, void *labels, gnn_error *err)
{
    (void)first;
    return gnn_writer_append(array, labels, n, err);
}

static gnn_status write_labels(gnn_clicks_build *b, gnn_error *err)
{
    if (b->n_unlabelled && b->n_unlabelled < b->out.n_rows)
        gnn_note(b->out.job.observer, "%s: %" PRId64 " rows have no label, so the others' are left out too", b->source,
                 b->n_unlabelled);
    b->out.labelled = b->roles[GNN_CLICK_LABEL].n && !b->n_unlabelled;
    if (!b->out.labelled) return GNN_OK;
    gnn_array_writer *a;
    const gnn_stretch all = {.end = gnn_appender_end(&b->labels), .last_use = true};
    gnn_status rc = gnn_clicks_begin(&b->out, GNN_EXAMPLE_TYPE, GNN_LABELS, GNN_I32, 1, &a, err);
    if (!rc) rc = gnn_clicks_sweep(b, "writing labels", b->labels.spill, all, sizeof(int32_t), append_labels, a, err);
    return rc ? rc : gnn_writer_finish(a, err);
}

gnn_status gnn_clicks_read(gnn_clicks_build *b, gnn_error *err)
{
    reading *r = gnn_calloc(1, sizeof *r);
    if (!r) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    r->build = b;
    gnn_job *job = &b->out.job;
    size_t bytes;
    gnn_status rc = gnn_clicks_workspace(b, 0, "rows", &bytes, err);
    if (!rc) rc = gnn_spill_create(job, 0, &b->labels.spill, err);
    if (!rc) rc = gnn_appender_open(&b->labels, b->labels.spill, 0, APPENDER_BYTES, err);
    if (!rc) rc = gnn_spill_create(job, 0, &b->ranks, err);
    if (!rc) rc = gnn_dictionary_create(job, bytes, b->ranks, &r->dictionary, err);
    if (!rc) rc = gnn_appender_close(&b->labels, read_files(r, err), err);
    if (!rc) rc = write_labels(b, err);
    if (!rc) rc = gnn_dictionary_finish(r->dictionary, &b->values, err);
    gnn_dictionary_destroy(r->dictionary);
    gnn_buffer_free(&r->numbers);
    gnn_free(r);
    return rc;
}
