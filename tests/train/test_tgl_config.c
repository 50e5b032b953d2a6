/* TGL's config files become exactly the options that they stand for. */
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "tests/check.h"
#include "train/train.h"
#include "train/workload.h"

#define COMMON                                                                                                         \
    "device-batch-size=600 lr=0.0001 weight-decay=0 negatives=all frequency-steps=absolute chunks=1 hidden=100 "
#define ONE_WINDOW "prop-time=off snapshots=1 duration=0 epochs=100 "
#define STATE "state-dim=100 state-time-dim=100 state-time=query mail=last "
#define OWN_MAIL "mailbox=1 deliver=self add-features=on "
#define STATELESS                                                                                                      \
    "fanout=10,10 strategy=uniform updater=none encoder=attention heads=2 dropout=0.1 attention-dropout=0.1 "

static gnn_error err;
static char path[] = "/tmp/gnn-tgl-XXXXXX", text[2048];

static void start_from(const char *model)
{
    snprintf(text, sizeof text, TGL_CONFIGS "/%s.yml", model);
    FILE *file = fopen(text, "re");
    require(file, "cannot open %s", text);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
}

static void edit(const char *old, const char *replacement)
{
    char *at = strstr(text, old);
    require(at, "no '%s'", old);
    memmove(at + strlen(replacement), at + strlen(old), strlen(at + strlen(old)) + 1);
    for (; *replacement; replacement++) *at++ = *replacement;
}

/* Sets *texts, unless that is NULL, to the options that were set. */
static gnn_status load(bool as_on_windows, json_t **texts)
{
    FILE *file = fopen(path, "we");
    require(file, "cannot write %s", path);
    if (as_on_windows) fputs("\xef\xbb\xbf", file);
    for (const char *c = text; *c; c++) fprintf(file, "%s%c", as_on_windows && *c == '\n' ? "\r" : "", *c);
    fclose(file);
    gnn_train_options options = {0};
    gnn_config *config;
    gnn_status rc = gnn_config_load(path, gnn_train_option_table, &gnn_tgl_dialect, &options, &config, &err);
    if (texts) *texts = gnn_options_json(gnn_train_option_table, &options);
    gnn_config_destroy(config);
    return rc;
}

/* `wanted` reads "name=text name=text". */
static void expect_options(const char *wanted, bool and_no_others)
{
    for (int as_on_windows = 0; as_on_windows < 2; as_on_windows++) {
        json_t *texts;
        assert_ok(load(as_on_windows, &texts));
        char name[32], value[32];
        int n;
        for (const char *at = wanted; sscanf(at, " %31[^=]=%31s%n", name, value, &n) == 2; at += n) {
            const char *got = json_string_value(json_object_get(texts, name));
            require(!strcmp(got ? got : "unset", value), "--%s is %s, not %s", name, got ? got : "unset", value);
            json_object_del(texts, name);
        }
        require(!and_no_others || !json_object_size(texts), "also set: %s", json_dumps(texts, 0));
        json_decref(texts);
    }
}

static void the_five_models_set_every_part_that_applies(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"TGN", COMMON ONE_WINDOW STATE OWN_MAIL "model=tgn fanout=10 strategy=recent updater=gru encoder=attention "
                                                 "heads=2 time-dim=100 dropout=0.2 attention-dropout=0.2"},
        {"JODIE", COMMON ONE_WINDOW STATE OWN_MAIL "model=jodie strategy=recent updater=rnn encoder=jodie dropout=0.1 "
                                                   "attention-dropout=0"},
        {"APAN", COMMON ONE_WINDOW STATE "model=apan fanout=10 strategy=recent updater=transformer state-heads=2 "
                                         "mailbox=10 deliver=neighbors add-features=off encoder=identity dropout=0.1 "
                                         "attention-dropout=0.1"},
        {"TGAT", COMMON ONE_WINDOW STATELESS "model=tgat time-dim=100"},
        {"DySAT", COMMON STATELESS "model=dysat time-dim=0 prop-time=on snapshots=3 duration=10000 epochs=50"},
    };
    for (size_t i = 0; i < GNN_COUNT_OF(cases); i++) {
        start_from(cases[i][0]);
        expect_options(cases[i][1], true);
    }
}

/* A case is a model, a text of its file, what replaces that, and the outcome. */
static void variants_are_followed(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"TGN", "'recent'", "\"random\"", "strategy=uniform"},
        {"TGN", "all_on_gpu: True", "reorder: 8\n    combine_neighs: True", "chunks=8"},
        {"TGN", "dim_out: 100\n    dim_time: 100", "dim_out: 64\n    dim_time: 0",
         "state-dim=64 state-time-dim=0 hidden=100 time-dim=100"},
        {"TGN", "'last'", "mean\n    attention_head: 0", "mail=mean state-heads=unset"},
        {"TGN", "num_thread: 32", "no_sample: False", "fanout=10"},
        {"TGN", "lr: 0.0001", "lr: 1e-3\n    reorder: null", "lr=0.001 chunks=1"},
        {"TGAT", "\n      - 10\n      - 10", " [20, 5]", "fanout=20,5"},
        {"TGAT", "dim_out: 0", "memory_update: gru\n    mailbox_size: 0", "updater=none mailbox=unset"},
        {"JODIE", "dim_out: 100", "dim_out: 32", "state-dim=32 hidden=32"},
        {"JODIE", "time_transform: 'JODIE'", "att_head: 0\n    layer: 0", "model=jodie encoder=identity heads=unset"},
        {"JODIE", "history: 1", "neighbor: [3]", "fanout=unset snapshots=1"},
    };
    for (size_t i = 0; i < GNN_COUNT_OF(cases); i++) {
        start_from(cases[i][0]);
        edit(cases[i][1], cases[i][2]);
        expect_options(cases[i][3], false);
    }
}

static void faults_are_blamed_by_line_and_key(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"TGN", "att_head", "att_heads", "line 25: gnn.att_heads: unknown key"},
        {"TGN", "train:", "training:", "line 26: training: unknown key"},
        {"TGN", "num_thread: 32", "layer: 1", "line 10: sampling.layer: given twice"},
        {"TGN", "    epoch", "  - epoch", "line 26: train: expected a list of one mapping"},
        {"TGN", "  - strategy", "    strategy", "line 2: sampling: expected a list of one mapping"},
        {"TGN", "0.0001", "{a: 1}", "line 29: train.lr: expected a value"},
        {"TGN", "0.0001", "fast", "line 29: train.lr: --lr: expected a number"},
        {"TGN", "    epoch: 100\n", "", "line 26: train.epoch: a value is required"},
        {"TGN", "'gru'", "none", "line 13: memory.memory_update: expected one of gru|rnn|transformer"},
        {"TGN", "False", "maybe", "line 9: sampling.prop_time: expected one of True|False"},
        {"TGN", "- 10", "- ten", "line 5: sampling.neighbor: --fanout: expected numbers"},
        {"TGN", "layer: 1", "layer: 2", "line 4: sampling.layer: expected 1, the length of sampling.neighbor"},
        {"TGN", "layer: 1\n    dim", "layer: 2\n    dim", "line 22: gnn.layer: expected 1"},
        {"TGN", "num_thread: 32", "no_sample: True", "line 10: sampling.no_sample: attention needs"},
        {"TGN", "layer: 1\n    dim", "time_transform: JODIE\n    layer: 1\n    dim",
         "line 22: gnn.time_transform: needs"},
        {"APAN", "no_neg", "no_sample", "line 10: sampling.no_sample: mail for neighbors needs"},
        {"TGAT", "    dim_out: 100\n", "", "line 15: gnn.dim_out: a value is required"},
        {"DySAT", "    combine: 'rnn'\n", "", "line 8: sampling.history: several snapshots need 'combine: rnn'"},
    };
    for (size_t i = 0; i < 2 * GNN_COUNT_OF(cases); i++) {
        const char *const *c = cases[i / 2];
        start_from(c[0]);
        edit(c[1], c[2]);
        assert_fails(load(i % 2, NULL), GNN_EUSAGE, c[3]);
        assert_memory_equal(err.message, path, strlen(path));
    }
}

static void our_own_memory_option_is_no_section(void **state)
{
    (void)state;
    snprintf(text, sizeof text, "memory: 1K\nfanout: [3, 2]\n");
    expect_options("memory=1024 fanout=3,2", true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_five_models_set_every_part_that_applies),
        cmocka_unit_test(variants_are_followed),
        cmocka_unit_test(faults_are_blamed_by_line_and_key),
        cmocka_unit_test(our_own_memory_option_is_no_section),
    };
    int fd = mkstemp(path);
    if (fd < 0) return 1;
    close(fd);
    int status = cmocka_run_group_tests(tests, NULL, NULL) != 0;
    unlink(path);
    return status;
}
