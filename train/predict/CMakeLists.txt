# Apart from gnn_train, because it reads files of ids as ingest does.
add_library(gnn_predict STATIC
  command.c options.c predict.c saved.c selection.c roster.c id_file.c sampled.c temporal.c head.c clicks.c rows_file.c
  learned.c exact.c edges.c halves.c node_rows.c sums.c terms.c
  best.c links.c pairs.c
  columns.c export.c outfile.c)
target_link_libraries(gnn_predict PUBLIC gnn_train PRIVATE gnn_ingest)

gnn_add_program(gnn-predict SOURCES main.c LIBRARIES gnnstream)
