/* What gnn-info finds out, and its entry in the library. */
#include <string.h>

#include "base/command.h"
#include "store/names.h"
#include "store/node.h"

typedef struct info_options {
    bool verify;
    const char *node, *type;
} info_options;

static const gnn_option table[] = {
    {"verify", GNN_OPT_FLAG, offsetof(info_options, verify), "", "read everything and check it", 0, 0},
    {"node", GNN_OPT_TEXT, offsetof(info_options, node), "ID", "show a node's label, split, features and neighbours", 0,
     0},
    {"type", GNN_OPT_TEXT, offsetof(info_options, type), "NAME", "the type of --node (default: the first)", 0, 0},
    {0},
};

static gnn_status find_type(const gnn_store *s, const char *name, int *type, gnn_error *err)
{
    for (*type = 0; *type < gnn_store_n_types(s); ++*type)
        if (!name || !strcmp(name, gnn_store_type(s, *type)->name)) return GNN_OK;
    return gnn_fail(err, GNN_ERANGE, "%s: no node type is named '%s'; run without --node to list them",
                    gnn_store_path(s), name);
}

static gnn_status add_node(const gnn_store *s, const char *type_name, const char *id, json_t *summary, gnn_error *err)
{
    int type = 0;
    gnn_reader *reader = NULL;
    json_t *node = NULL;
    gnn_status rc = find_type(s, type_name, &type, err);
    if (!rc && !gnn_ids_are_text(s, type) && !gnn_plain_integer(id, strlen(id), &(int64_t){0}))
        rc = gnn_fail(err, GNN_EUSAGE, "--node needs a 64-bit integer, not '%s'", id);
    if (!rc) rc = gnn_reader_open(s, GNN_IO_AUTO, NULL, &reader, err);
    if (!rc) rc = gnn_node_describe(reader, type, id, &node, err);
    if (!rc && json_object_set_new(summary, "node", node)) rc = gnn_fail(err, GNN_ENOMEM, "out of memory");
    gnn_reader_close(reader);
    return rc;
}

/* Adds to a type's entry of the schema what its lists of texts say. */
static gnn_status add_names(const gnn_store *s, int type, json_t *entry, gnn_error *err)
{
    if (gnn_ids_are_text(s, type)) json_object_set_new(entry, "text_ids", json_true());
    if (!gnn_labels_are_named(s, type)) return GNN_OK;
    gnn_reader *reader = NULL;
    gnn_texts names = {0};
    json_object_set_new(entry, "label_names", json_array());
    gnn_status rc = gnn_reader_open(s, GNN_IO_AUTO, NULL, &reader, err);
    if (!rc) rc = gnn_label_names(reader, type, 0, gnn_label_count(s, type), &names, err);
    for (int i = 0; i < gnn_label_count(s, type) && !rc; i++)
        if (json_array_append_new(json_object_get(entry, "label_names"), json_string(gnn_text_at(&names, i))))
            rc = gnn_fail(err, GNN_ECORRUPT, "%s: label %d's name is not UTF-8, or memory ran out", gnn_store_path(s),
                          i);
    gnn_texts_free(&names);
    gnn_reader_close(reader);
    return rc;
}

static gnn_status run(const char *const *operands, const void *options, const gnn_observer *observer, json_t *summary,
                      gnn_error *err)
{
    const info_options *o = options;
    gnn_store *s = NULL;
    if (o->type && !o->node) return gnn_fail(err, GNN_EUSAGE, "--type needs --node");
    gnn_status rc = gnn_store_open(operands[0], &s, err);
    if (!rc) rc = gnn_store_summarize(s, summary, err);
    json_t *types = json_object_get(json_object_get(summary, "schema"), "types");
    for (int i = 0; !rc && i < gnn_store_n_types(s); i++) rc = add_names(s, i, json_array_get(types, (size_t)i), err);
    if (!rc && o->node) rc = add_node(s, o->type, o->node, summary, err);
    if (!rc && o->verify) rc = gnn_store_verify(s, observer, err);
    if (!rc) json_object_set_new(summary, "verified", json_boolean(o->verify));
    gnn_store_close(s);
    return rc;
}

gnn_status gnn_invoke_info(const gnn_invocation *call, gnn_error *err)
{
    static const gnn_command command = {
        .operands = "STORE",
        .about = "Shows what a store holds, checks it, or shows one node.",
        .table = table,
        .run = run,
    };
    return gnn_command_run(&command, &(info_options){0}, call, err);
}
