/* save_page RUN: writes report.html from the folder's files, so that tests can describe runs that this machine cannot
 * make. Prints its peak memory. */
#include <stdio.h>

#include "base/budget.h"
#include "train/page.h"
#include "train/run.h"

int main(int argc, char **argv)
{
    if (argc != 2) return 2;
    json_t *about = json_load_file(gnn_run_file(argv[1], "run.json").text, 0, NULL);
    json_t *summary = json_load_file(gnn_run_file(argv[1], "summary.json").text, 0, NULL);
    gnn_error err;
    gnn_status rc =
        about && summary ? gnn_page_save(argv[1], about, summary, &err) : gnn_fail(&err, GNN_EINPUT, "not a run");
    if (rc) fprintf(stderr, "%s\n", err.message);
    else printf("%zu\n", gnn_peak_rss_bytes());
    json_decref(about);
    json_decref(summary);
    return rc != GNN_OK;
}
