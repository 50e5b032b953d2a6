#include "train/embeddings.h"

#include <stdio.h>

#include "train/trainer.h"

#define DEFAULT_RATE 0.01

static gnn_status mark_named(gnn_data *d, const char *list, gnn_error *err)
{
    for (const char *at = list;; at++) {
        size_t n = strcspn(at, ",");
        char name[GNN_NAME_BYTES + 1];
        snprintf(name, sizeof name, "%.*s", (int)n, at);
        int type;
        gnn_status rc = gnn_data_find_type_for(d, "embedding-types", name, &type, err);
        if (rc) return rc;
        d->features[type].is_embedded = true;
        if (!*(at += n)) return GNN_OK;
    }
}

static int32_t width_of(const gnn_train_options *o)
{
    return o->embedding_dim.set ? (int32_t)o->embedding_dim.value : GNN_DEFAULT_EMBEDDING_WIDTH;
}

static gnn_status mark_types(gnn_data *d, const gnn_train_options *o, gnn_error *err)
{
    if (!width_of(o)) {
        if (o->embedding_types) return gnn_fail(err, GNN_EUSAGE, "--embedding-types needs an --embedding-dim above 0");
        if (gnn_data_widest_row(d)) return GNN_OK;
        return gnn_fail(err, GNN_EUSAGE, "%s: without features, the nodes need an --embedding-dim above 0",
                        d->graph.path);
    }
    bool any_lacks = false;
    for (int type = 0; type < d->n_types; type++) any_lacks |= d->features[type].is_embedded = !d->features[type].array;
    if (o->embedding_types) return mark_named(d, o->embedding_types, err);
    for (int type = 0; type < d->n_types && o->embedding_dim.set && !any_lacks; type++)
        d->features[type].is_embedded = true;
    return GNN_OK;
}

gnn_status gnn_embeddings_choose(gnn_trainer *t, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_data *d = &t->data;
    if (o->no_features) gnn_data_forget_features(d);
    gnn_status rc = mark_types(d, o, err);
    gnn_model_config *m = &t->settings.model;
    for (int type = 0; type < d->n_types; type++) {
        const gnn_features *f = &d->features[type];
        m->input_widths[type] = f->width + (f->is_embedded ? width_of(o) : 0);
        m->input_is_normalized |= f->is_embedded;
    }
    return rc;
}

/* A link run learns what either end reads, but predicts for one end at a time. */
static bool has_rows(const gnn_trainer *t, int type)
{
    const json_t *names = t->inference ? t->inference->embedded_types : NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && !strcmp(name, t->data.graph.topology.type_names[type])) return true;
    }
    return !names && gnn_model_reads(&t->model, type);
}

gnn_status gnn_embeddings_declare_table(gnn_trainer *t, int64_t n_rows, int32_t width, gnn_error *err)
{
    const gnn_train_options *o = t->options;
    gnn_tables_spec spec = {
        .n_rows = n_rows, .widths = {width}, .optimizer = GNN_ROW_ADAGRAD, .learning_rate = DEFAULT_RATE};
    if (n_rows && width) return gnn_settings_declare_tables(o, spec, &t->tables, err);
    if (!o->embedding_optimizer && !o->embedding_lr.set && !o->embedding_l2.set) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE,
                    "--embedding-optimizer, --embedding-lr and --embedding-l2 need embeddings; give --embedding-dim");
}

gnn_status gnn_embeddings_declare(gnn_trainer *t, gnn_error *err)
{
    int64_t n_rows = 0;
    for (int type = 0; type < t->data.n_types; type++) {
        gnn_features *f = &t->data.features[type];
        f->is_embedded &= has_rows(t, type);
        f->first_embedding = n_rows;
        if (f->is_embedded) n_rows += f->n_rows;
    }
    if (!n_rows && t->options->embedding_dim.value)
        gnn_note(t->observer, "the model reads none of the types that would be embedded; see --embedding-types");
    if (n_rows) t->settings.sampling.input_gradient = true;
    return gnn_embeddings_declare_table(t, n_rows, width_of(t->options), err);
}

int64_t gnn_embeddings_count(const gnn_data *d, const gnn_input *input)
{
    int64_t n = 0;
    for (int type = 0; type < d->n_types; type++)
        if (d->features[type].is_embedded) n += input->features[type].n_rows;
    return n;
}

gnn_status gnn_embeddings_look_up(const gnn_data *d, gnn_tables *tables, const gnn_share *shares, int n_shares,
                                  int first, gnn_lookup *lookup, gnn_error *err)
{
    int64_t n_uses = 0;
    for (int r = 0; r < n_shares; r++)
        for (int type = 0; type < d->n_types; type++)
            if (d->features[type].is_embedded) n_uses += shares[r].tiers[type].n;
    lookup->n_ranks = n_shares;
    gnn_status rc = gnn_lookup_begin(lookup, n_uses, err);
    if (rc) return rc;
    for (int rank = 0; rank < n_shares; rank++) /* so that every process sums a row's gradients in one order */
        for (int type = 0, r = gnn_seat(rank, first, n_shares); type < d->n_types; type++) {
            const gnn_features *f = &d->features[type];
            const gnn_tiers *run = &shares[r].tiers[type];
            for (int32_t i = 0; i < run->n && f->is_embedded; i++)
                gnn_lookup_add(lookup, r, shares[r].input_nodes[run->first + i] - f->first + f->first_embedding);
        }
    return gnn_lookup_pin(lookup, tables, err);
}

void gnn_embeddings_input(const gnn_trainer *t, gnn_tape *tape, const gnn_input *input, gnn_var h[GNN_MAX_TYPES])
{
    const gnn_model_config *m = &t->model.config;
    int64_t place = 0;
    for (int type = 0; type < t->data.n_types; type++) {
        gnn_tensor features = input->features[type];
        h[type] = features.width ? gnn_tape_input(tape, features) : (gnn_var){0};
        if (features.width && m->normalize && m->input_is_normalized) h[type] = gnn_load(tape, h[type], true);
        if (!t->data.features[type].is_embedded) continue;
        gnn_var learned =
            gnn_table_input(tape, &t->table_stages[gnn_tape_rank(tape)], &t->tables, 0, place, features.n_rows, 1);
        h[type] = features.width ? gnn_tape_beside(tape, h[type], learned) : learned;
        place += features.n_rows;
    }
}
