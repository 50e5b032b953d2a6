/* Losses. For each row, cross-entropy saves its highest logit and the sum of exp(logit - highest). */
#include "nn/loss.h"
#include "nn/cpu/cpu.h"

static gnn_status sum_losses(gnn_device *d, const gnn_call *c, gnn_tile_fn *tile, gnn_error *err)
{
    const float *sum;
    gnn_status rc = gnn_cpu_reduce(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->in[0].n_rows, tile, 1, &sum, err);
    if (!rc) *c->out.data = *sum * c->args.scale;
    return rc;
}

static void cross_entropy_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    int32_t n_classes = c->in[0].width;
    double loss = 0;
    for (int64_t i = first; i < end; i++) {
        const float *logits = c->in[0].data + i * n_classes;
        float highest = logits[0], total = 0;
        for (int32_t k = 1; k < n_classes; k++) highest = logits[k] > highest ? logits[k] : highest;
        for (int32_t k = 0; k < n_classes; k++) total += expf(logits[k] - highest);
        c->saved.data[2 * i] = highest;
        c->saved.data[2 * i + 1] = total;
        int32_t label = c->args.labels[i];
        loss += gnn_class_weight(c->args.class_weights, label) * (logf(total) + (highest - logits[label]));
    }
    *partial += (float)loss;
}

gnn_status gnn_cpu_cross_entropy(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    return sum_losses(d, c, cross_entropy_tile, err);
}

static void cross_entropy_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int32_t n_classes = c->in[0].width;
    for (int64_t i = first; i < end; i++) {
        float scale = *c->grad_out * c->args.scale * gnn_class_weight(c->args.class_weights, c->args.labels[i]);
        for (int32_t k = 0; k < n_classes; k++) {
            int64_t at = i * n_classes + k;
            float probability = expf(c->in[0].data[at] - c->saved.data[2 * i]) / c->saved.data[2 * i + 1];
            float grad = scale * (probability - (k == c->args.labels[i] ? 1.0f : 0.0f));
            c->grad_in[0][at] = c->add[0] ? c->grad_in[0][at] + grad : grad;
        }
    }
}

gnn_status gnn_cpu_cross_entropy_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->in[0].n_rows, cross_entropy_backward_tile);
    return GNN_OK;
}

static void target_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    const gnn_call *c = job->call;
    double loss = 0;
    for (int64_t i = first, width = c->in[0].width; i < end; i++)
        for (int64_t k = 0, at = i * width; k < width; k++, at++)
            loss += gnn_target_loss(c->op, c->in[0].data[at], c->args.targets[at],
                                    gnn_class_weight(c->args.class_weights, k));
    *partial += (float)loss;
}

static void target_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    float scale = *c->grad_out * c->args.scale;
    for (int64_t i = first, width = c->in[0].width; i < end; i++)
        for (int64_t k = 0, at = i * width; k < width; k++, at++) {
            float weight = gnn_class_weight(c->args.class_weights, k);
            float grad = scale * gnn_target_slope(c->op, c->in[0].data[at], c->args.targets[at], weight);
            c->grad_in[0][at] = c->add[0] ? c->grad_in[0][at] + grad : grad;
        }
}

gnn_status gnn_cpu_squared_error(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    return sum_losses(d, c, target_tile, err);
}

gnn_status gnn_cpu_squared_error_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->in[0].n_rows, target_backward_tile);
    return GNN_OK;
}

/* The same tiles serve, as they ask the call for its op. */
gnn_kernel gnn_cpu_binary_cross_entropy __attribute__((alias("gnn_cpu_squared_error")));
gnn_kernel gnn_cpu_binary_cross_entropy_backward __attribute__((alias("gnn_cpu_squared_error_backward")));
