#include "ingest/report.h"

#include <stdio.h>

#include "base/budget.h"

void gnn_build_print(const json_t *summary)
{
#define COUNT(key) gnn_event_number(summary, key)
    printf("nodes     %.0f\n", COUNT("nodes"));
    printf("edges     %.0f stored, from %.0f listed (%.0f duplicates merged, %.0f self-loops)\n", COUNT("edges"),
           COUNT("listed_edges"), COUNT("merged_duplicates"), COUNT("self_loops"));
    printf("features  %.0f\n", COUNT("feature_dim"));
    printf("classes   %.0f\n", COUNT("classes"));
    printf("split     %.0f train, %.0f valid, %.0f test\n", COUNT("train_nodes"), COUNT("valid_nodes"),
           COUNT("test_nodes"));
    printf("built in %.1f s with %s of memory and %s of disk\n", COUNT("wall_seconds"),
           gnn_size_text((size_t)COUNT("peak_rss_bytes")).text, gnn_size_text((size_t)COUNT("peak_disk_bytes")).text);
#undef COUNT
}
