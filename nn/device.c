/* Chooses a back end by name, loading the CUDA plugin if need be, and offers the copies that all back ends share. */
#include "nn/device.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nn/cpu/cpu.h"

#define BOUNCE_BYTES (16 * GNN_MIB)

void gnn_plugin_path(const char *name, char path[PATH_MAX])
{
    /* The file that holds this code is in lib/ or bin/. Only the program itself has no name among the loaded ones. */
    struct link_map *self = NULL;
    dladdr1((void *)gnn_plugin_path, &(Dl_info){0}, (void **)&self, RTLD_DL_LINKMAP);
    char *slash = realpath(self && *self->l_name ? self->l_name : "/proc/self/exe", path) ? strrchr(path, '/') : NULL;
    char *end = slash ? slash + 1 : path;
    snprintf(end, (size_t)(path + PATH_MAX - end), "../lib/%s", name);
}

static gnn_status find_plugin(char path[PATH_MAX], gnn_error *err)
{
    const char *named = getenv("GNN_CUDA_PLUGIN");
    if (named && *named) {
        snprintf(path, PATH_MAX, "%s", named);
        return GNN_OK;
    }
    /* The plugin brings in cuBLAS, whose 150 MiB a run on the CPU should not pay for. */
    if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL))
        return gnn_fail(err, GNN_EDEVICE,
                        "no GPU: the NVIDIA driver (libcuda.so.1) is not installed; use --devices cpu");
    gnn_plugin_path("libgnn-cuda.so", path);
    if (access(path, F_OK) == 0) return GNN_OK;
    return gnn_fail(
        err, GNN_EDEVICE,
        "no GPU support: there is no CUDA plugin at %s; build where nvcc is on the PATH, or set GNN_CUDA_PLUGIN", path);
}

static gnn_status load_plugin(const gnn_backend **out, gnn_error *err)
{
    char path[PATH_MAX];
    gnn_status rc = find_plugin(path, err);
    if (rc) return rc;
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL); /* Never closed: CUDA's runtime does not survive it. */
    if (!plugin) return gnn_fail(err, GNN_EDEVICE, "no GPU support: the CUDA plugin does not load (%s)", dlerror());
    const gnn_backend *(*entry)(void) = (const gnn_backend *(*)(void))dlsym(plugin, GNN_PLUGIN_ENTRY);
    if (!entry || entry()->abi != GNN_BACKEND_ABI)
        return gnn_fail(err, GNN_EDEVICE, "%s: not the CUDA plugin of this version of gnnstream", path);
    *out = entry();
    return GNN_OK;
}

int gnn_gpu_count(void)
{
    const gnn_backend *cuda;
    return load_plugin(&cuda, &(gnn_error){0}) ? 0 : cuda->count();
}

/* The N of "cuda:N", 0 for "cuda", and -1 for any other name. */
static int cuda_index(const char *name)
{
    if (!strcmp(name, "cuda")) return 0;
    if (strncmp(name, "cuda:", 5) != 0 || !isdigit((unsigned char)name[5])) return -1;
    char *end;
    long index = strtol(name + 5, &end, 10);
    return *end || index > INT_MAX ? -1 : (int)index;
}

gnn_status gnn_device_open(const char *name, int n_threads, gnn_device **out, gnn_error *err)
{
    *out = NULL;
    if (!strcmp(name, "cpu")) return gnn_cpu_backend.open(0, n_threads, out, err);
    if (cuda_index(name) < 0)
        return gnn_fail(err, GNN_EUSAGE, "--devices: expected auto, or a list of cpu or cuda:N, not '%s'", name);
    const gnn_backend *cuda;
    gnn_status rc = load_plugin(&cuda, err);
    return rc ? rc : cuda->open(cuda_index(name), 0, out, err);
}

void gnn_device_close(gnn_device *d)
{
    if (d) d->backend->close(d);
}

static gnn_status bounce(gnn_device *d, bool to_device, char *to, const char *from, size_t bytes, gnn_error *err)
{
    const gnn_backend *be = d->backend;
    if (!bytes) return GNN_OK;
    gnn_buffer pinned = {0};
    gnn_status rc = be->alloc(d, GNN_PINNED_MEMORY, bytes < BOUNCE_BYTES ? bytes : BOUNCE_BYTES, &pinned, err);
    for (size_t done = 0; done < bytes && !rc; done += BOUNCE_BYTES) {
        size_t n = bytes - done < BOUNCE_BYTES ? bytes - done : BOUNCE_BYTES;
        if (to_device) rc = be->upload(d, GNN_COMPUTE_STREAM, to + done, memcpy(pinned.data, from + done, n), n, err);
        else rc = be->download(d, GNN_COMPUTE_STREAM, pinned.data, from + done, n, err);
        if (!rc) rc = be->mark(d, GNN_COMPUTE_STREAM, GNN_FENCE_SYNC, err);
        if (!rc) rc = be->wait(d, GNN_FENCE_SYNC, err);
        if (!rc && !to_device) memcpy(to + done, pinned.data, n);
    }
    be->release(d, GNN_PINNED_MEMORY, &pinned);
    return rc;
}

gnn_status gnn_device_write(gnn_device *d, void *to, const void *from, size_t bytes, gnn_error *err)
{
    return bounce(d, true, to, from, bytes, err);
}

gnn_status gnn_device_read(gnn_device *d, void *to, const void *from, size_t bytes, gnn_error *err)
{
    return bounce(d, false, to, from, bytes, err);
}
