/* Feeds the texts of some parts to a dictionary. A first line in doubt is read as a row, which is borne out if one of
 * its texts occurs again in another. */
#include <inttypes.h>
#include <string.h>

#include "ingest/source.h"

#define PASS_BYTES (88 * GNN_MIB) /* the program, a stream, and the spills' pages */
#define LEAST_BYTES (24 * GNN_MIB)

typedef struct reading {
    gnn_word_pass *pass;
    gnn_dictionary *dictionary;
    const gnn_part *part;
    gnn_use only_end;
    bool suspicious; /* of headers among the rows */
    int n_watched;
} reading;

static void watch(reading *r, gnn_mention *m)
{
    gnn_part *p = m->part;
    for (int64_t i = 0, n = 0; i < p->stream->n_columns && n < 2; i++) {
        const gnn_use use = p->uses[i];
        if (use && (!r->pass->of_ids ? use == gnn_role_values(p->role)
                    : m->only_end    ? use == m->only_end
                                     : use <= GNN_USE_ID))
            m->watched[n++] = p->stream->top[0].fields[i];
    }
    gnn_part_try_header(p, false);
    r->n_watched++;
}

static void compare_with_watched(reading *r, const char *const *texts, int64_t n)
{
    for (int m = 0; m < r->pass->n_mentions; m++) {
        const char **watched = r->pass->mentions[m].watched;
        int n_equal = 0;
        for (int64_t i = 0; i < n; i++)
            for (int k = 0; k < 2 && watched[k]; k++) n_equal += !strcmp(texts[i], watched[k]);
        if (!n_equal || (n == 2 && n_equal == 2 && strcmp(texts[0], texts[1]) != 0 && !strcmp(texts[0], watched[0])))
            continue; /* The same line again is what joined files with headers have. */
        watched[0] = watched[1] = NULL;
        r->n_watched--;
    }
}

/* Under a title, or where files were joined. */
static bool is_second_header(const gnn_part *p, gnn_use only_end, const char *const *ids, bool is_first)
{
    if (!p->has_header || p->role == GNN_ROLE_ENDS) return false;
    if (only_end)
        return p->names && !strcmp(*ids, p->names[gnn_part_find(p, only_end)]) &&
               gnn_usual_use(*ids, true) == only_end && ids[0][1];
    if (p->role != GNN_ROLE_EDGES)
        return (is_first || (p->names && !strcmp(*ids, p->names[gnn_part_find(p, GNN_USE_ID)]))) &&
               gnn_usual_use(*ids, false) == GNN_USE_ID;
    if (is_first && gnn_usual_use(ids[0], true) && gnn_usual_use(ids[1], true)) return true;
    return p->names && !strcmp(ids[0], p->names[gnn_part_find(p, GNN_USE_SRC)]) &&
           !strcmp(ids[1], p->names[gnn_part_find(p, GNN_USE_DST)]);
}

static gnn_status add_rows(void *context, const gnn_stream *s, int64_t first, int64_t n, void *cells, gnn_error *err)
{
    reading *r = context;
    gnn_word_pass *pass = r->pass;
    const bool defines = !pass->of_ids || gnn_part_defines_nodes(r->part);
    gnn_status rc = GNN_OK;
    for (int64_t row = 0; row < n && !rc; row++) {
        const char *const *texts = gnn_row_at(s, cells, row);
        const bool in_doubt = !first && !row && r->part->header_in_doubt && !r->part->has_header;
        if (r->n_watched && !in_doubt) compare_with_watched(r, texts, s->width);
        if (r->suspicious && is_second_header(r->part, r->only_end, texts, !first && !row))
            return gnn_fail_row(err, s, row, "%s",
                                "looks like a second header; remove one or, if it is a row, add --ids text");
        for (int64_t i = 0; i < s->width && !rc; i++) {
            gnn_spelling spelling = gnn_spell(texts[i]);
            if (pass->of_ids && !*texts[i]) return gnn_fail_row(err, s, row, "%s", "an id is empty");
            bool missing = spelling == GNN_SPELLED_MISSING || spelling == GNN_SPELLED_MINUS_ONE ||
                           (spelling == GNN_SPELLED_NA && !pass->keeps_na);
            pass->counts[spelling] += defines && !in_doubt;
            rc = gnn_dictionary_add(r->dictionary, texts[i], defines && (pass->of_ids || !missing), err);
        }
    }
    return rc;
}

static gnn_status read_parts(gnn_source *s, reading *r, gnn_spill *ranks, gnn_error *err)
{
    gnn_word_pass *pass = r->pass;
    gnn_status rc = GNN_OK;
    int64_t offset = 0;
    for (gnn_mention *m = pass->mentions; m < pass->mentions + pass->n_mentions && !rc; m++) {
        gnn_part *p = m->part;
        r->part = p;
        r->only_end = m->only_end;
        p->stream->has_words = true;
        rc = pass->of_ids ? gnn_mention_select(m, GNN_CELL_TEXT, err)
                          : gnn_part_select(p, GNN_CELL_SKIP, GNN_CELL_TEXT, err);
        if (!rc)
            rc = gnn_part_scan(p, pass->of_ids ? "collecting ids" : "collecting classes", add_rows, r, s->job.observer,
                               err);
        m->ranking = (gnn_ranking){.first_cell = pass->of_ids ? m->only_end == GNN_USE_DST : gnn_part_is_keyed(p),
                                   .n_cells = (int)p->stream->width,
                                   .are_text = true,
                                   .ranks = ranks,
                                   .offset = offset,
                                   .n_rows = p->n_rows};
        offset += p->n_rows * p->stream->width * (int64_t)sizeof(uint32_t);
    }
    return rc;
}

gnn_status gnn_source_rank_words(gnn_source *s, gnn_word_pass *pass, gnn_spill **ranks, gnn_text_list *list,
                                 gnn_error *err)
{
    reading r = {pass, .suspicious = pass->of_ids && s->options->ids != GNN_IDS_TEXT};
    for (gnn_mention *m = pass->mentions; m < pass->mentions + pass->n_mentions; m++) {
        m->watched[0] = m->watched[1] = NULL;
        if (m->part->header_in_doubt && (pass->of_ids || !gnn_part_is_keyed(m->part))) watch(&r, m);
    }
    gnn_spill_destroy(*ranks);
    gnn_spill_destroy(list->spill);
    *ranks = NULL;
    *list = (gnn_text_list){0};
    int64_t room = (int64_t)gnn_source_spare_bytes(s) - (int64_t)PASS_BYTES;
    gnn_status rc = gnn_source_begin(s, err);
    if (!rc) rc = gnn_spill_create(&s->job, 0, ranks, err);
    if (!rc)
        rc = gnn_dictionary_create(&s->job, (size_t)gnn_max(room - room / 8, LEAST_BYTES), *ranks, &r.dictionary, err);
    if (!rc) rc = read_parts(s, &r, *ranks, err);
    if (!rc) rc = gnn_dictionary_finish(r.dictionary, list, err);
    gnn_dictionary_destroy(r.dictionary);
    for (int i = pass->n_mentions; i--;)
        if (pass->mentions[i].watched[0]) pass->doubted = pass->mentions[i].part;
    return rc;
}

gnn_status gnn_part_fail_doubt(const gnn_part *p, gnn_error *err)
{
    const gnn_text_row *row = p->stream->top;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: line %" PRId64
                    ", which starts with '%s', may be a header or a row; add --header %s or --no-header %s",
                    p->stream->name, row->line, gnn_excerpt_text(row->fields[0]).text, gnn_role_name(p->role),
                    gnn_role_name(p->role));
}
