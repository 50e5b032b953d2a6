#include <errno.h>
#include <stdlib.h>

#include "base/budget.h"
#include "base/parallel.h"
#include "train/settings.h"

#define AT(field) offsetof(gnn_train_options, field)
#define MAX_DROPOUT 0.999

const gnn_option gnn_train_option_table[] = {
    {"out", GNN_OPT_TEXT, AT(out), "RUN", "the folder for the results (required)", 0, 0},
    {"force", GNN_OPT_FLAG, AT(force), "", "replace the run in that folder", 0, 0},
    {"model", GNN_OPT_TEXT, AT(model), "sage|gcn|gat", "default sage", 0, 0},
    {"task", GNN_OPT_CHOICE, AT(task), "node", "node classification", 0, 0},
    {"fanout", GNN_OPT_TEXT, AT(fanout), "15,10,5", "neighbours a layer, from the seeds outwards; -1 is all", 0, 0},
    {"hidden", GNN_OPT_INT, AT(hidden), "N", "width of hidden layers, over all heads (default 256)", 1, 1 << 16},
    {"heads", GNN_OPT_INT, AT(heads), "N", "attention heads in hidden layers (gat; default 4)", 1, 1 << 10},
    {"activation", GNN_OPT_CHOICE, AT(activation), "auto|relu|elu", "auto is elu for gat, else relu", 0, 0},
    {"self-loops", GNN_OPT_CHOICE, AT(self_loops), "auto|on|off", "auto is on for gcn and gat", 0, 0},
    {"normalize", GNN_OPT_FLAG, AT(normalize), "", "scale each feature row so that its magnitudes sum to 1", 0, 0},
    {"dropout", GNN_OPT_REAL, AT(dropout), "P", "after hidden layers (default 0.5)", 0, MAX_DROPOUT},
    {"input-dropout", GNN_OPT_REAL, AT(input_dropout), "P", "on the features (default 0)", 0, MAX_DROPOUT},
    {"attention-dropout", GNN_OPT_REAL, AT(attention_dropout), "P", "on attention (gat; default 0)", 0, MAX_DROPOUT},
    {"lr", GNN_OPT_REAL, AT(lr), "X", "Adam's learning rate (default 0.003)", 0, 3e38},
    {"weight-decay", GNN_OPT_REAL, AT(weight_decay), "X", "L2 penalty (default 0.2 / training nodes)", 0, 3e38},
    {"batch-size", GNN_OPT_INT, AT(batch_size), "N", "seeds a step, over all devices (default 1024)", 1, 1 << 30},
    {"epochs", GNN_OPT_INT, AT(epochs), "N", "default: 20 or 200 steps, unless validation stops improving", 1, 1e9},
    {"max-steps", GNN_OPT_INT, AT(max_steps), "N", "stop after this many steps", 1, 1e15},
    {"patience", GNN_OPT_INT, AT(patience), "N", "stop after this many epochs without a better validation", 1, 1e9},
    {"no-eval", GNN_OPT_FLAG, AT(no_eval), "", "neither validate nor test", 0, 0},
    {"log-every", GNN_OPT_INT, AT(log_every), "N", "report the loss of every Nth step", 1, 1e15},
    {"seed", GNN_OPT_INT, AT(seed), "N", "of weights, batches, samples and dropout (default 0)", 0, 0x1p63},
    {"devices", GNN_OPT_TEXT, AT(devices), "auto|cpu|cuda:N,...", "auto takes every GPU, or else the CPU", 0, 0},
    {"parallel", GNN_OPT_CHOICE, AT(parallel), "data", "each device takes a share of the batch", 0, 0},
    {"collective", GNN_OPT_CHOICE, AT(collective), "auto|nccl|copy", "how gradients are summed over devices", 0, 0},
    {"sampler", GNN_OPT_CHOICE, AT(sampler), "auto|cpu|gpu|pinned", "pinned: on GPUs, from a graph in host memory", 0,
     0},
    {"precision", GNN_OPT_CHOICE, AT(precision), "fp32|tf32|bf16", "of matrix products on GPUs (default fp32)", 0, 0},
    {"threads", GNN_OPT_INT, AT(threads), "N", "default: every CPU", 1, GNN_MAX_THREADS},
    {"memory", GNN_OPT_SIZE, AT(memory), "SIZE", "all host memory (default: what is available)", 0, 0},
    {"host-cache", GNN_OPT_CACHE, AT(host_cache), "SIZE|N%", "features kept in RAM (default: what fits)", 0, 0},
    {"gpu-cache", GNN_OPT_CACHE, AT(gpu_cache), "SIZE|N%", "features kept on each GPU (default: what fits)", 0, 0},
    {"scratch", GNN_OPT_TEXT, AT(scratch), "FOLDER|none", "for rows read ahead that memory cannot hold (default: RUN)",
     0, 0},
    {"io", GNN_OPT_CHOICE, AT(io), "auto|uring|pread|mmap", "how the store is read", 0, 0},
    {0},
};

enum { SELF_LOOPS_AUTO, SELF_LOOPS_ON };

gnn_status gnn_parse_fanout(const char *text, gnn_sampling *how, gnn_error *err)
{
    for (const char *at = text;; at++) {
        char *end;
        errno = 0;
        long k = strtol(at, &end, 10);
        if (end == at || (*end && *end != ',') || errno || k < GNN_ALL_NEIGHBORS || k > INT32_MAX)
            return gnn_fail(err, GNN_EUSAGE, "--fanout: expected numbers such as 15,10,5, or -1 for all, not '%s'",
                            text);
        if (how->n_layers == GNN_MAX_LAYERS)
            return gnn_fail(err, GNN_EUSAGE, "--fanout: at most %d layers are supported", GNN_MAX_LAYERS);
        how->fanout[how->n_layers++] = (int32_t)k;
        if (!*end) return GNN_OK;
        at = end;
    }
}

static gnn_status resolve_model(const gnn_train_options *o, gnn_model_config *m, gnn_error *err)
{
    const gnn_model_kind *kind = gnn_model_kind_find(o->model ? o->model : "sage");
    if (!kind) return gnn_fail(err, GNN_EUSAGE, "--model: expected one of sage|gcn|gat, not '%s'", o->model);
    if (!kind->has_attention && (o->heads > 1 || o->attention_dropout.value > 0))
        return gnn_fail(err, GNN_EUSAGE, "--heads and --attention-dropout do not apply to --model %s", kind->name);
    *m = (gnn_model_config){
        .kind = kind,
        .hidden = o->hidden ? (int32_t)o->hidden : 256,
        .heads = o->heads              ? (int32_t)o->heads
                 : kind->has_attention ? 4
                                       : 1,
        .activation = o->activation ? (gnn_activation)o->activation : kind->activation,
        .dropout = gnn_real_or(o->dropout, 0.5),
        .input_dropout = gnn_real_or(o->input_dropout, 0),
        .attention_dropout = gnn_real_or(o->attention_dropout, 0),
        .normalize = o->normalize,
    };
    if (m->hidden % m->heads == 0) return GNN_OK;
    return gnn_fail(err, GNN_EUSAGE, "--hidden %d is the width over all heads, so it must be a multiple of --heads %d",
                    m->hidden, m->heads);
}

gnn_status gnn_settings_resolve(const gnn_train_options *options, gnn_settings *out, gnn_error *err)
{
    const gnn_train_options *o = options;
    *out = (gnn_settings){
        .batch_size = o->batch_size ? (int32_t)o->batch_size : 1024,
        .learning_rate = gnn_real_or(o->lr, 0.003),

        .seed = (uint64_t)o->seed,
        .n_threads = o->threads ? (int)o->threads : gnn_available_threads(),
        .device = o->devices ? o->devices : "auto",
        .engine = (gnn_engine)o->io,
    };
    gnn_status rc = resolve_model(o, &out->model, err);
    if (!rc) rc = gnn_parse_fanout(o->fanout ? o->fanout : "15,10,5", &out->sampling, err);
    if (rc) return rc;
    const gnn_model_kind *kind = out->model.kind;
    out->model.n_layers = out->sampling.n_layers;
    out->sampling.self_loops = o->self_loops == SELF_LOOPS_AUTO ? kind->self_loops : o->self_loops == SELF_LOOPS_ON;
    out->sampling.normalize = kind->needs_coefficients;
    out->sampling.input_gradient = kind->has_attention;
    return GNN_OK;
}
