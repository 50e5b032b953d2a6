/* Runs the programs' work under faults, each time in a fork, so that libraries load and oneDNN compiles only once.
 *
 * A line of input is a request, with tabs between its words: a folder to work in, any NAME=VALUE for the environment,
 * a program's name, and its arguments. The files stdout, stderr and log appear beside the folder. The answer is a line
 * with the exit status, or minus the signal that killed it. */
#include <dnnl.h>
#include <execinfo.h>
#include <fcntl.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/memory.h"
#include "tests/faults/inject.h"
#include "tests/faults/load.h"

enum { MAX_WORDS = 128, HANG_SECONDS = 30, BAD_REQUEST = 99 };

static const gnn_program programs[] = {
    {.name = "gnn-ingest", .invoke = gnn_invoke_ingest},
    {.name = "gnn-info", .invoke = gnn_invoke_info},
    {.name = "gnn-train", .invoke = gnn_invoke_train},
    {.name = "gnn-predict", .invoke = gnn_invoke_predict},
    {.name = "load", .invoke = invoke_load},
};

static int create(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (fd < 0) exit(BAD_REQUEST);
    return fd;
}

static int serve(char *request)
{
    char *words[MAX_WORDS] = {0};
    int n = 0;
    if (chdir(strsep(&request, "\t"))) return BAD_REQUEST;
    for (char *word; n < MAX_WORDS - 1 && (word = strsep(&request, "\t"));)
        if (!n && strchr(word, '=')) putenv(word);
        else words[n++] = word;
    dup2(create("../stdout"), STDOUT_FILENO);
    dup2(create("../stderr"), STDERR_FILENO);
    alarm(HANG_SECONDS);
    for (const gnn_program *p = programs; n && p < programs + GNN_COUNT_OF(programs); p++) {
        if (strcmp(p->name, words[0]) != 0) continue;
        faults_begin(create("../log"));
        int status = gnn_program_main(p, NULL, n, words);
        faults_end();
        return status;
    }
    return BAD_REQUEST;
}

static void warm_up(void)
{
    static float a[64 * 64], b[64 * 64], c[64 * 64];
    omp_set_num_threads(1); /* OpenMP's threads would not survive a fork. */
    dnnl_sgemm('N', 'N', 64, 64, 64, 1, a, 64, b, 64, 0, c, 64);
    void *frame;
    backtrace(&frame, 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

int main(void)
{
    warm_up();
    static char request[1 << 14];
    while (fgets(request, sizeof request, stdin)) {
        *strchrnul(request, '\n') = '\0';
        int status;
        pid_t child = fork();
        if (!child) return serve(request);
        if (child < 0 || waitpid(child, &status, 0) < 0) return 1;
        dprintf(STDOUT_FILENO, "%d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
    }
    return 0;
}
