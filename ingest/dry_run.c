#include "ingest/dry_run.h"

#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "ingest/decimal.h"
#include "ingest/fill_plan.h"
#include "ingest/glance.h"

enum { ID_SLOTS = 1 << 21, NODE_BYTES = 2 * sizeof(int64_t) + sizeof(gnn_node) }; /* id, offset and by_id */

/* What the glances show of one node type. */
typedef struct census {
    int64_t n_rows; /* of a table with a row for each node, or 0 */
    bool rows_exact;
    int64_t n_distinct, n_seen, largest, text_bytes; /* of the ids that were read */
    double n_mentions;                               /* in the whole files */
    bool missed_ids;
    int64_t n_keyed, n_features, n_labels; /* the last two are a row's values */
} census;

typedef struct dry_run {
    const gnn_description *description;
    const gnn_dry_part *current;
    census types[GNN_MAX_TYPES];
    int64_t n_listed[GNN_MAX_RELATIONS];
    bool is_timed[GNN_MAX_RELATIONS];
    gnn_buffer hashes; /* a set of the ids of all types */
    int64_t n_hashes, n_edges;
    double edge_bytes, sort_bytes;
    bool edges_inexact, unknown;
} dry_run;

static census *type_at(dry_run *r, gnn_use use)
{
    if (!r->current->of_relation) return &r->types[r->current->owner];
    const gnn_relation_files *relation = r->description->relations[r->current->owner];
    return &r->types[use == GNN_USE_DST ? relation->dst_type : relation->src_type];
}

static void count_id(void *context, gnn_use use, const char *text, int64_t value)
{
    dry_run *r = context;
    census *c = type_at(r, use);
    gnn_decimal number = {.is_integer = !text, .integer = value};
    const bool is_text = text && (*gnn_decimal_parse(text, &number) || !number.is_integer);
    const uint64_t seed = (uint64_t)(c - r->types);
    const uint64_t hash = 1 | (is_text ? XXH3_64bits_withSeed(text, strlen(text), seed)
                                       : XXH3_64bits_withSeed(&number.integer, sizeof number.integer, seed));
    if (!is_text) c->largest = gnn_max(c->largest, gnn_min(number.integer, GNN_MAX_NODES));
    c->missed_ids |= r->n_hashes == ID_SLOTS / 2;
    if (r->n_hashes == ID_SLOTS / 2) return;
    c->n_seen++;
    uint64_t *hashes = r->hashes.data, slot = (hash >> 1) % ID_SLOTS;
    while (hashes[slot] && hashes[slot] != hash) slot = (slot + 1) % ID_SLOTS;
    if (hashes[slot]) return;
    hashes[slot] = hash;
    r->n_hashes++;
    c->n_distinct++;
    c->text_bytes += is_text ? (int64_t)(strlen(text) + sizeof(int64_t)) : 0;
}

static int64_t feature_bytes(const gnn_description *d)
{
    return d->options->build.precision ? sizeof(uint16_t) : sizeof(float);
}

static void add_edges(dry_run *r, const gnn_part *p, const gnn_glance *g)
{
    const gnn_description *d = r->description;
    const gnn_relation_files *relation = d->relations[r->current->owner];
    const bool are_edges = p->role == GNN_ROLE_EDGES && !r->current->held_out;
    const double n_stored = (double)g->n_rows * (relation->undirected || d->options->build.undirected ? 2 : 1);
    int64_t n_values = p->stream->n_columns - gnn_part_count(p, GNN_USE_NONE) - gnn_part_count(p, GNN_USE_UNSAID);
    n_values += gnn_part_count(p, GNN_USE_TIME); /* twice as wide */
    r->unknown |= g->n_rows < 0;
    r->edge_bytes += n_stored * (double)(n_values - are_edges) * sizeof(gnn_node); /* The destination is an offset. */
    r->is_timed[r->current->owner] |= gnn_part_count(p, GNN_USE_TIME) > 0;
    if (!are_edges) return;
    r->n_listed[r->current->owner] = g->n_rows;
    r->sort_bytes += n_stored * sizeof(gnn_node) / 2;
    r->n_edges += g->n_rows;
    r->edges_inexact |= !g->exact;
    for (gnn_use end = GNN_USE_SRC; end <= GNN_USE_DST; end++) {
        type_at(r, end)->n_mentions += (double)g->n_rows;
        type_at(r, end)->missed_ids |= !g->whole || !g->exact;
    }
}

static void add_nodes(dry_run *r, const gnn_part *p, const gnn_glance *g)
{
    census *c = type_at(r, GNN_USE_ID);
    if (p->role != GNN_ROLE_FEATURES && p->role != GNN_ROLE_LABELS) return;
    *(p->role == GNN_ROLE_FEATURES ? &c->n_features : &c->n_labels) += gnn_part_count(p, gnn_role_values(p->role));
    if (gnn_part_count(p, GNN_USE_ID)) {
        c->n_keyed = gnn_max(c->n_keyed, g->n_rows);
        c->missed_ids |= !g->whole || !g->exact;
    } else if (!c->rows_exact && g->n_rows >= 0) {
        c->n_rows = g->n_rows;
        c->rows_exact = g->exact;
    }
}

/* From a sample of ids: at least those seen, and at most as many again in each like share of the files. */
static int64_t count_nodes(const census *c, const gnn_type_files *type, bool *exact)
{
    *exact = type->count.known || (c->n_rows ? c->rows_exact : !c->missed_ids);
    if (type->count.known || c->n_rows) return type->count.known ? type->count.value : c->n_rows;
    const int64_t n_dense = c->largest + 1 - type->first_id;
    if (*exact) return type->any_ids ? c->n_distinct : n_dense;
    const double most = c->n_seen ? c->n_mentions * (double)c->n_distinct / (double)c->n_seen : c->n_mentions;
    const double guess = c->text_bytes || !c->n_seen ? most : fmin(most, (double)n_dense);
    return gnn_max(c->n_distinct, c->n_keyed ? c->n_keyed : (int64_t)fmin(guess, GNN_MAX_NODES));
}

static json_t *free_bytes(const char *store)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", store);
    struct statvfs disk;
    if (statvfs(dirname(path), &disk) || !disk.f_blocks) return json_null();
    return json_integer((json_int_t)disk.f_bavail * (json_int_t)disk.f_frsize);
}

static json_t *estimate(const dry_run *r, double value)
{
    return r->unknown ? json_null() : json_integer((json_int_t)fmin(value, 0x1p62));
}

static void plan_features(const dry_run *r, gnn_fill_plan *plan)
{
    const gnn_description *d = r->description;
    for (int i = 0; i < d->n_types; i++)
        plan->widths[i] = r->types[i].n_features ? r->types[i].n_features : d->options->random_dim;
    for (int i = 0; i < d->n_relations; i++)
        if (!r->is_timed[i])
            gnn_fill_plan_join(plan, d->relations[i]->src_type, d->relations[i]->dst_type, r->n_listed[i]);
    if (d->options->build.fill != GNN_FILL_NONE) gnn_fill_plan_choose(plan, d->n_types);
}

/* Before compression and the merging of duplicates. Rows of features or runs of edges may spill beside the store. */
static json_t *add_up(const dry_run *r, const gnn_scratch *scratch)
{
    const gnn_description *d = r->description;
    gnn_fill_plan plan = {0};
    plan_features(r, &plan);
    double n_nodes = 0, store_bytes = r->edge_bytes, spill_bytes = r->sort_bytes, pipe_bytes = 0;
    bool all_exact = true;
    for (int i = 0; i < d->n_types; i++) {
        const census *c = &r->types[i];
        bool exact;
        const int64_t n_labels = c->n_labels + (d->options->random_classes > 0);
        const int64_t row_bytes = plan.widths[i] * feature_bytes(d) + n_labels * (int64_t)sizeof(float);
        const double n = (double)count_nodes(c, d->types[i], &exact), rows = n * (double)row_bytes;
        store_bytes += rows + n * (NODE_BYTES + (double)c->text_bytes / (double)gnn_max(c->n_distinct, 1));
        spill_bytes = fmax(spill_bytes, rows > (double)scratch->memory_bytes / 2 ? rows : 0);
        n_nodes += n;
        all_exact &= exact;
    }
    for (const gnn_pipe_copy *copy = scratch->copies; copy; copy = copy->next) pipe_bytes += (double)copy->bytes;
    return json_pack("{sb so sb so sb so so}", "dry_run", true, "nodes", estimate(r, n_nodes), "nodes_exact", all_exact,
                     "listed_edges", estimate(r, (double)r->n_edges), "edges_exact", !r->edges_inexact, "disk_bytes",
                     estimate(r, store_bytes + spill_bytes + pipe_bytes), "free_disk_bytes",
                     free_bytes(scratch->store));
}

static gnn_status add_part(dry_run *r, json_t *files, const gnn_observer *observer, gnn_error *err)
{
    const gnn_description *d = r->description;
    const gnn_dry_part *at = r->current;
    gnn_glance g = {count_id, .context = r};
    gnn_status rc = gnn_part_glance(at->part, &g, observer, err);
    if (rc) return rc;
    (at->of_relation ? add_edges : add_nodes)(r, at->part, &g);
    r->unknown |= at->part->stream->partial && !g.whole;
    const char *owner = at->of_relation ? d->relations[at->owner]->name : d->types[at->owner]->name;
    bool failed = json_object_set_new(g.report, "of", json_string(owner));
    return json_array_append_new(files, g.report) || failed ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
}

gnn_status gnn_dry_run(const gnn_description *d, const gnn_dry_part *parts, int n_parts, const gnn_scratch *scratch,
                       json_t *summary, gnn_error *err)
{
    dry_run r = {.description = d};
    json_t *files = json_array();
    if (json_object_set_new(summary, "files", files)) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_status rc = gnn_buffer_alloc(&r.hashes, ID_SLOTS, sizeof(uint64_t), err);
    for (r.current = parts; !rc && r.current < parts + n_parts; r.current++)
        if (r.current->part->stream) rc = add_part(&r, files, scratch->job->observer, err);
    gnn_buffer_free(&r.hashes);
    if (!rc && json_object_update_new(summary, add_up(&r, scratch))) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    return rc;
}
