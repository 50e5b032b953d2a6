/* A store of examples as t->data: one type of labelled nodes, and no graph. */
#include "train/clicks/work.h"

static const gnn_array *example_array(const gnn_trainer *t, const char *name)
{
    return gnn_store_array(t->data.store, GNN_OF_TYPE, GNN_EXAMPLE_TYPE, name);
}

gnn_status gnn_click_open_examples(gnn_trainer *t, const char *store_path, gnn_error *err)
{
    gnn_click_work *w = t->work;
    gnn_data *d = &t->data;
    gnn_status rc = gnn_store_open(store_path, &d->store, err);
    if (!rc) rc = gnn_reader_open(d->store, t->settings.engine, t->observer, &d->reader, err);
    if (rc) return rc;
    d->graph.path = gnn_store_path(d->store);
    d->n_types = 1;
    d->features->n_rows = gnn_store_type(d->store, GNN_EXAMPLE_TYPE)->n_nodes;
    w->arrays[GNN_CLICK_CATEGORIES] = example_array(t, GNN_CATEGORIES);
    w->arrays[GNN_CLICK_NUMBERS] = example_array(t, GNN_FEATURES);
    for (int k = 0; k < GNN_CLICK_ARRAYS && w->arrays[k]; k++) w->row_bytes[k] = gnn_array_row_bytes(w->arrays[k]);
    return GNN_OK;
}

int64_t gnn_click_count(const gnn_trainer *t, gnn_part part)
{
    static const char *const names[GNN_N_PARTS] = {GNN_TRAIN, GNN_VALID, GNN_TEST};
    if (t->inference) return t->data.splits[part].n;
    const gnn_array *split = example_array(t, names[part]);
    return split ? gnn_array_describe(split)->n_rows : 0;
}

static gnn_status turn_into_targets(gnn_split *s, gnn_error *err)
{
    gnn_buffer classes = s->labels;
    s->labels = (gnn_buffer){0};
    s->kind = GNN_LABELS_MULTILABEL;
    gnn_status rc = gnn_split_reserve(s, err);
    for (int64_t i = 0; i < s->n && !rc; i++) gnn_split_set(s, i, &(float){(float)((int32_t *)classes.data)[i]}, 1);
    gnn_buffer_free(&classes);
    return rc;
}

static gnn_status read_labels(gnn_data *d, gnn_error *err)
{
    gnn_status rc = gnn_data_read_labels(d, NULL, err);
    if (!rc && (d->label_kind != GNN_LABELS_CLASSES || d->n_classes > 2))
        rc = gnn_fail(err, GNN_EINPUT, "%s: the examples' labels are not all 0 or 1", d->graph.path);
    for (gnn_split *s = d->splits; s < d->splits + GNN_N_PARTS && !rc; s++) rc = turn_into_targets(s, err);
    d->label_kind = GNN_LABELS_MULTILABEL, d->n_classes = 1, d->labels_are_named = false;
    return rc;
}

gnn_status gnn_click_load_examples(gnn_trainer *t, gnn_error *err)
{
    gnn_click_work *w = t->work;
    gnn_status rc = t->inference ? GNN_OK : read_labels(&t->data, err);
    int64_t n_held = w->plan.holds_examples ? t->data.features->n_rows : 0;
    for (int k = 0; k < GNN_CLICK_ARRAYS && w->arrays[k] && !rc; k++)
        rc = gnn_table_open(t->data.reader, w->arrays[k], 0, n_held, t->observer, &w->tables[k], err);
    return rc;
}
