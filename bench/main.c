/* gnn-bench: picks a subcommand. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "bench/commands.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help;
} commands[] = {
    {"cache", gnn_bench_cache, "train at many cache sizes, and replay other policies"},
    {"generate", gnn_bench_generate, "build a store of a synthetic graph"},
    {"kernels", gnn_bench_kernels, "verify and time the kernels, beside a plain copy"},
    {"parallel", gnn_bench_parallel, "count the work and traffic of data and split parallelism"},
    {"parse", gnn_bench_parse, "time the reading of an edge file's integers, on one thread"},
    {"sample", gnn_bench_sample, "time the sampler alone"},
};

static void print_help(void)
{
    printf("Usage: gnn-bench COMMAND [options]\n\nCommands, each with its own --help:\n");
    for (size_t i = 0; i < GNN_COUNT_OF(commands); i++) printf("  %-10s %s\n", commands[i].name, commands[i].help);
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < GNN_COUNT_OF(commands); i++)
        if (!strcmp(word, commands[i].name)) return commands[i].run(argc - 1, argv + 1);
    if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
        print_help();
    } else if (!strcmp(word, "--version")) {
        printf("gnn-bench %s\n", GNN_VERSION);
    } else {
        fprintf(stderr, "gnn-bench: expected a command, not '%s'; see --help\n", word);
        return 2;
    }
    return 0;
}
