#include "ingest/layout_yaml.h"

#include <ctype.h>
#include <string.h>

#include "ingest/layout_list.h"

gnn_path gnn_yaml_place(const gnn_yaml *y, gnn_yaml_node node)
{
    return gnn_path_of("%s: line %zu", y->path, node->start_mark.line + 1);
}

/* A name may go on after its file's, as in FILE.npz:KEY. */
static bool names_a_file(gnn_path path)
{
    for (gnn_path found; !gnn_path_find(&found, "%s", path.text);) {
        char *colon = strrchr(path.text, ':');
        if (!colon) return false;
        *colon = '\0';
    }
    return !gnn_is_folder(path.text);
}

void gnn_yaml_path(gnn_yaml *y, gnn_yaml_node node, gnn_path *path)
{
    const char *text = gnn_yaml_text(y, node, NULL);
    if (!text) return;
    for (const char *p = text; *p; p++)
        if (iscntrl((unsigned char)*p)) gnn_yaml_fail(y, node, "a path holds a control character");
    *path = gnn_path_of("%.*s%s", *text == '/' ? 0 : (int)(gnn_path_base(y->path) - y->path), y->path, text);
    if (strlen(path->text) + 1 == sizeof path->text) gnn_yaml_fail(y, node, "the path is too long");
    if (!gnn_names_shards(path->text) && !names_a_file(*path))
        gnn_yaml_fail(y, node, "there is no file %s", path->text);
}

gnn_type_files *gnn_yaml_type(gnn_yaml *y, gnn_yaml_node at, const char *name, gnn_description *d)
{
    gnn_type_files *t = NULL;
    if (!y->rc) y->rc = gnn_describe_type(d, gnn_yaml_place(y, at).text, name, &t, y->err);
    return t;
}
