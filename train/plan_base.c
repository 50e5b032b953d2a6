/* What every workload's plan starts from. plan.c is the static workload's own. */
#include "base/budget.h"
#include "train/trainer.h"

/* Beside what the process holds already: code yet to be touched, partial sums, the kernel's own tables, and for each
 * thread a stack and sgemm's buffers. */
#define SLACK_BYTES (44 * GNN_MIB)
#define THREAD_BYTES (2 * GNN_MIB)
#define ADVICE_MARGIN_BYTES (8 * GNN_MIB) /* the size of the process differs a little between runs */
enum { PAGE_TABLE_SHARE = 256 };          /* a cap counts page tables too */

size_t gnn_plan_base_bytes(const gnn_trainer *t)
{
    int n_threads = t->settings.n_threads + (t->devices.n > 1 ? t->devices.n : 0);
    const gnn_train_options *o = t->options;
    bool copies_tables = !t->inference && !o->resumed && (o->init || o->from);
    size_t resident_bytes =
        t->inference && t->inference->resident_bytes ? t->inference->resident_bytes : gnn_rss_bytes();
    /* The parameters' size also covers a checkpoint's arrays and its files, or the CPU's partial sums. */
    return resident_bytes + SLACK_BYTES + GNN_READER_BYTES + gnn_params_bytes(&t->ranks[0].params) * 9 / 4 +
           (size_t)n_threads * THREAD_BYTES + (t->inference ? t->inference->pending_bytes : 0) +
           (copies_tables ? gnn_tables_copy_bytes(&t->tables) : 0);
}

size_t gnn_plan_rank_bytes(const gnn_trainer *t)
{
    return (2 * (size_t)t->devices.n - 1) * gnn_params_bytes(&t->ranks[0].params);
}

size_t gnn_plan_usable_bytes(size_t budget_bytes)
{
    return budget_bytes - budget_bytes / PAGE_TABLE_SHARE;
}

gnn_status gnn_plan_refuse(const gnn_trainer *t, size_t budget_bytes, size_t least_bytes, gnn_error *err)
{
    bool threads_matter = t->inference || (size_t)t->settings.n_threads * THREAD_BYTES > least_bytes / 4;
    size_t advice_bytes = least_bytes + least_bytes / (PAGE_TABLE_SHARE - 1) + ADVICE_MARGIN_BYTES;
    size_t *most_bytes = t->inference ? t->inference->advice_bytes : NULL;
    if (most_bytes) advice_bytes = *most_bytes = advice_bytes > *most_bytes ? advice_bytes : *most_bytes;
    return gnn_fail(err, GNN_ENOMEM,
                    "%s of memory is too little for this run: give it --memory %zuM, or lower --batch-size%s or %s",
                    gnn_size_text(budget_bytes).text, advice_bytes / GNN_MIB,
                    t->options->from || t->workload == &gnn_click_workload ? "" : ", --fanout",
                    t->options->host_cache.set ? "--host-cache"
                    : threads_matter           ? "--threads"
                                               : "--hidden");
}

json_t *gnn_plan_blank_json(void)
{
    static const char *const keys[] = {"adjacency_cache_bytes", "adjacency_bytes", "gpu_cache_bytes",
                                       "gpu_replicated_bytes",  "gpu_shards",      "scratch_bytes"};
    json_t *plan = json_object();
    for (size_t i = 0; i < GNN_COUNT_OF(keys); i++) gnn_json_put(plan, keys[i], json_integer(0));
    return plan;
}
