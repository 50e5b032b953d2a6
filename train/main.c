/* gnn-train. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/budget.h"
#include "base/cli.h"

static gnn_short_text size_of(const json_t *plan, const char *key)
{
    return gnn_size_text((size_t)gnn_event_number(plan, key));
}

static char metric[32]; /* from the start event */

static double score(const json_t *event, const char *split)
{
    return gnn_event_number(json_object_get(event, split), metric);
}

static void print_data(const json_t *e)
{
    const char *seeds = json_object_get(e, "train_nodes")      ? "train_nodes"
                        : json_object_get(e, "train_labels")   ? "train_labels"
                        : json_object_get(e, "train_examples") ? "train_examples"
                                                               : "train_edges";
    bool has_graph = json_object_get(e, "edges");
    const char *first = has_graph ? "nodes" : "examples", *second = has_graph ? "edges" : "categories";
    printf("Training %s on %s: %.0f %s, %.0f %s, %.0f training %s\n",
           gnn_event_text(json_object_get(e, "model"), "name"), gnn_event_text(e, "device"), gnn_event_number(e, first),
           first, gnn_event_number(e, second), second, gnn_event_number(e, seeds), seeds + strlen("train_"));
}

static void print_share(const char *name, const json_t *plan, const char *held, const char *whole)
{
    if (gnn_event_number(plan, whole) > 0)
        printf(", %s %s of %s", name, size_of(plan, held).text, size_of(plan, whole).text);
}

static void print_start(const json_t *e)
{
    const json_t *plan = json_object_get(e, "plan");
    print_data(e);
    if (gnn_event_number(e, "processes") > 1)
        printf("%.0f processes, with %.0f devices in all; the memory is that of the first\n",
               gnn_event_number(e, "processes"), gnn_event_number(e, "ranks"));
    if (!strcmp(gnn_event_text(e, "parallel"), "split")) printf("Each batch is split among the devices by node\n");
    snprintf(metric, sizeof metric, "%s", gnn_event_text(e, "metric"));
    if (gnn_event_number(e, "steps") > 0) printf("Resuming after step %.0f\n", gnn_event_number(e, "steps"));
    printf("Memory %s: working %s", size_of(plan, "memory_bytes").text, size_of(plan, "working_bytes").text);
    print_share("adjacency", plan, "adjacency_cache_bytes", "adjacency_bytes");
    print_share(json_object_get(e, "examples") ? "examples" : "features", plan, "host_cache_bytes", "feature_bytes");
    print_share("node memory", plan, "state_cache_bytes", "state_bytes");
    print_share("embeddings", json_object_get(plan, "embeddings"), "cache_bytes", "bytes");
    printf("\nLook-ahead %s", size_of(plan, "window_bytes").text);
    if (gnn_event_number(plan, "window_batches") > 1)
        printf(", in windows of %.0f batches", gnn_event_number(plan, "window_batches"));
    if (gnn_event_number(plan, "scratch_bytes") > 0)
        printf(", with %s of scratch files", size_of(plan, "scratch_bytes").text);
    printf("; reading with %s\n", gnn_event_text(e, "io"));
    if (gnn_event_number(plan, "gpu_shards") == 0) return;
    printf("GPU cache %s", size_of(plan, "gpu_cache_bytes").text);
    if (gnn_event_number(plan, "gpu_cache_bytes") > gnn_event_number(plan, "gpu_replicated_bytes"))
        printf(": %s on every GPU, the rest in %.0f shards", size_of(plan, "gpu_replicated_bytes").text,
               gnn_event_number(plan, "gpu_shards"));
    printf("; sampler %s", gnn_event_text(e, "sampler"));
    if (*gnn_event_text(e, "collective")) printf("; collective %s", gnn_event_text(e, "collective"));
    printf("\n");
}

static void print_traffic(const json_t *e)
{
    const json_t *hits = json_object_get(e, "hit_rate"), *step = json_object_get(e, "gpu_step");
    if (!json_is_object(step)) return;
    double gpu = gnn_event_number(hits, "gpu"), peer = gnn_event_number(hits, "peer");
    if (isnan(gpu)) return;
    printf("Feature rows: %.1f%% from a GPU's own cache, %.1f%% from its peers", 100 * (gpu - peer), 100 * peer);
    if (!isnan(gnn_event_number(hits, "host")))
        printf(", %.1f%% from the host cache", 100 * gnn_event_number(hits, "host"));
    printf("\nEach GPU, each step: %s uploaded, %s read from peers, %s of gradients summed\n",
           size_of(step, "upload_bytes").text, size_of(step, "peer_bytes").text,
           size_of(step, "collective_bytes").text);
}

static void print_epoch(const json_t *e)
{
    const json_t *stages = json_object_get(e, "stage_seconds");
    printf("epoch %3.0f  loss %.4f", gnn_event_number(e, "epoch"), gnn_event_number(e, "loss"));
    if (!isnan(score(e, "valid"))) printf("  valid %#.4g", score(e, "valid"));
    double baseline = score(json_object_get(e, "valid"), "edgebank");
    if (!isnan(baseline)) printf(" (EdgeBank %#.4g)", baseline);
    if (!isnan(gnn_event_number(e, "train_seconds")))
        printf("  %.2f s (sample %.2f, read %.2f, compute %.2f, wait %.2f)", gnn_event_number(e, "train_seconds"),
               gnn_event_number(stages, "sample"), gnn_event_number(stages, "read"),
               gnn_event_number(stages, "compute"), gnn_event_number(stages, "wait"));
    printf("\n");
}

static void print_link_row(const char *name, const json_t *s)
{
    if (!json_is_object(s)) return;
    printf("  %-10s %9.0f %7.4f %7.4f %7.4f %9.4f %9.4f\n", name, gnn_event_number(s, "positives"),
           gnn_event_number(s, "ap"), gnn_event_number(s, "auc"), gnn_event_number(s, "mrr"),
           gnn_event_number(s, "batch_ap"), gnn_event_number(s, "batch_auc"));
}

static void print_static_links(json_t *test)
{
    const char *name;
    json_t *value;
    json_object_foreach (test, name, value)
        if (json_is_real(value)) printf("  %s %.4f", name, json_real_value(value));
    printf("\nProtocol: %.0f %s\n", gnn_event_number(test, "positives"), gnn_event_text(test, "protocol"));
}

static void print_links(json_t *test)
{
    if (!*gnn_event_text(test, "protocol")) return;
    if (!json_object_get(test, "batch_ap")) {
        print_static_links(test);
        return;
    }
    printf("  %-10s %9s %7s %7s %7s %9s %9s\n", "", "positives", "ap", "auc", "mrr", "batch_ap", "batch_auc");
    print_link_row("model", test);
    print_link_row("inductive", json_object_get(test, "inductive"));
    print_link_row("EdgeBank", json_object_get(test, "edgebank"));
    printf("Protocol: %s\n", gnn_event_text(test, "protocol"));
}

static void print_summary(const json_t *e)
{
    printf("%.0f steps", gnn_event_number(e, "steps"));
    if (!isnan(gnn_event_number(e, "train_seconds")))
        printf(" in %.1f s, %.0f seeds/s", gnn_event_number(e, "train_seconds"), gnn_event_number(e, "seeds_per_s"));
    const char *ended_by = gnn_event_text(e, "ended_by");
    if (!strcmp(ended_by, "patience")) printf("; validation stopped improving");
    else if (!strcmp(ended_by, "target") || !strcmp(ended_by, "time-limit")) printf("; --%s was reached", ended_by);
    printf("\n");
    print_traffic(e);
    if (!isnan(score(e, "valid")))
        printf("Validation %s %#.4g, at epoch %.0f\n", metric, score(e, "valid"), gnn_event_number(e, "best_epoch"));
    if (!isnan(score(e, "test"))) printf("Test %s %#.4g\n", metric, score(e, "test"));
    print_links(json_object_get(e, "test"));
}

static void print(const json_t *e)
{
    const char *kind = gnn_event_text(e, "event");
    if (!strcmp(kind, "start")) print_start(e);
    else if (!strcmp(kind, "step"))
        printf("step %.0f  loss %.6f\n", gnn_event_number(e, "step"), gnn_event_number(e, "loss"));
    else if (!strcmp(kind, "valid"))
        printf("step %.0f  valid %#.4g\n", gnn_event_number(e, "steps"), score(e, "valid"));
    else if (!strcmp(kind, "epoch")) print_epoch(e);
    else print_summary(e);
}

static gnn_world *world;

static bool is_silent(void)
{
    return gnn_world_index(world) && gnn_world_is_whole(world);
}

static gnn_status invoke(const gnn_invocation *call, gnn_error *err)
{
    gnn_invocation together = *call;
    gnn_status rc = gnn_world_open(&world, err);
    together.world = world;
    return rc ? rc : gnn_invoke_train(&together, err);
}

int main(int argc, char **argv)
{
    static const gnn_program program = {.name = "gnn-train", .invoke = invoke, .print = print, .is_silent = is_silent};
    int status = gnn_program_main(&program, NULL, argc, argv);
    gnn_world_close(world); /* Only now, as the launcher kills all once one has left with an error. */
    return status;
}
