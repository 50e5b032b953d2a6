#include "train/history.h"

/* A member that is an int64_t or a double, under the name that checkpoints give it. */
typedef struct field {
    const char *name;
    size_t offset;
    bool is_real;
} field;

#define FIELD(type, name, member)                                                                                      \
    {                                                                                                                  \
        name, offsetof(type, member), _Generic((type){0}.member, double : true, int64_t : false)                       \
    }
#define TOTAL(name, member) FIELD(gnn_pass_result, name, member)
#define STATE(name, member) FIELD(gnn_history, name, member)

static const field totals[] = {
    TOTAL("seeds", n_seeds),
    TOTAL("loss_sum", loss_sum),
    TOTAL("last_loss", last_loss),
    TOTAL("seconds", seconds),
    TOTAL("sample_seconds", counts.sample_seconds),
    TOTAL("read_seconds", counts.read_seconds),
    TOTAL("wait_seconds", counts.wait_seconds),
    TOTAL("rows", counts.n_rows),
    TOTAL("gpu_rows", counts.n_device_rows),
    TOTAL("host_rows", counts.n_host_rows),
    TOTAL("peer_rows", n_peer_rows),
    TOTAL("peer_bytes", n_peer_bytes),
    TOTAL("launches", device_counts[GNN_LAUNCHES]),
    TOTAL("sampling_launches", device_counts[GNN_SAMPLING_LAUNCHES]),
    TOTAL("waits", device_counts[GNN_WAITS]),
    TOTAL("sampling_waits", device_counts[GNN_SAMPLING_WAITS]),
    TOTAL("allocations", device_counts[GNN_ALLOCATIONS]),
    TOTAL("upload_bytes", device_counts[GNN_UPLOAD_BYTES]),
    TOTAL("download_bytes", device_counts[GNN_DOWNLOAD_BYTES]),
    TOTAL("collective_bytes", device_counts[GNN_COLLECTIVE_BYTES]),
    TOTAL("gpu_steps", n_gpu_steps),
    {0},
};

static const field states[] = {
    STATE("steps", n_steps),
    STATE("reviewed_at", reviewed_at),
    STATE("validated_at", validated_at),
    STATE("best_step", best_step),
    STATE("stale", n_stale),
    STATE("cuts", n_cuts),
    STATE("stale_since_cut", n_stale_since_cut),
    STATE("metrics_bytes", metrics_bytes),
    {0},
};

static double *real_at(const void *record, const field *f)
{
    return (double *)((char *)record + f->offset);
}

static int64_t *integer_at(const void *record, const field *f)
{
    return (int64_t *)((char *)record + f->offset);
}

static void add(gnn_pass_result *total, const gnn_pass_result *part)
{
    if (part->n_seeds) total->last_loss = 0;
    for (const field *f = totals; f->name; f++)
        if (f->is_real) *real_at(total, f) += *real_at(part, f);
        else *integer_at(total, f) += *integer_at(part, f);
}

void gnn_history_add(gnn_history *h, const gnn_pass_result *stretch)
{
    add(&h->training, stretch);
    add(&h->epoch, stretch);
}

static json_t *pack(const field *fields, const void *record)
{
    json_t *object = json_object();
    for (const field *f = fields; f->name; f++)
        if (json_object_set_new(object, f->name,
                                f->is_real ? json_real(*real_at(record, f)) : json_integer(*integer_at(record, f))))
            return json_decref(object), NULL;
    return object;
}

static void unpack(const field *fields, const json_t *object, void *record)
{
    for (const field *f = fields; f->name; f++)
        if (f->is_real) *real_at(record, f) = json_number_value(json_object_get(object, f->name));
        else *integer_at(record, f) = json_integer_value(json_object_get(object, f->name));
}

json_t *gnn_history_json(const gnn_history *h)
{
    return json_pack("{so so so sO*}", "state", pack(states, h), "training", pack(totals, &h->training), "epoch",
                     pack(totals, &h->epoch), "best_score", h->best_score);
}

gnn_history gnn_history_from_json(const json_t *object)
{
    gnn_history h = {.best_score = json_incref(json_object_get(object, "best_score"))};
    unpack(states, json_object_get(object, "state"), &h);
    unpack(totals, json_object_get(object, "training"), &h.training);
    unpack(totals, json_object_get(object, "epoch"), &h.epoch);
    return h;
}
