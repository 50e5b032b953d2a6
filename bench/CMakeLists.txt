add_library(gnn_cache_sweep STATIC cache.c cache_plot.c cache_replay.c cache_report.c cache_runs.c cache_trace.c)
target_link_libraries(gnn_cache_sweep PUBLIC gnn_train gnn_cli)

gnn_add_program(gnn-bench SOURCES main.c generate.c parse.c sample.c synthetic.c synthetic_clicks.c synthetic_events.c
  LIBRARIES gnn_cache_sweep gnn_ingest gnn_ingest_report gnn_train)
target_sources(gnn-bench PRIVATE kernels.c kernels_inputs.c kernels_memory.c kernels_verify.c)
target_sources(gnn-bench PRIVATE parallel.c parallel_count.c parallel_plot.c parallel_report.c)
target_link_libraries(gnn-bench PRIVATE gnn_reference)
