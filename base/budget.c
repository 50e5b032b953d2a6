#include "base/budget.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/memory.h"
#include "base/parallel.h"

/* The number after the first line that starts with `label`, or SIZE_MAX if there is none. */
static size_t read_number(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    if (!file) return SIZE_MAX;
    size_t value = SIZE_MAX;
    char line[256];
    while (value == SIZE_MAX && fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) != 0) continue;
        char *start = line + strlen(label), *end;
        size_t number = strtoull(start, &end, 10);
        if (end != start) value = number;
    }
    fclose(file);
    return value;
}

/* The lowest limit of `group` and its ancestors. Shortens `group`. */
static size_t lowest_limit(const char *mount, char *group, const char *name)
{
    size_t lowest = SIZE_MAX;
    for (;;) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        size_t limit = read_number(path, "");
        if (limit < lowest) lowest = limit;
        char *slash = strrchr(group, '/');
        if (!slash) return lowest;
        *slash = '\0';
    }
}

static size_t cgroup_limit(void)
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return SIZE_MAX;
    size_t lowest = SIZE_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *v1 = strstr(line, ":memory:");
        size_t limit = SIZE_MAX;
        if (v1) limit = lowest_limit("/sys/fs/cgroup/memory", v1 + strlen(":memory:"), "memory.limit_in_bytes");
        else if (!strncmp(line, "0::", 3)) limit = lowest_limit("/sys/fs/cgroup", line + 3, "memory.max");
        if (limit < lowest) lowest = limit;
    }
    fclose(file);
    return lowest;
}

size_t gnn_available_bytes(void)
{
    size_t limit = cgroup_limit(), available_kib = read_number("/proc/meminfo", "MemAvailable:");
    available_kib -= available_kib / 16; /* Others on the machine go on allocating. */
    return available_kib < limit / GNN_KIB ? available_kib * GNN_KIB : limit;
}

size_t gnn_budget_bytes(gnn_size asked, const gnn_observer *observer)
{
    if (!asked.set) return gnn_available_bytes();
    size_t bytes = gnn_size_bytes(asked, 0), limit = cgroup_limit();
    if (bytes <= limit) return bytes;
    /* The kernel would kill the process without a word. */
    gnn_note(observer, "--memory %s is more than this process's cgroup allows; keeping to its limit of %s",
             gnn_size_text(bytes).text, gnn_size_text(limit).text);
    return limit;
}

int gnn_available_threads(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : (int)gnn_min(CPU_COUNT(&cpus), GNN_MAX_THREADS);
}

static size_t status_bytes(const char *label)
{
    size_t kib = read_number("/proc/self/status", label);
    return kib == SIZE_MAX ? 0 : kib * GNN_KIB;
}

size_t gnn_rss_bytes(void)
{
    return status_bytes("VmRSS:");
}

size_t gnn_peak_rss_bytes(void)
{
    return status_bytes(
        "VmHWM:"); /* Not getrusage, whose figure starts from the peak of the process that launched us. */
}

int64_t gnn_disk_read_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (int64_t)usage.ru_inblock * 512;
}

double gnn_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

gnn_short_text gnn_size_text(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < GNN_COUNT_OF(units); unit++) value /= 1024;
    gnn_short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit && value < 100 ? 1 : 0, value, units[unit]);
    return out;
}
