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
    bool suspicious;                        /* of headers among the rows */
    const char *watched[GNN_ROLE_COUNT][2]; /* the texts of each first line that is still in doubt */
    int n_watched;
} reading;

static void watch(reading *r, gnn_part *p)
{
    const char **texts = r->watched[p->role];
    for (int64_t i = 0, n = 0; i < p->stream->n_columns && n < 2; i++)
        if (p->uses[i] && (r->pass->of_ids ? p->uses[i] <= GNN_USE_ID : p->uses[i] == gnn_role_values(p->role)))
            texts[n++] = p->stream->top[0].fields[i];
    gnn_part_try_header(p, false);
    r->n_watched++;
}

static void compare_with_watched(reading *r, const char *const *texts, int64_t n)
{
    for (int role = 0; role < GNN_ROLE_COUNT; role++) {
        const char **watched = r->watched[role];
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
static bool is_second_header(const gnn_part *p, const char *const *ids, bool is_first)
{
    if (!p->has_header) return false;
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
        if (r->suspicious && is_second_header(r->part, texts, !first && !row))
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
    for (int64_t role = 0, offset = 0; role < GNN_ROLE_COUNT && !rc; role++) {
        gnn_part *p = pass->parts[role];
        if (!(r->part = p)) continue;
        p->stream->has_words = true;
        rc = gnn_part_select(p, pass->of_ids ? GNN_CELL_TEXT : GNN_CELL_SKIP,
                             pass->of_ids ? GNN_CELL_SKIP : GNN_CELL_TEXT, err);
        if (!rc)
            rc = gnn_part_scan(p, pass->of_ids ? "collecting ids" : "collecting classes", add_rows, r, s->job.observer,
                               err);
        pass->rankings[role] = (gnn_ranking){.first_cell = !pass->of_ids && gnn_part_is_keyed(p),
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
    for (int role = 0; role < GNN_ROLE_COUNT; role++)
        if (pass->parts[role] && pass->parts[role]->header_in_doubt &&
            (pass->of_ids || !gnn_part_is_keyed(pass->parts[role])))
            watch(&r, pass->parts[role]);
    gnn_spill_destroy(*ranks);
    gnn_spill_destroy(list->spill);
    *ranks = NULL;
    *list = (gnn_text_list){0};
    int64_t room = (int64_t)gnn_size_bytes(s->build.memory, 0) - (int64_t)PASS_BYTES -
                   (int64_t)(s->ids.map.ids.capacity + s->ids.map.starts.capacity);
    gnn_status rc = gnn_source_begin(s, err);
    if (!rc) rc = gnn_spill_create(&s->job, 0, ranks, err);
    if (!rc)
        rc = gnn_dictionary_create(&s->job, (size_t)gnn_max(room - room / 8, LEAST_BYTES), *ranks, &r.dictionary, err);
    if (!rc) rc = read_parts(s, &r, *ranks, err);
    if (!rc) rc = gnn_dictionary_finish(r.dictionary, list, err);
    gnn_dictionary_destroy(r.dictionary);
    for (int role = GNN_ROLE_COUNT; role--;)
        if (r.watched[role][0]) pass->doubted = pass->parts[role];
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
