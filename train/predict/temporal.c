/* Prediction with a temporal model. The roster's distinct rows become questions in order of time, since memory can
 * only go forwards. Ties go by node, so that the order of the user's rows changes no bit. */
#include <inttypes.h>
#include <stdlib.h>

#include "train/predict/job.h"
#include "train/temporal/frozen.h"

#define READING_BYTES (24 * GNN_MIB) /* a stream, and a batch of its ids being looked up */
enum { WINDOW_QUESTIONS = 1 << 16, FAR_SPANS = 100 };

gnn_status gnn_temporal_settle(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    const char *store_path = o->store;
    gnn_status rc = store_path ? GNN_OK : gnn_saved_store(&p->saved, &store_path, err);
    if (!rc) rc = gnn_frozen_recall(&p->saved.file, store_path, p->observer, &p->options, err);
    if (o->batch_size) p->options.batch_size = o->batch_size;
    return rc;
}

gnn_status gnn_temporal_choose_type(const gnn_prediction *p, const gnn_predict_options *o, int *type, gnn_error *err)
{
    const gnn_timeline *l = gnn_temporal_timeline(p->trainer);
    const char *name = o->type;
    *type = p->saved.labels_destinations ? l->dst_type : l->src_type;
    if (!name) return GNN_OK;
    for (*type = 0; *type < l->n_types; ++*type)
        if (!strcmp(gnn_store_type(l->store, *type)->name, name)) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--type: %s has no type '%s', only %s%s%s", l->path, name,
                    gnn_store_type(l->store, 0)->name, l->n_types > 1 ? " and " : "",
                    l->n_types > 1 ? gnn_store_type(l->store, 1)->name : "");
}

/* Rows that fit are read, and the plan then finds them resident. For others the plan names a budget that would do. */
static gnn_status admit_rows(void *context, int64_t n_rows, size_t bytes, gnn_error *err)
{
    gnn_prediction *p = context;
    if (n_rows > INT32_MAX)
        return gnn_fail(err, GNN_ERANGE, "%" PRId64 " rows are past the limit of 2^31; predict fewer at a time",
                        n_rows);
    bytes += 2 * sizeof(int32_t) * (size_t)n_rows + GNN_SHEET_BYTES + READING_BYTES;
    if (gnn_prediction_room(p, bytes) >= 0) return GNN_OK;
    p->inference.pending_bytes = bytes;
    gnn_status rc = gnn_trainer_prepare(p->trainer, err);
    return rc ? rc : gnn_fail(err, GNN_ENOMEM, "%" PRId64 " rows need more --memory", n_rows);
}

/* Milliseconds for seconds, or dates for offsets, would give every row all of the events or none. */
static void doubt_unit(const gnn_prediction *p, const gnn_timeline *l)
{
    const gnn_roster *r = &p->selection.roster;
    double first = (double)l->first_time, last = (double)l->last_time, reach = FAR_SPANS * (last - first + 1);
    for (int64_t row = 0; row < r->n_rows; row++)
        if (gnn_roster_time(r, row) >= l->first_time && (double)gnn_roster_time(r, row) <= last + reach) return;
    gnn_note(p->observer,
             "%s: every row is before its events or long after them, %.15g to %.15g; is the unit the same?", l->path,
             first * l->unit, last * l->unit);
}

gnn_status gnn_temporal_select(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    const gnn_timeline *l = gnn_temporal_timeline(p->trainer);
    gnn_roster_clock clock = {gnn_store_relation(l->store, l->relation)->time_digits, l->last_time, o->time};
    gnn_roster_request request = gnn_prediction_request(p, o);
    request.types[1] = l->dst_type;
    request.clock = &clock;
    request.admit = admit_rows, request.context = p;
    gnn_status rc = gnn_frozen_check(&p->saved.file, p->trainer, err);
    if (!rc && !p->saved.scores_pairs && !o->embeddings)
        rc = gnn_head_create(&p->saved, gnn_temporal_config_of(p->trainer)->width, p->n_threads, &p->head, err);
    if (!rc) rc = gnn_temporal_choose_type(p, o, &request.types[0], err);
    if (!rc) rc = gnn_roster_read(&p->selection.roster, &request, err);
    if (!rc) doubt_unit(p, l);
    p->selection.n_rows = p->selection.roster.n_rows;
    return rc;
}

static int by_question(const void *left, const void *right, void *context)
{
    const gnn_roster *r = context;
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    int64_t x = gnn_roster_time(r, a), y = gnn_roster_time(r, b);
    for (int end = 0; end < r->n_ends && x == y; end++) x = gnn_roster_node(r, end, a), y = gnn_roster_node(r, end, b);
    return (x > y) - (x < y);
}

/* Lists a row for each distinct question in `order`, and gives every row its question's place. */
static gnn_status order_rows(gnn_prediction *p, gnn_buffer *order, gnn_error *err)
{
    gnn_roster *r = &p->selection.roster;
    gnn_status rc = gnn_buffer_alloc(order, (size_t)r->n_rows, sizeof(int32_t), err);
    if (rc) return rc;
    int32_t *rows = order->data;
    for (int32_t i = 0; i < r->n_rows; i++) rows[i] = i;
    qsort_r(rows, (size_t)r->n_rows, sizeof *rows, by_question, r); /* Its scratch is gone before the places come. */
    rc = gnn_buffer_alloc(&p->places, (size_t)r->n_rows, sizeof(int32_t), err);
    for (int32_t i = 0; i < r->n_rows && !rc; i++) {
        int32_t row = rows[i];
        if (!i || by_question(&rows[p->n_placed - 1], &row, r)) rows[p->n_placed++] = row;
        ((int32_t *)p->places.data)[row] = p->n_placed - 1;
    }
    return rc;
}

static gnn_status keep(void *context, int64_t first, int64_t n, const float *answers, gnn_error *err)
{
    (void)first;
    gnn_prediction *p = context;
    if (p->head) return gnn_head_apply(p->head, answers, n, p->results, err);
    return gnn_sheet_append(p->results, answers, n * p->columns.width, err);
}

static gnn_question question_of(const gnn_timeline *l, const gnn_roster *r, int32_t row)
{
    int last = r->n_ends - 1;
    return (gnn_question){(gnn_node)l->first_of_type[r->types[0]] + gnn_roster_node(r, 0, row),
                          (gnn_node)l->first_of_type[r->types[last]] + gnn_roster_node(r, last, row),
                          gnn_roster_time(r, row)};
}

static gnn_status ask(gnn_prediction *p, const int32_t *rows, gnn_question *questions, gnn_error *err)
{
    const gnn_roster *r = &p->selection.roster;
    gnn_answering a = {.questions = questions, .wants_embeddings = r->n_ends == 1, .sink = keep, .context = p};
    gnn_status rc = GNN_OK;
    for (int64_t first = 0; first < p->n_placed && !rc; first += a.n) {
        a.n = gnn_min(WINDOW_QUESTIONS, p->n_placed - first);
        for (int64_t i = 0; i < a.n; i++)
            questions[i] = question_of(gnn_temporal_timeline(p->trainer), r, rows[first + i]);
        rc = gnn_temporal_answer(p->trainer, &a, "predicting", err);
    }
    return rc;
}

gnn_status gnn_predict_temporal(gnn_prediction *p, gnn_error *err)
{
    gnn_buffer order = {0}, questions = {0};
    p->inference.pending_bytes = WINDOW_QUESTIONS * sizeof(gnn_question);
    gnn_status rc = order_rows(p, &order, err);
    if (!rc) rc = gnn_buffer_alloc(&questions, WINDOW_QUESTIONS, sizeof(gnn_question), err);
    if (!rc) rc = gnn_prediction_sheet(p, p->n_placed, p->columns.width, 0, &p->results, err);
    if (!rc) rc = gnn_trainer_prepare(p->trainer, err);
    if (!rc) rc = gnn_saved_load(&p->saved, p->trainer, err);
    if (!rc) gnn_prediction_announce(p, "temporal");
    if (!rc) rc = ask(p, order.data, questions.data, err);
    gnn_buffer_free(&order);
    gnn_buffer_free(&questions);
    return rc;
}
