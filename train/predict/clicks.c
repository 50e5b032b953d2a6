/* Prediction with Wide & Deep. New rows are first ingested as a scratch store with the category numbers of the run's
 * own, and from there on they are a store's examples like any others. */
#include "train/predict/job.h"
#include "train/predict/rows_file.h"
#include "train/recall.h"

gnn_status gnn_clicks_settle(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    gnn_status rc = gnn_recall_options(&p->saved.file, &p->options, err);
    if (o->batch_size) p->options.batch_size = o->batch_size;
    return rc;
}

static gnn_status check_categories(const gnn_saved *s, const gnn_store *store, gnn_error *err)
{
    json_t *now = gnn_store_has_clicks(store) ? gnn_categories_json(store) : NULL;
    bool is_alike = json_equal(now, json_object_get(s->file.about, GNN_CATEGORIES_KEY));
    json_decref(now);
    if (is_alike) return GNN_OK;
    return gnn_fail(err, GNN_EINPUT,
                    "%s: its columns or categories are not those that %s was trained on; give new examples as --rows",
                    gnn_store_path(store), s->file.path);
}

static gnn_status open_trainer(void *context, const char *store_path, gnn_error *err)
{
    gnn_prediction *p = context;
    return gnn_trainer_open_model(store_path, &p->options, &p->inference, p->observer, &p->trainer, err);
}

gnn_status gnn_clicks_open_model(gnn_prediction *p, const gnn_predict_options *o, gnn_error *err)
{
    const char *path = o->store ? o->store : json_string_value(json_object_get(p->saved.file.about, "store"));
    gnn_store *store;
    gnn_error cause = {.message = "the run's store is not recorded"};
    gnn_status rc = path ? gnn_store_open(path, &store, &cause) : GNN_EINPUT;
    if (rc)
        return gnn_fail(err, rc, "%s; a run needs the store that names its categories, which --store can point to",
                        cause.message);
    rc = check_categories(&p->saved, store, err);
    if (!rc)
        rc = o->rows ? gnn_rows_file_ingest(o->rows, store, &p->options, p->observer, open_trainer, p, err)
                     : open_trainer(p, path, err);
    if (!rc) p->n_threads = p->trainer->settings.n_threads;
    gnn_store_close(store);
    return rc;
}
