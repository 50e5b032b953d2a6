/* What the conformance test does not ask of the plugin: refusals, fences between streams, and use from any thread.
 * It runs on two simulated GPUs. */
#include <pthread.h>

#include "nn/device.h"
#include "tests/check.h"

enum { N = 70000, N_ROUNDS = 6 };
static const size_t BYTES = N * sizeof(float);

static gnn_error err;

/* Double buffers, as training uses them. Each round uploads N values and takes their ReLU. */
typedef struct rig {
    gnn_device *d;
    gnn_buffer host[2], in[2], out, results;
    gnn_status status;
    gnn_error error;
} rig;

static void open_rig(rig *r, const char *name)
{
    *r = (rig){0};
    assert_ok(gnn_device_open(name, 0, &r->d, &err));
    for (int i = 0; i < 2; i++) {
        assert_ok(gnn_device_reserve(r->d, GNN_PINNED_MEMORY, &r->host[i], BYTES, &err));
        assert_ok(gnn_device_reserve(r->d, GNN_DEVICE_MEMORY, &r->in[i], BYTES, &err));
    }
    assert_ok(gnn_device_reserve(r->d, GNN_DEVICE_MEMORY, &r->out, BYTES, &err));
    assert_ok(gnn_device_reserve(r->d, GNN_PINNED_MEMORY, &r->results, N_ROUNDS * BYTES, &err));
}

static void close_rig(rig *r)
{
    for (int i = 0; i < 2; i++) {
        r->d->backend->release(r->d, GNN_PINNED_MEMORY, &r->host[i]);
        r->d->backend->release(r->d, GNN_DEVICE_MEMORY, &r->in[i]);
    }
    r->d->backend->release(r->d, GNN_DEVICE_MEMORY, &r->out);
    r->d->backend->release(r->d, GNN_PINNED_MEMORY, &r->results);
    gnn_device_close(r->d);
}

static float value_of(int round, int i)
{
    return (float)(i % 7 - round);
}

static gnn_status queue_round(rig *r, int round, gnn_error *e)
{
    const gnn_backend *be = r->d->backend;
    int slot = round % 2, copied = GNN_FENCE_SYNC + slot, used = GNN_FENCE_RESULT + 1 + slot;
    gnn_call relu = {.op = GNN_OP_activate,
                     .args.activation = GNN_RELU,
                     .in[0] = {.n_rows = N / 4, .width = 4, .data = r->in[slot].data},
                     .out = {.n_rows = N / 4, .width = 4, .data = r->out.data}};

    gnn_status rc = be->wait(r->d, copied, e);
    for (int i = 0; i < N; i++) ((float *)r->host[slot].data)[i] = value_of(round, i);
    if (!rc) rc = be->follow(r->d, GNN_COPY_STREAM, r->d, used, e);
    if (!rc) rc = be->upload(r->d, GNN_COPY_STREAM, r->in[slot].data, r->host[slot].data, BYTES, e);
    if (!rc) rc = be->mark(r->d, GNN_COPY_STREAM, copied, e);
    if (!rc) rc = be->follow(r->d, GNN_COMPUTE_STREAM, r->d, copied, e);
    if (!rc) rc = be->forward[relu.op](r->d, &relu, e);
    if (!rc) rc = be->mark(r->d, GNN_COMPUTE_STREAM, used, e);
    if (!rc) rc = be->download(r->d, GNN_COMPUTE_STREAM, (float *)r->results.data + round * N, r->out.data, BYTES, e);
    return rc ? rc : be->mark(r->d, GNN_COMPUTE_STREAM, GNN_FENCE_RESULT, e);
}

static void *run_rounds(void *argument)
{
    rig *r = argument;
    for (int round = 0; round < N_ROUNDS && !r->status; round++) r->status = queue_round(r, round, &r->error);
    if (!r->status) r->status = r->d->backend->wait(r->d, GNN_FENCE_RESULT, &r->error);
    return NULL;
}

static void expect_results(const rig *r)
{
    require(!r->status, "%s", r->error.message);
    const float *results = r->results.data;
    for (int i = 0; i < N_ROUNDS * N; i++)
        require(results[i] == fmaxf(value_of(i / N, i % N), 0), "round %d, value %d is %g", i / N, i % N, results[i]);
}

static void two_gpus_work_from_threads_that_did_not_open_them(void **state)
{
    (void)state;
    rig rigs[2];
    pthread_t threads[2];
    open_rig(&rigs[0], "cuda:0");
    open_rig(&rigs[1], "cuda:1");
    for (int i = 0; i < 2; i++) assert_int_equal(pthread_create(&threads[i], NULL, run_rounds, &rigs[i]), 0);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++) expect_results(&rigs[i]);
    for (int i = 0; i < 2; i++) close_rig(&rigs[i]);
}

static void the_gpu_still_works_after_running_out_of_memory(void **state)
{
    (void)state;
    rig r;
    open_rig(&r, "cuda:0");
    size_t free_bytes;
    gnn_buffer b = {0};
    assert_ok(r.d->backend->free_bytes(r.d, &free_bytes, &err));
    assert_int_equal(r.d->backend->alloc(r.d, GNN_DEVICE_MEMORY, free_bytes + 1, &b, &err), GNN_ENOMEM);
    assert_non_null(strstr(err.message, "cuda:0: out of GPU memory"));
    assert_null(b.data);
    run_rounds(&r);
    expect_results(&r);
    close_rig(&r);
}

static void a_gpu_past_the_last_is_refused(void **state)
{
    (void)state;
    gnn_device *d;
    assert_int_equal(gnn_device_open("cuda:2", 0, &d, &err), GNN_EDEVICE);
    assert_string_equal(err.message, "no GPU cuda:2: this machine has 2, numbered from 0");
    assert_null(d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_gpus_work_from_threads_that_did_not_open_them),
        cmocka_unit_test(the_gpu_still_works_after_running_out_of_memory),
        cmocka_unit_test(a_gpu_past_the_last_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
