#include "train/predict/head.h"

#include "train/recall.h"
#include "train/temporal/classifier.h"

enum { STEP_FLOATS = 1 << 18 }; /* in the tensors of the rows that it takes at once */

struct gnn_head {
    gnn_classifier classifier;
    gnn_params params;
    gnn_tape *tape;
    int32_t n_step_rows;
};

static gnn_status run_step(gnn_head *h, const float *embeddings, int32_t n, gnn_var *logits, gnn_error *err)
{
    gnn_tensor x = {.n_rows = n, .width = h->classifier.n_inputs, .data = (float *)embeddings};
    gnn_tape_reset(h->tape);
    *logits = gnn_classifier_forward(&h->classifier, h->tape, x, (gnn_dropout){0}, NULL);
    return gnn_tape_status(h->tape, err);
}

/* So that the plan finds the tensors resident. */
static gnn_status warm_up(gnn_head *h, gnn_error *err)
{
    gnn_buffer zeros = {0};
    gnn_status rc = gnn_buffer_alloc(&zeros, (size_t)h->n_step_rows, h->classifier.n_inputs * sizeof(float), err);
    if (!rc) rc = run_step(h, zeros.data, h->n_step_rows, &(gnn_var){0}, err);
    gnn_buffer_free(&zeros);
    return rc;
}

gnn_status gnn_head_create(const gnn_saved *s, int32_t width, int n_threads, gnn_head **out, gnn_error *err)
{
    *out = NULL;
    gnn_train_options run = {0};
    gnn_status rc = gnn_recall_options(&s->file, &run, err);
    if (rc) return rc;
    if (!run.hidden) return gnn_fail(err, GNN_ECORRUPT, "%s: the file lacks its classifier's width", s->file.path);
    gnn_head *h = gnn_calloc(1, sizeof *h);
    if (!h) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    h->classifier = (gnn_classifier){.n_inputs = width, .hidden = (int32_t)run.hidden, .n_classes = s->n_outputs};
    h->n_step_rows = (int32_t)gnn_ceil_div(STEP_FLOATS, width + run.hidden + s->n_outputs);
    gnn_classifier_declare(&h->classifier, &h->params);
    rc = gnn_device_open("cpu", n_threads, &h->params.device, err);
    if (!rc) rc = gnn_params_place(&h->params, 0, err);
    if (!rc) rc = gnn_weights_read(&s->file, &h->params, (gnn_weight_set){"", h->params.weights}, err);
    if (!rc) rc = gnn_tape_create(&h->params, &h->tape, err);
    if (!rc) rc = warm_up(h, err);
    if (rc) gnn_head_destroy(h);
    else *out = h;
    return rc;
}

void gnn_head_destroy(gnn_head *h)
{
    if (!h) return;
    gnn_tape_destroy(h->tape);
    gnn_params_release(&h->params);
    gnn_device_close(h->params.device);
    gnn_free(h);
}

gnn_status gnn_head_apply(gnn_head *h, const float *embeddings, int64_t n, gnn_sheet *logits, gnn_error *err)
{
    const gnn_classifier *c = &h->classifier;
    gnn_status rc = GNN_OK;
    for (int64_t first = 0; first < n && !rc; first += h->n_step_rows) {
        int64_t n_rows = gnn_min(h->n_step_rows, n - first);
        gnn_var result;
        rc = run_step(h, embeddings + first * c->n_inputs, (int32_t)n_rows, &result, err);
        if (!rc) rc = gnn_sheet_append(logits, gnn_tape_value(h->tape, result)->data, n_rows * c->n_classes, err);
    }
    return rc;
}
