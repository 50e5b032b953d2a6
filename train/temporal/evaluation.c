#include "train/temporal/evaluation.h"

#include <assert.h>

#include "train/temporal/edgebank.h"

enum { VALID = 1, TEST = 2, EDGEBANK_PAIRS = 1 << 20 };

struct gnn_evaluation {
    gnn_protocol protocol;
    gnn_reader *reader;
    const gnn_observer *observer;
    gnn_buffer trained; /* a bit a node: whether it is in a training event */
    gnn_link_scores *all, *inductive;
    json_t *edgebank[3]; /* of each part, once known */
    int part;
    int64_t next_event;
};

/* The most scores that up to max_events events of either part bring. */
static int64_t most_scores(const gnn_protocol *p, int64_t max_events)
{
    const int64_t *bounds = p->timeline->bounds;
    int64_t most = 0;
    for (int part = VALID; part <= TEST; part++)
        most = gnn_max(most, gnn_min(bounds[part + 1] - bounds[part], max_events) * (p->n_negatives[part] + 1));
    return most;
}

static size_t bitmap_bytes(const gnn_timeline *l)
{
    return (size_t)l->n_nodes / 8 + 1;
}

size_t gnn_evaluation_bytes(const gnn_protocol *p)
{
    size_t valid = gnn_edgebank_bytes(p, VALID, EDGEBANK_PAIRS), test = gnn_edgebank_bytes(p, TEST, EDGEBANK_PAIRS);
    return sizeof(gnn_evaluation) + bitmap_bytes(p->timeline) + (valid > test ? valid : test) +
           2 * gnn_link_scores_bytes(most_scores(p, INT64_MAX), most_scores(p, p->batch_size));
}

static gnn_status mark_trained(void *context, int64_t first, int64_t n, const gnn_node *src, const gnn_node *dst,
                               const int64_t *times, gnn_error *err)
{
    (void)times;
    gnn_evaluation *e = context;
    uint8_t *bits = e->trained.data;
    for (int64_t i = 0; i < n; i++) {
        bits[src[i] / 8] |= (uint8_t)(1 << src[i] % 8);
        bits[dst[i] / 8] |= (uint8_t)(1 << dst[i] % 8);
    }
    return gnn_progress(e->observer, "finding new nodes", first + n, e->protocol.timeline->bounds[1], err);
}

static bool is_trained(const gnn_evaluation *e, gnn_node node)
{
    return ((const uint8_t *)e->trained.data)[node / 8] >> node % 8 & 1;
}

gnn_status gnn_evaluation_create(const gnn_protocol *p, gnn_reader *r, const gnn_observer *observer,
                                 gnn_evaluation **out, gnn_error *err)
{
    *out = NULL;
    gnn_evaluation *e = gnn_calloc(1, sizeof *e);
    if (!e) return gnn_fail(err, GNN_ENOMEM, "no memory for the evaluation");
    *e = (gnn_evaluation){.protocol = *p, .reader = r, .observer = observer};
    const gnn_timeline *l = p->timeline;
    int64_t max_scores = most_scores(p, INT64_MAX), max_batch_scores = most_scores(p, p->batch_size);
    gnn_status rc = gnn_buffer_alloc(&e->trained, bitmap_bytes(l), 1, err);
    if (!rc) rc = gnn_link_scores_create(max_scores, max_batch_scores, &e->all, err);
    if (!rc) rc = gnn_link_scores_create(max_scores, max_batch_scores, &e->inductive, err);
    if (!rc) rc = gnn_timeline_scan(l, r, l->bounds[0], l->bounds[1] - l->bounds[0], mark_trained, e, err);
    if (rc) gnn_evaluation_destroy(e);
    else *out = e;
    return rc;
}

void gnn_evaluation_destroy(gnn_evaluation *e)
{
    if (!e) return;
    gnn_buffer_free(&e->trained);
    gnn_link_scores_destroy(e->all);
    gnn_link_scores_destroy(e->inductive);
    for (int part = VALID; part <= TEST; part++) json_decref(e->edgebank[part]);
    gnn_free(e);
}

void gnn_evaluation_start(gnn_evaluation *e, int part)
{
    assert(part == VALID || part == TEST);
    e->part = part;
    e->next_event = e->protocol.timeline->bounds[part];
    gnn_link_scores_reset(e->all);
    gnn_link_scores_reset(e->inductive);
}

void gnn_evaluation_add(gnn_evaluation *e, gnn_node src, gnn_node dst, const float *logits)
{
    if (e->next_event++ % e->protocol.batch_size == 0) {
        gnn_link_scores_end_batch(e->all);
        gnn_link_scores_end_batch(e->inductive);
    }
    int32_t n_negatives = e->protocol.n_negatives[e->part];
    gnn_link_scores_add(e->all, logits, n_negatives);
    if (!is_trained(e, src) || !is_trained(e, dst)) gnn_link_scores_add(e->inductive, logits, n_negatives);
}

/* Takes over the model's scorer, which has been read by now. Leaves NULL when out of memory. */
static gnn_status score_edgebank(gnn_evaluation *e, gnn_error *err)
{
    gnn_link_scores_reset(e->all);
    gnn_status rc = gnn_edgebank_score(&e->protocol, e->part, EDGEBANK_PAIRS, e->reader, e->observer, e->all, err);
    if (rc) return rc;
    e->edgebank[e->part] = gnn_link_scores_json(e->all);
    /* Its 0 and 1 are no logits, and as probabilities they make the loss infinite. */
    json_object_set_new(e->edgebank[e->part], "logloss", json_null());
    return GNN_OK;
}

static json_t *protocol_text(const gnn_protocol *p, int part)
{
    int32_t k = p->n_negatives[part];
    return json_sprintf("%s split in order of time, %d negative%s an event from %s, batches of %d",
                        p->timeline->split_is_stored ? "stored" : "70/15/15", k, k == 1 ? "" : "s",
                        p->negatives->nodes.data ? "destinations" : "all nodes", p->batch_size);
}

gnn_status gnn_evaluation_finish(gnn_evaluation *e, json_t **out, gnn_error *err)
{
    assert(e->next_event == e->protocol.timeline->bounds[e->part + 1]);
    json_t *result = *out = gnn_link_scores_json(e->all);
    if (json_is_null(result)) return GNN_OK;
    gnn_status rc = e->edgebank[e->part] ? GNN_OK : score_edgebank(e, err);
    if (!rc && (json_object_set_new(result, "inductive", gnn_link_scores_json(e->inductive)) ||
                json_object_set_new(result, "edgebank", json_deep_copy(e->edgebank[e->part])) ||
                json_object_set_new(result, "protocol", protocol_text(&e->protocol, e->part))))
        rc = gnn_fail(err, GNN_ENOMEM, "no memory for the evaluation's result");
    if (rc) json_decref(result), *out = NULL;
    return rc;
}
