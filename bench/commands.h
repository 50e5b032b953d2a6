/* bench/ is gnn-bench, and the scripts that compare it with other systems. Each subcommand is a program of its own,
 * whose argv[0] is the subcommand's name. */
#ifndef GNN_BENCH_COMMANDS_H
#define GNN_BENCH_COMMANDS_H

int gnn_bench_cache(int argc, char **argv);
int gnn_bench_generate(int argc, char **argv);
int gnn_bench_kernels(int argc, char **argv);
int gnn_bench_parallel(int argc, char **argv);
int gnn_bench_parse(int argc, char **argv);
int gnn_bench_sample(int argc, char **argv);

#endif
