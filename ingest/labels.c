/* Finds what kind the labels are, from how their values are spelled, and lists their names. */
#include <inttypes.h>
#include <string.h>

#include "ingest/source.h"
#include "store/names.h"

#define SPELLED(spelling) (1u << GNN_SPELLED_##spelling)
#define MISSING (SPELLED(MISSING) | SPELLED(NA) | SPELLED(MINUS_ONE))
#define BINARY (MISSING | SPELLED(ZERO) | SPELLED(ONE) | SPELLED(BOOLEAN))
#define WORDS (SPELLED(WORD) | SPELLED(BOOLEAN))

typedef struct survey {
    int64_t counts[2][GNN_SPELLING_COUNT]; /* in the first column, and in the others */
} survey;

static gnn_status tally(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    (void)first, (void)err;
    survey *v = context;
    const uint64_t *spelling = cells;
    for (int64_t row = 0; row < n; row++)
        for (int64_t i = 0; i < s->width; i++) v->counts[i > 0][*spelling++]++;
    return GNN_OK;
}

static int64_t count_in(const int64_t *counts, unsigned spellings)
{
    int64_t n = 0;
    for (int i = 0; i < GNN_SPELLING_COUNT; i++) n += spellings >> i & 1 ? counts[i] : 0;
    return n;
}

static int64_t count(const survey *v, unsigned spellings)
{
    return count_in(v->counts[0], spellings) + count_in(v->counts[1], spellings);
}

/* Whole numbers other than 0 and 1 are not among several labels, unless those are for regression. */
static gnn_status settle_key(gnn_type_source *t, gnn_part *p, survey *v, gnn_error *err)
{
    const int64_t *first = v->counts[0];
    if (!first[GNN_SPELLED_WORD] &&
        (!count_in(first, ~BINARY) || count_in(first, SPELLED(REAL) | SPELLED(MISSING) | SPELLED(NA))))
        return GNN_OK;
    if (!first[GNN_SPELLED_WORD] && (count(v, SPELLED(REAL)) || t->options->label_kind == GNN_LABELS_REGRESSION + 1))
        return gnn_fail(err, GNN_EINPUT,
                        "%s: the first column may be ids or a target; add --label-columns id,label... or label...",
                        p->stream->name);
    p->uses[0] = GNN_USE_ID;
    memset(v->counts[0], 0, sizeof v->counts[0]);
    return GNN_OK;
}

static gnn_status choose_kind(gnn_type_source *t, const gnn_part *p, const survey *v, gnn_error *err)
{
    const int64_t n = gnn_part_count(p, GNN_USE_LABEL);
    gnn_label_kind *kind = &t->data->label_kind;
    const bool names = count(v, WORDS) > count(v, ~(WORDS | MISSING)) && n == 1;
    if (t->options->label_kind) *kind = (gnn_label_kind)(t->options->label_kind - 1);
    else if (count(v, SPELLED(REAL)) && !names) *kind = GNN_LABELS_REGRESSION;
    else if (n > 1 && !count(v, ~BINARY)) *kind = GNN_LABELS_MULTILABEL;
    if (!*kind && n > 1)
        return gnn_fail(err, GNN_EINPUT,
                        "%s: has %" PRId64
                        " columns of labels, but a node has one class; choose it with --label-columns%s",
                        p->stream->name, n, t->options->label_kind ? "" : ", or add --label-kind regression");
    bool numbered = !count(v, ~(MISSING | SPELLED(ZERO) | SPELLED(ONE) | SPELLED(CLASS)));
    t->label_cells = *kind                                            ? GNN_CELL_TARGET
                     : names || (t->options->label_kind && !numbered) ? GNN_CELL_TEXT
                                                                      : GNN_CELL_LABEL;
    return GNN_OK;
}

static void advise(const gnn_type_source *t, const gnn_part *p, const survey *v)
{
    const gnn_observer *o = t->job->observer;
    const char *name = p->stream->name;
    const gnn_label_kind kind = t->data->label_kind;
    if (kind && !t->options->label_kind)
        gnn_note(o, "%s: the labels are taken as %s; see --label-kind", name, gnn_label_kind_name(kind));
    if (kind == GNN_LABELS_REGRESSION && count(v, SPELLED(MINUS_ONE)))
        gnn_note(o, "%s: -1 is a value in regression; leave a missing one empty or NaN", name);
    if (kind == GNN_LABELS_MULTILABEL && count(v, SPELLED(MINUS_ONE)) && !count(v, SPELLED(ZERO)))
        gnn_note(o, "%s: -1 means that a value is missing, so write 0 for no", name);
    if (t->label_cells == GNN_CELL_TEXT && count(v, SPELLED(NA)) && !t->options->label_kind)
        gnn_note(o, "%s: NA means no label; --label-kind classes makes it a name", name);
}

gnn_status gnn_source_survey_labels(gnn_type_source *t, gnn_error *err)
{
    gnn_part *p = &t->parts[GNN_ROLE_LABELS];
    survey v = {0};
    gnn_status rc = !p->stream->top && p->stream->n_columns > 2 ? gnn_source_begin(t->source, err) : GNN_OK;
    if (!rc) rc = gnn_part_select(p, GNN_CELL_SKIP, GNN_CELL_SURVEY, err);
    if (!rc) rc = gnn_part_scan(p, "looking at the labels", tally, &v, t->job->observer, err);
    if (!rc && p->key_in_doubt) rc = settle_key(t, p, &v, err);
    if (!rc) rc = choose_kind(t, p, &v, err);
    if (!rc) advise(t, p, &v);
    return rc;
}

static gnn_status name_classes(gnn_type_source *t, gnn_part *p, gnn_error *err)
{
    gnn_mention names = {.part = p};
    gnn_word_pass pass = {&names, 1, .keeps_na = t->options->label_kind};
    gnn_status rc = gnn_source_rank_words(t->source, &pass, &t->classes.ranks, &t->data->label_names, err);
    if (rc) return rc;
    t->classes = names.ranking;
    if (pass.doubted) return gnn_part_fail_doubt(p, err);
    if (t->data->label_names.n <= GNN_MAX_CLASSES) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT, "%s: has %" PRId64 " classes, and the limit is %d; see --label-columns",
                    p->stream->name, t->data->label_names.n, GNN_MAX_CLASSES);
}

static gnn_status name_targets(gnn_type_source *t, const gnn_part *p, gnn_error *err)
{
    gnn_text_list *list = &t->data->label_names;
    size_t total = 0;
    for (int64_t i = 0; i < p->stream->n_columns; i++)
        total += p->uses[i] == GNN_USE_LABEL ? strlen(p->names[i]) + 1 : 0;
    json_t *seen = json_object();
    gnn_status rc = gnn_source_begin(t->source, err);
    if (!rc) rc = gnn_spill_create(t->job, total, &list->spill, err);
    for (int64_t i = 0; i < p->stream->n_columns && !rc; i++) {
        const char *name = p->names[i];
        size_t bytes = strlen(name);
        if (p->uses[i] != GNN_USE_LABEL) continue;
        const char *problem = gnn_valid_text_bytes(name, bytes) < bytes ? "is not UTF-8"
                              : bytes > GNN_TEXT_BYTES                  ? "is too long"
                              : json_object_get(seen, name)             ? "names two targets"
                                                                        : NULL;
        if (problem)
            rc = gnn_fail(err, GNN_EINPUT, "%s: line %" PRId64 ", column %" PRId64 ": '%s' %s", p->stream->name,
                          p->stream->top->line, i + 1, gnn_excerpt_text(name).text, problem);
        if (!rc && json_object_set_new(seen, name, json_true())) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
        if (!rc) rc = gnn_spill_write(list->spill, list->bytes, name, bytes + 1, err);
        list->bytes += (int64_t)bytes + 1;
        list->n++;
    }
    json_decref(seen);
    return rc;
}

gnn_status gnn_source_name_labels(gnn_type_source *t, gnn_error *err)
{
    gnn_part *p = &t->parts[GNN_ROLE_LABELS];
    if (t->label_cells == GNN_CELL_TEXT) return name_classes(t, p, err);
    return t->data->label_kind && p->names ? name_targets(t, p, err) : GNN_OK;
}
