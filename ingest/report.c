#include "ingest/report.h"

#include <stdio.h>

#include "base/budget.h"

void gnn_build_print(const json_t *summary)
{
#define COUNT(key) gnn_event_number(summary, key)
    printf("nodes     %.0f%s\n", COUNT("nodes"), json_is_true(json_object_get(summary, "text_ids")) ? ", with text ids" : "");
    printf("edges     %.0f stored, from %.0f listed (%.0f duplicates merged, %.0f self-loops)\n", COUNT("edges"),
           COUNT("listed_edges"), COUNT("merged_duplicates"), COUNT("self_loops"));
    printf("features  %.0f", COUNT("feature_dim"));
    if (COUNT("nodes_without_features") > 0) printf(" (zeros for %.0f nodes without any)", COUNT("nodes_without_features"));
    if (COUNT("targets") > 0) printf("\ntargets   %.0f, %s\n", COUNT("targets"), gnn_event_text(summary, "label_kind"));
    else printf("\nclasses   %.0f\n", COUNT("classes"));
    printf("split     %.0f train, %.0f valid, %.0f test\n", COUNT("train_nodes"), COUNT("valid_nodes"),
           COUNT("test_nodes"));
    printf("built in %.1f s with %s of memory and %s of disk\n", COUNT("wall_seconds"),
           gnn_size_text((size_t)COUNT("peak_rss_bytes")).text, gnn_size_text((size_t)COUNT("peak_disk_bytes")).text);
#undef COUNT
}
