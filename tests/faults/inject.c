#include "tests/faults/inject.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"

enum { MAX_FRAMES = 64, MAX_HELD = 1 << 20 };

static const char *const kind_names[N_KINDS] = {"alloc", "read", "write", "sync", "file", "cuda"};
static const int causes[N_KINDS] = {ENOMEM, EIO, ENOSPC, EIO, EIO, 0};

static atomic_bool counting;
static int log_to, chosen = -1;
static long nth, n_calls[N_KINDS];
static bool lasting;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t held[MAX_HELD]; /* complemented, or LeakSanitizer would find every block reachable */
static size_t n_held;

static const struct link_map *module_of(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

static bool is_ours(const struct link_map *m)
{
    return m && (!*m->l_name || strstr(m->l_name, "/libgnnstream.") || strstr(m->l_name, "/libgnn-cuda-"));
}

bool is_subject(const void *caller)
{
    static const char *const libraries[] = {"/libjansson.", "/liblmdb.", "/libyaml-", "/libzstd.", "/libz."};
    const struct link_map *m = counting ? module_of(caller) : NULL;
    for (size_t i = 0; m && i < GNN_COUNT_OF(libraries); i++)
        if (strstr(m->l_name, libraries[i])) return true;
    return is_ours(m);
}

/* Other libraries' frames are left out, as Jansson's recursion would make every depth of a value a new site. */
static void log_stack(fault_kind kind, bool fired)
{
    void *frames[MAX_FRAMES];
    uint64_t hash = 0;
    if (fired) dprintf(log_to, "fired");
    for (int i = 0, n = backtrace(frames, MAX_FRAMES); i < n; i++) {
        const struct link_map *m = module_of(frames[i]);
        if (!is_ours(m) || !*m->l_name) continue;
        uintptr_t offset = (uintptr_t)frames[i] - m->l_addr - 1;
        hash = gnn_key_fold(hash, offset);
        if (fired) dprintf(log_to, " %s+%" PRIxPTR, strrchr(m->l_name, '/') + 1, offset);
    }
    if (fired) dprintf(log_to, "\n");
    else dprintf(log_to, "%s %" PRIx64 "\n", kind_names[kind], hash);
}

bool fails(fault_kind kind, const void *caller)
{
    static _Thread_local bool logging;
    if (logging || !is_subject(caller)) return false;
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    int before = errno;
    pthread_mutex_lock(&turn);
    long n = ++n_calls[kind];
    bool first = (int)kind == chosen && n == nth;
    logging = true;
    if (first || chosen < 0) log_stack(kind, first);
    logging = false;
    pthread_mutex_unlock(&turn);
    bool failing = first || ((int)kind == chosen && lasting && n > nth);
    errno = failing ? causes[kind] : before;
    return failing;
}

void *hold(void *block, const void *caller)
{
    if (!block || !is_subject(caller)) return block;
    pthread_mutex_lock(&lock);
    if (n_held == MAX_HELD) abort();
    held[n_held++] = ~(uintptr_t)block;
    pthread_mutex_unlock(&lock);
    return block;
}

/* The newest first, as most blocks die young. */
void release(const void *block)
{
    if (!block || !counting) return;
    pthread_mutex_lock(&lock);
    size_t i = n_held;
    while (i && held[i - 1] != ~(uintptr_t)block) i--;
    if (i) memmove(&held[i - 1], &held[i], (n_held-- - i) * sizeof *held);
    pthread_mutex_unlock(&lock);
}

static int count_files(void)
{
    int n = 0;
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files) abort();
    while (readdir(open_files)) n++;
    closedir(open_files);
    return n;
}

static int n_files_before;

void faults_begin(int log_fd)
{
    const char *fault = getenv("FAULT"), *colon = fault ? strchr(fault, ':') : NULL;
    if (colon) {
        chosen = 0; /* N_KINDS, for one of the simulator's, fails and lists nothing here */
        while (chosen < N_KINDS && strncmp(fault, kind_names[chosen], (size_t)(colon - fault)) != 0) chosen++;
        nth = strtol(colon + 1, NULL, 10);
        lasting = strchr(fault, '+');
    }
    log_to = log_fd;
    n_files_before = count_files();
    counting = true;
}

void faults_end(void)
{
    counting = false;
    dprintf(log_to, "held %zu %d\n", n_held, count_files() - n_files_before);
}
