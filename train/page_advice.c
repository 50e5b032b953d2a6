/* The report's one sentence: what limits the run, and the flag that would ease it.
 *
 * A flag that defaults to all there is (--memory, --threads, the caches) is named only if the user held it back. Where
 * no resource can be raised, what is left is to ask for less work. */
#include "base/budget.h"
#include "train/page_parts.h"

#define FLAG(text) "<code>" text "</code>"
#define LESS_WORK "a smaller " FLAG("--fanout") " would "

/* Of training time. Some waiting only fills the pipeline at the start of an epoch. */
#define STARVED_SHARE 0.25
/* Of training time: a stage this busy has no slack. */
#define SATURATED_SHARE 0.75
/* Half of what 16 lanes of PCIe 3 carry. The bus is not timed, so this is a hint and the sentence says "probably". */
#define BUSY_BUS_BYTES_PER_S 6e9

static bool has_option(const gnn_page *p, const char *name)
{
    return *gnn_event_text(p->options, name) && !gnn_page_is(p->options, name, "auto");
}

static bool has_gpus(const gnn_page *p)
{
    return gnn_event_number(p->plan, "gpu_shards") > 0;
}

/* Such a run samples on the CPU and caches nothing on GPUs, so has_gpus is false even where it computes on them. */
static bool is_temporal(const gnn_page *p)
{
    return json_object_get(p->plan, "state_bytes");
}

static bool has_spare_threads(const gnn_page *p)
{
    return gnn_page_option(p, "threads") < gnn_available_threads();
}

/* Not if a cgroup has lowered it already. */
static bool can_raise_memory(const gnn_page *p)
{
    return gnn_page_option(p, "memory") <= gnn_event_number(p->plan, "memory_bytes");
}

static const char *shrink_rows(const gnn_page *p)
{
    double n_values = gnn_event_number(p->log.start, "nodes") * gnn_event_number(p->about, "features");
    return gnn_event_number(p->plan, "feature_bytes") == n_values * sizeof(float)
               ? "a store made with " FLAG("gnn-ingest --dtype f16") " would halve their size"
               : LESS_WORK "need fewer rows";
}

typedef struct advice {
    const char *cause, *remedy;
} advice;

static advice on_features(const gnn_page *p)
{
    const char *cause = "reading features from the disk";
    if (has_option(p, "host-cache"))
        return (advice){cause, "a larger " FLAG("--host-cache") " would keep more in memory"};
    if (can_raise_memory(p)) return (advice){cause, "a larger " FLAG("--memory") " would cache more of them"};
    if (has_gpus(p) && has_option(p, "gpu-cache"))
        return (advice){cause, "a larger " FLAG("--gpu-cache") " would keep more on the GPUs"};
    return (advice){cause, shrink_rows(p)};
}

static advice on_edges(const gnn_page *p)
{
    const char *cause = "reading adjacency from the disk";
    if (can_raise_memory(p)) return (advice){cause, "a larger " FLAG("--memory") " would cache more of it"};
    if (has_option(p, "host-cache") && gnn_event_number(p->plan, "host_cache_bytes") > 0)
        return (advice){cause, "a smaller " FLAG("--host-cache") " would leave it more memory"};
    return (advice){cause, LESS_WORK "reach fewer nodes"};
}

static advice on_sampling(const gnn_page *p)
{
    const char *less = LESS_WORK "draw fewer neighbours";
    if (gnn_page_is(p->log.start, "sampler", "gpu")) return (advice){"sampling on the GPU", less};
    if (gnn_page_is(p->log.start, "sampler", "pinned"))
        return (advice){"sampling over PCIe", FLAG("--sampler gpu") " would avoid that, if the graph fits on a GPU"};
    if (has_gpus(p) && has_option(p, "sampler"))
        return (advice){"sampling on the CPU", FLAG("--sampler auto") " would move it to the GPUs if the graph fits"};
    if (gnn_page_cached_edges(p->log.start) < 1 && !gnn_page_is(p->log.start, "io", "mmap")) return on_edges(p);
    /* Without GPUs, few of any further threads would sample. */
    return (advice){"sampling on the CPU",
                    has_gpus(p) && has_spare_threads(p) ? "more " FLAG("--threads") " would share the work" : less};
}

static advice on_waiting(const gnn_page *p, gnn_page_times t)
{
    if (t.read > t.sample && gnn_event_number(p->plan, "state_cache_bytes") < gnn_event_number(p->plan, "state_bytes"))
        return (advice){"reading node memory from the disk",
                        can_raise_memory(p) ? "a larger " FLAG("--memory") " would cache more of it"
                                            : "a smaller " FLAG("--state-dim") " would shrink it"};
    bool is_mapped = isnan(gnn_event_number(json_object_get(p->summary, "hit_rate"), "host"));
    if (is_mapped || !(gnn_page_cached_features(p->log.start) < 1)) return on_sampling(p);
    /* With the edges in memory many threads may sample, and then their sum exceeds the reader's time though they idle.
     */
    bool is_saturated = t.read > SATURATED_SHARE * (t.compute + t.wait) && !(gnn_page_cached_edges(p->log.start) < 1);
    return t.read > t.sample || is_saturated ? on_features(p) : on_sampling(p);
}

static advice on_uploads(const gnn_page *p)
{
    const char *cause = "probably uploading over PCIe";
    if (gnn_event_number(p->plan, "gpu_cache_bytes") >= gnn_event_number(p->plan, "feature_bytes"))
        return (advice){cause, FLAG("--sampler gpu") " would make the batches there, if the graph fits on a GPU"};
    return (advice){"probably uploading features over PCIe",
                    has_option(p, "gpu-cache") ? "a larger " FLAG("--gpu-cache") " would keep more on the GPUs"
                                               : shrink_rows(p)};
}

static advice on_computing(const gnn_page *p)
{
    const char *less = LESS_WORK "shrink each step";
    if (!has_gpus(p) && !(is_temporal(p) && json_is_object(json_object_get(p->summary, "gpu_step"))))
        return (advice){"computing on the CPU", has_spare_threads(p) ? "more " FLAG("--threads") " would share the work"
                                                : has_option(p, "devices")
                                                    ? FLAG("--devices auto") " would use any GPU, and " LESS_WORK
                                                                             "shrink each step"
                                                    : less};
    double bytes = gnn_event_number(json_object_get(p->summary, "gpu_step"), "upload_bytes") *
                   gnn_event_number(p->summary, "steps");
    if (has_gpus(p) && !p->log.has_moved && bytes > BUSY_BUS_BYTES_PER_S * gnn_page_times_of(p->summary, 0).compute)
        return on_uploads(p);
    bool is_fp32 = !has_option(p, "precision") || gnn_page_is(p->options, "precision", "fp32");
    return (advice){"computing on the GPU",
                    is_fp32 ? FLAG("--precision tf32") " would speed up its matrix products" : less};
}

static advice on_clicks(const gnn_page *p, bool is_waiting)
{
    if (is_waiting)
        return (advice){"reading examples and embeddings",
                        has_option(p, "host-cache") ? "a larger " FLAG("--host-cache") " would keep more in memory"
                        : can_raise_memory(p)       ? "a larger " FLAG("--memory") " would cache more of them"
                                              : FLAG("--embedding-optimizer row-adagrad") " would halve the table"};
    if (json_is_object(json_object_get(p->summary, "gpu_step")))
        return (advice){"computing", "a larger " FLAG("--batch-size") " would give the GPU more work in each step"};
    return (advice){"computing on the CPU", has_spare_threads(p)
                                                ? "more " FLAG("--threads") " would share the work"
                                                : "a smaller " FLAG("--hidden") " would shrink each step"};
}

/* Faults on a map are timed as whichever stage touches the page, so only the bytes read give them away. */
static bool is_paging(const gnn_page *p)
{
    double budget = gnn_event_number(p->plan, "memory_bytes");
    return gnn_page_is(p->log.start, "io", "mmap") && gnn_event_number(p->summary, "disk_read_bytes") > budget &&
           gnn_event_number(p->plan, "feature_bytes") + gnn_event_number(p->plan, "adjacency_bytes") > budget;
}

static void say(gnn_page *p, advice a, const char *whole, double share)
{
    gnn_text_add(&p->html, "%s bottleneck is <b>%s</b>", p->log.has_moved ? "Since resuming, the" : "The", a.cause);
    if (whole) gnn_text_add(&p->html, " (%.0f%% of %s)", 100 * share, whole);
    gnn_text_add(&p->html, "; %s.", a.remedy);
}

static void diagnose(gnn_page *p, gnn_page_times t)
{
    double training = t.compute + t.wait;
    bool has_clicks = json_object_get(p->log.start, "examples");
    if (is_paging(p))
        say(p,
            (advice){"probably paging in a store that exceeds the memory",
                     FLAG("--io auto") " would read ahead in large passes"},
            NULL, 0);
    else if (t.valid > training)
        say(p,
            (advice){"validation", p->log.n_validations > 1 || is_temporal(p) || has_clicks
                                       ? "a larger " FLAG("--eval-every") " would run it less often"
                                       : "a smaller " FLAG("--eval-fanout") " would shorten it"},
            "the time", t.valid / (training + t.valid));
    else if (t.wait > STARVED_SHARE * training)
        say(p, has_clicks ? on_clicks(p, true) : on_waiting(p, t), "training time went on waiting for batches",
            t.wait / training);
    else say(p, has_clicks ? on_clicks(p, false) : on_computing(p), "training time", t.compute / training);
}

void gnn_page_add_advice(gnn_page *p)
{
    gnn_page_times whole = gnn_page_times_of(p->summary, p->log.valid_seconds),
                   t = p->log.has_moved ? p->log.since_move : whole;
    bool is_usable = t.compute > 0 && t.wait >= 0 && isfinite(t.compute + t.wait + t.valid);
    gnn_text_add(&p->html, "<p id='advice'>");
    if (isnan(whole.compute))
        gnn_text_add(&p->html, "Times are not measured on a simulated GPU, so no bottleneck can be named.");
    else if (is_usable && p->plan) diagnose(p, t);
    else if (p->log.has_moved)
        gnn_text_add(&p->html, "No bottleneck can be named until a whole epoch has run on the devices and caches that "
                               "the run resumed with.");
    else gnn_text_add(&p->html, "Too little was recorded to name a bottleneck.");
    gnn_text_add(&p->html, "</p>\n");
}
