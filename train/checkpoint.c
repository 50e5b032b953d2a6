#include "train/checkpoint.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "train/recall.h"

#define BEST_TABLES "best_tables"
enum { N_SETS = 4, N_ON_DEVICE = 3 };

typedef struct weight_sets {
    gnn_weight_set of[N_SETS];
} weight_sets;

static weight_sets sets_of(const gnn_snapshot *s)
{
    return (weight_sets){{{"", s->last}, {"_adam.mean.", s->mean}, {"_adam.square.", s->square}, {"_best.", s->best}}};
}

/* In the order of sets_of. */
static float *device_array(const gnn_params *p, int k)
{
    return k == 0 ? p->weights : k == 1 ? p->mean : p->square;
}

gnn_status gnn_snapshot_create(gnn_snapshot *s, const gnn_trainer *t, gnn_error *err)
{
    int64_t n = t->ranks[0].params.n_floats;
    gnn_status rc = gnn_buffer_alloc(&s->memory, N_SETS * (size_t)n, sizeof(float), err);
    if (rc) return rc;
    float *all = s->memory.data;
    *s = (gnn_snapshot){s->memory, all, all + n, all + 2 * n, all + 3 * n, -1};
    return GNN_OK;
}

void gnn_snapshot_destroy(gnn_snapshot *s)
{
    gnn_buffer_free(&s->memory);
}

/* Fetches `last`, `mean` and `square`. Fails with GNN_ENUMERIC unless all are finite: no loss has vouched for them. */
static gnn_status take_snapshot(gnn_snapshot *s, const gnn_trainer *t, gnn_error *err)
{
    const gnn_params *p = &t->ranks[0].params;
    gnn_status rc = GNN_OK;
    for (int k = 0; k < N_ON_DEVICE && !rc; k++)
        rc = gnn_device_read(p->device, sets_of(s).of[k].values, device_array(p, k),
                             (size_t)p->n_floats * sizeof(float), err);
    bool finite = true;
    for (int64_t i = 0; i < N_ON_DEVICE * p->n_floats; i++) finite &= isfinite(s->last[i]) != 0;
    if (rc || finite) return rc;
    return gnn_fail(err, GNN_ENUMERIC, "the weights became NaN or infinite at step %" PRId64 "; try a lower --lr",
                    t->n_steps);
}

float *gnn_snapshot_kept(const gnn_snapshot *s, const gnn_history *h)
{
    return h->best_step ? s->best : s->last;
}

static int64_t kept_step(const gnn_history *h)
{
    return h->best_step ? h->best_step : h->n_steps;
}

/* Takes over `more`, which adds to `about`. */
static gnn_status encode(const gnn_trainer *t, const gnn_weight_set *sets, int n_sets, json_t *about, json_t *more,
                         gnn_buffer *file, gnn_error *err)
{
    gnn_weight_group groups[N_SETS + 1];
    for (int k = 0; k < n_sets; k++) groups[k] = (gnn_weight_group){&t->ranks[0].params, sets[k]};
    groups[n_sets] = t->frozen;
    gnn_status rc = json_object_update(more, about) ? gnn_fail(err, GNN_ENOMEM, "out of memory") : GNN_OK;
    if (!rc) rc = gnn_weights_encode(groups, n_sets + (t->frozen.params != NULL), more, file, err);
    json_decref(more);
    return rc;
}

gnn_status gnn_snapshot_export(const gnn_snapshot *s, const gnn_trainer *t, const gnn_history *h, json_t *about,
                               gnn_buffer *file, gnn_error *err)
{
    json_t *more = json_pack("{sI sO? sO*}", "step", (json_int_t)kept_step(h), "valid", h->best_score, GNN_TABLES_NAME,
                             gnn_tables_kept(&t->tables));
    return encode(t, &(gnn_weight_set){"", gnn_snapshot_kept(s, h)}, 1, about, more, file, err);
}

/* Whatever fails once the checkpoint is in place, both ledgers are kept, or closing would remove the rows that it
 * names. */
static gnn_status write_checkpoint(gnn_trainer *t, const gnn_buffer *checkpoint, const gnn_buffer *weights,
                                   gnn_error *err)
{
    bool replaces = t->run->replaces, is_placed;
    gnn_status rc = gnn_run_save_checkpoint(t->run, checkpoint, weights, &is_placed, err), kept = GNN_OK;
    if (!is_placed) return rc;
    gnn_error later;
    if (t->ledger) kept = gnn_ledger_keep(t->ledger, rc ? &later : err);
    if (!rc) rc = kept;
    kept = gnn_tables_keep(&t->tables, rc ? &later : err);
    if (!rc) rc = kept;
    if (!rc && replaces && !t->ledger) rc = gnn_ledger_remove(t->run->folder, GNN_LEDGER_NAME, err);
    if (!rc && replaces && !t->tables.ledger) rc = gnn_ledger_remove(t->run->folder, GNN_TABLES_NAME, err);
    return rc;
}

gnn_status gnn_checkpoint_save(gnn_snapshot *s, gnn_trainer *t, gnn_history *h, json_t *about, gnn_error *err)
{
    if (!gnn_trainer_leads(t)) return take_snapshot(s, t, err);
    gnn_buffer checkpoint = {0}, weights = {0};
    h->metrics_bytes = t->run->metrics_bytes;
    gnn_status rc = take_snapshot(s, t, err);
    if (!rc) rc = gnn_trainer_seal(t, err);
    if (!rc) rc = gnn_tables_seal(&t->tables, false, err);
    if (!rc)
        rc = encode(t, sets_of(s).of, N_SETS, about,
                    json_pack("{so sO* sO* sO*}", "history", gnn_history_json(h), "ledger", t->ledger_version,
                              GNN_TABLES_NAME, t->tables.last, BEST_TABLES, t->tables.best),
                    &checkpoint, err);
    if (!rc && s->exported_step != kept_step(h)) rc = gnn_snapshot_export(s, t, h, about, &weights, err);
    if (!rc) rc = write_checkpoint(t, &checkpoint, &weights, err);
    if (!rc) s->exported_step = kept_step(h);
    gnn_buffer_free(&checkpoint);
    gnn_buffer_free(&weights);
    return rc;
}

/* Only the first process reads files of weights. */
static gnn_status send_sets(gnn_snapshot *s, const gnn_trainer *t, size_t n_sets, gnn_error *err)
{
    size_t bytes = n_sets * (size_t)t->ranks[0].params.n_floats * sizeof(float);
    return gnn_world_broadcast(t->devices.world, s->last, bytes, err);
}

gnn_status gnn_checkpoint_restore(const gnn_weights_file *f, gnn_snapshot *s, gnn_trainer *t, gnn_history *h,
                                  gnn_error *err)
{
    const json_t *history = json_object_get(f->about, "history");
    if (!history) return gnn_fail(err, GNN_ECORRUPT, "%s: the file holds weights, but is not a checkpoint", f->path);
    *h = gnn_history_from_json(history);
    t->n_steps = h->n_steps;
    gnn_status rc = t->ledger ? gnn_ledger_restore(t->ledger, json_object_get(f->about, "ledger"), err) : GNN_OK;
    if (!rc && gnn_trainer_leads(t))
        rc = gnn_tables_restore(&t->tables, json_object_get(f->about, GNN_TABLES_NAME),
                                json_object_get(f->about, BEST_TABLES), err);
    for (int k = 0; k < N_SETS && !rc && gnn_trainer_leads(t); k++)
        rc = gnn_weights_read(f, &t->ranks[0].params, sets_of(s).of[k], err);
    if (!rc) rc = send_sets(s, t, N_SETS, err);
    for (int r = 0; r < t->devices.n; r++) {
        gnn_params *p = &t->ranks[r].params;
        p->n_updates = h->n_steps;
        for (int k = 0; k < N_ON_DEVICE && !rc; k++)
            rc = gnn_device_write(p->device, device_array(p, k), sets_of(s).of[k].values,
                                  (size_t)p->n_floats * sizeof(float), err);
    }
    return rc;
}

static bool differ(const json_t *a, const json_t *b, const char *key)
{
    a = json_object_get(a, key), b = json_object_get(b, key);
    return a != b && !json_equal(a, b);
}

/* NULL if the rows of one run's tables mean the same in the other's. */
static const char *find_misfit(const json_t *then, const json_t *now)
{
    if (!json_object_get(then, GNN_TABLES_NAME)) return "it has none";
    if (differ(then, now, json_object_get(now, GNN_NODES_KEY) ? GNN_NODES_KEY : "store_fingerprint"))
        return "its own belong to another store";
    if (differ(then, now, GNN_EMBEDDED_KEY)) return "its own are for other node types";
    bool fits = !differ(json_object_get(then, "options"), json_object_get(now, "options"), "embedding-dim");
    return fits ? NULL : "its own have another --embedding-dim";
}

static gnn_status init_tables(const gnn_weights_file *f, gnn_trainer *t, const json_t *about, gnn_error *err)
{
    const json_t *version = json_object_get(f->about, GNN_TABLES_NAME);
    if (t->options->from) return GNN_OK; /* They come with the encoder. */
    if (!t->tables.width) {
        if (version) gnn_note(t->observer, "%s: this run has no embeddings, so the file's are left out", f->path);
        return GNN_OK;
    }
    const char *misfit = find_misfit(f->about, about);
    if (misfit) return gnn_note(t->observer, "%s: the embeddings start anew, as %s", f->path, misfit), GNN_OK;
    char path[PATH_MAX];
    if (!realpath(f->path, path)) return gnn_fail_errno(err, "%s: cannot find its folder", f->path);
    gnn_error cause;
    gnn_status rc = gnn_tables_copy(&t->tables, dirname(path), version, &cause);
    return rc ? gnn_fail(err, rc, "%s; --init takes the embeddings of %s from its folder", cause.message, f->path)
              : GNN_OK;
}

static gnn_status read_init(const char *path, gnn_snapshot *s, gnn_trainer *t, const json_t *about, gnn_error *err)
{
    gnn_weights_file f;
    gnn_status rc = gnn_weights_open(&f, path, false, err);
    if (!rc) rc = gnn_weights_read(&f, &t->ranks[0].params, sets_of(s).of[0], err);
    if (!rc) rc = gnn_weights_check_used(&f, &t->ranks[0].params, err);
    if (!rc) rc = init_tables(&f, t, about, err);
    gnn_weights_close(&f);
    return rc;
}

gnn_status gnn_checkpoint_init(const char *path, gnn_snapshot *s, gnn_trainer *t, const json_t *about, gnn_error *err)
{
    gnn_status rc = gnn_trainer_leads(t) ? read_init(path, s, t, about, err) : GNN_OK;
    if (!rc) rc = send_sets(s, t, 1, err);
    return rc ? rc : gnn_trainer_set_weights(t, s->last, err);
}
