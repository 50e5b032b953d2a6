/* Arrays, each named after its role: a folder of .npy files, one .npz, or a dict in a .pt file. */
#include <dirent.h>
#include <string.h>

#include "ingest/arrays.h"
#include "ingest/input.h"
#include "ingest/layout_list.h"

enum { N_KEYS = GNN_ROLE_TEST + 1 };
static const char *const keys[N_KEYS] = {"edges", "features", "labels", "train", "valid", "test"};

static bool is_archive(const char *source)
{
    gnn_path path;
    return gnn_holds_keys(source) && !gnn_path_find(&path, "%s/", source);
}

static bool recognises(const char *source)
{
    gnn_path path;
    return is_archive(source) || gnn_path_find(&path, "%s/edges.npy", source);
}

/* Finds the roles [first, end). */
static gnn_status find_arrays(const char *source, int first, int end, const gnn_observer *observer, gnn_description *d,
                              gnn_error *err)
{
    gnn_wanted wanted[N_KEYS + 1] = {0};
    for (int role = 0; role < N_KEYS; role++) {
        gnn_path *path = role == GNN_ROLE_EDGES ? &d->relations[0]->edges.path : &d->types[0]->of[role].path;
        wanted[role] = (gnn_wanted){keys[role], role >= first && role < end ? path : NULL};
        if (wanted[role].path) gnn_path_find(wanted[role].path, "%s/%s.npy", source, keys[role]);
    }
    return is_archive(source) ? gnn_npz_find(source, wanted, observer, err) : GNN_OK;
}

/* A split saved as val.npy or train_mask.npy must not go missing in silence. */
static void note_strangers(const char *folder, const gnn_observer *observer)
{
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        bool known = !gnn_name_ends(name, ".npy");
        for (int role = 0; role < N_KEYS; role++)
            known |= !strncmp(name, keys[role], strlen(keys[role])) && !strcmp(name + strlen(keys[role]), ".npy");
        if (!known) gnn_note(observer, "%s/%s is read only if a flag such as --valid names it", folder, name);
    }
    if (listing) closedir(listing);
}

static gnn_status find_graph(const char *source, const gnn_observer *observer, gnn_description *d, gnn_error *err)
{
    gnn_status rc = gnn_describe_plain(d, err);
    if (!rc) rc = find_arrays(source, GNN_ROLE_EDGES, GNN_ROLE_TRAIN, observer, d, err);
    note_strangers(source, observer);
    if (rc || *d->relations[0]->edges.path.text) return rc;
    if (!is_archive(source)) return gnn_fail(err, GNN_EINPUT, "%s/edges.npy is missing", source);
    return gnn_fail(err, GNN_EINPUT, "%s: holds no array named 'edges'; name the edges as %s:NAME", source, source);
}

static gnn_status find_splits(const char *source, const char *scheme, gnn_description *d, gnn_error *err)
{
    if (scheme) return gnn_fail(err, GNN_EUSAGE, "--split %s: a set of arrays has no named splits", scheme);
    return find_arrays(source, GNN_ROLE_TRAIN, N_KEYS, NULL, d, err);
}

const gnn_layout gnn_layout_npy = {recognises, find_graph, find_splits};
