/* Checks the options, divides the budget, and takes the steps of clicks_build.h. */
#include <inttypes.h>
#include <string.h>

#include "ingest/clicks_build.h"
#include "ingest/reel.h"
#include "store/names.h"

/* The writer with four arrays, the pages of four spills or a reel, and the program with its streams or readers. */
#define FIXED_BYTES (GNN_WRITER_BYTES + 4 * GNN_ARRAY_WRITER_BYTES + 4 * GNN_SPILL_BYTES + 44 * GNN_MIB)
enum { LEAST_WORKSPACE = 8 << 20, PIECE_BYTES = 1 << 20, KERNEL_SHARE = 16 };

gnn_status gnn_clicks_workspace(const gnn_clicks_build *b, int64_t held_bytes, const char *what, size_t *bytes,
                                gnn_error *err)
{
    const int64_t spare = b->spare_bytes - held_bytes;
    *bytes = (size_t)(spare - spare / KERNEL_SHARE); /* A cap also counts page tables. */
    if (spare >= LEAST_WORKSPACE) return GNN_OK;
    return gnn_fail(err, GNN_ENOMEM, "%s of memory is too little for the %s of %s; --memory %" PRId64 "M works%s",
                    gnn_size_text((size_t)(b->spare_bytes + (int64_t)FIXED_BYTES)).text, what, b->source,
                    gnn_ceil_div((int64_t)FIXED_BYTES + held_bytes + LEAST_WORKSPACE, GNN_MIB) + !held_bytes * 8,
                    held_bytes ? "" : " for up to a million distinct values");
}

gnn_status gnn_clicks_sweep(gnn_clicks_build *b, const char *stage, gnn_spill *spill, gnn_stretch stretch, size_t size,
                            gnn_piece_fn *visit, void *context, gnn_error *err)
{
    const int64_t total = (stretch.end - stretch.offset) / (int64_t)size, step = PIECE_BYTES / (int64_t)size;
    gnn_buffer piece = {0};
    gnn_status rc = gnn_buffer_alloc(&piece, PIECE_BYTES, 1, err);
    stretch.ahead_bytes = (int64_t)4 * PIECE_BYTES;
    for (int64_t done = 0; done < total && !rc; done += step) {
        const int64_t n = gnn_min(step, total - done);
        rc = gnn_progress(b->out.job.observer, stage, done, total, err);
        if (!rc) rc = gnn_spill_read(spill, &stretch, piece.data, (size_t)n * size, err);
        if (!rc) rc = visit(context, done, n, piece.data, err);
    }
    gnn_buffer_free(&piece);
    return rc;
}

static gnn_status adopt_like(gnn_clicks_build *b, gnn_error *err)
{
    const gnn_clicks_options *o = &b->options->clicks;
    const char *path = gnn_store_path(b->like);
    if (o->numeric || o->categorical || o->scaling || o->min_count || b->options->build.precision)
        return gnn_fail(err, GNN_EUSAGE,
                        "--like excludes --numeric, --categorical, --scaling, --min-count and --dtype");
    if (!gnn_store_has_clicks(b->like)) return gnn_fail(err, GNN_EINPUT, "%s: holds a graph, not clicks", path);
    if (!gnn_ids_are_text(b->like, GNN_CATEGORY_TYPE))
        return gnn_fail(err, GNN_EINPUT, "%s: is generated, so its categories have no values to match new rows with",
                        path);
    const gnn_array *features = gnn_store_array(b->like, GNN_OF_TYPE, GNN_EXAMPLE_TYPE, GNN_FEATURES);
    if (features) b->out.dtype = gnn_array_describe(features)->dtype;
    return gnn_clicks_columns(b->like, &b->out.columns, err);
}

static gnn_status choose_shares(const gnn_clicks_build *b, double shares[GNN_N_SPLITS], gnn_error *err)
{
    const char *split = b->options->split;
    if (!split && b->like) shares[GNN_N_SPLITS - 1] = 1;
    else if (gnn_parse_shares(split ? split : GNN_CLICKS_DEFAULT_SPLIT, shares) <= 0)
        return gnn_fail(err, GNN_EUSAGE, "--split: expected three shares that add up to at most 1, like %s, not '%s'",
                        GNN_CLICKS_DEFAULT_SPLIT, split);
    return GNN_OK;
}

static gnn_status take_steps(gnn_clicks_build *b, const double shares[GNN_N_SPLITS], gnn_error *err)
{
    gnn_clicks_output *out = &b->out;
    size_t bytes;
    gnn_status rc = gnn_clicks_workspace(b, 0, "rows", &bytes, err);
    if (!rc) rc = gnn_job_open(&out->job, out->path, b->scratch.force, err);
    if (!rc) rc = gnn_clicks_begin_numbers(b, err);
    if (!rc) rc = gnn_clicks_read(b, err);
    if (rc) return rc;
    if (out->labelled) gnn_clicks_split(out, shares);
    if (!b->like && !out->n_in_split[0])
        return gnn_fail(err, GNN_EINPUT, "%s: the split leaves none of its %" PRId64 " rows for training; see --split",
                        b->source, out->n_rows);
    rc = gnn_clicks_finish_numbers(b, err);
    if (!rc) rc = gnn_clicks_write_categories(b, err);
    return rc ? rc : gnn_clicks_write_ids(b, err);
}

static void release(gnn_clicks_build *b)
{
    for (size_t i = 0; i < GNN_COUNT_OF(b->files); i++) {
        gnn_stream_close(b->files[i].stream);
        json_decref(b->files[i].names);
    }
    for (int role = 0; role < GNN_CLICK_ROLES; role++) gnn_free(b->roles[role].at);
    gnn_free(b->moments);
    gnn_free(b->unscaled.buffer);
    gnn_free(b->labels.buffer);
    gnn_spill_destroy(b->unscaled.spill);
    gnn_spill_destroy(b->labels.spill);
    gnn_spill_destroy(b->ranks);
    gnn_spill_destroy(b->values.spill);
    gnn_scratch_free(&b->scratch);
    gnn_job_close(&b->out.job);
    json_decref(b->out.columns);
}

static gnn_status describe(const gnn_clicks_build *b, json_t *summary, gnn_error *err)
{
    json_t *members = json_pack("{sb s{sO sb}}", "dry_run", true, "clicks", "columns", b->out.columns, "labelled",
                                b->roles[GNN_CLICK_LABEL].n > 0);
    return json_object_update_new(summary, members) ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
}

static gnn_status build(const char *source, const gnn_store *like, const char *path, const gnn_ingest_options *options,
                        const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_clicks_build b = {source, options, .like = like};
    b.spare_bytes = gnn_clicks_output_init(&b.out, path, &options->build, FIXED_BYTES, observer);
    b.scratch = (gnn_scratch){&b.out.job, path, options->build.force, options->dry_run,
                              .memory_bytes = (size_t)(b.spare_bytes + (int64_t)FIXED_BYTES)};
    double shares[GNN_N_SPLITS] = {0};
    gnn_status rc = choose_shares(&b, shares, err);
    if (!rc && like) rc = adopt_like(&b, err);
    if (!rc) rc = gnn_clicks_open_source(&b, err);
    if (!rc) rc = gnn_clicks_find_columns(&b, err);
    if (!rc) rc = options->dry_run ? describe(&b, summary, err) : take_steps(&b, shares, err);
    if (!rc && !options->dry_run) rc = gnn_clicks_publish(&b.out, summary, err);
    release(&b);
    return rc;
}

gnn_status gnn_ingest_clicks(const char *source, const char *path, const gnn_ingest_options *options,
                             const gnn_observer *observer, json_t *summary, gnn_error *err)
{
    gnn_store *like = NULL;
    gnn_status rc = options->clicks.like ? gnn_store_open(options->clicks.like, &like, err) : GNN_OK;
    if (!rc) rc = build(source, like, path, options, observer, summary, err);
    gnn_store_close(like);
    return rc;
}

gnn_status gnn_ingest_clicks_like(const char *source, const gnn_store *like, const char *store_path,
                                  const gnn_build_options *options, const gnn_observer *observer, gnn_error *err)
{
    const gnn_ingest_options o = {
        .build = {.force = options->force, .memory = options->memory, .threads = options->threads}};
    return build(source, like, store_path, &o, observer, NULL, err);
}
