/* Losses. For each row, `saved` holds its highest logit and the sum of exp(logit - highest). */
#include "nn/cpu/cpu.h"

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
        loss += logf(total) + (highest - logits[c->args.labels[i]]);
    }
    *partial += (float)loss;
}

gnn_status gnn_cpu_cross_entropy(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    const float *sum;
    gnn_status rc =
        gnn_cpu_reduce(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->in[0].n_rows, cross_entropy_tile, 1, &sum, err);
    if (!rc) *c->out.data = *sum * c->args.scale;
    return rc;
}

static void cross_entropy_backward_tile(const gnn_cpu_job *job, int64_t first, int64_t end, float *partial)
{
    (void)partial;
    const gnn_call *c = job->call;
    int32_t n_classes = c->in[0].width;
    float scale = *c->grad_out * c->args.scale;
    for (int64_t i = first; i < end; i++)
        for (int32_t k = 0; k < n_classes; k++) {
            int64_t at = i * n_classes + k;
            float probability = expf(c->in[0].data[at] - c->saved.data[2 * i]) / c->saved.data[2 * i + 1];
            float grad = scale * (probability - (k == c->args.labels[i] ? 1.0f : 0.0f));
            c->grad_in[0][at] = c->add[0] ? c->grad_in[0][at] + grad : grad;
        }
}

gnn_status gnn_cpu_cross_entropy_backward(gnn_device *d, const gnn_call *c, gnn_error *err)
{
    (void)err;
    gnn_cpu_map(&(gnn_cpu_job){(gnn_cpu *)d, c, NULL}, c->in[0].n_rows, cross_entropy_backward_tile);
    return GNN_OK;
}
