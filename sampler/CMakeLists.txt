add_library(gnn_sampler STATIC batch.c draw.c fanout.c graph.c holes.c hop.c links.c lists.c negatives.c ranked.c node_set.c owners.c routing.c sampler.c subgraph.c
  temporal.c timeline.c timeline_place.c timeline_read.c
  partition/core.c partition/frequency.c partition/map_file.c partition/measure.c partition/partition.c
  partition/presample.c partition/stream.c partition/weights.c)
target_link_libraries(gnn_sampler PUBLIC gnn_store PRIVATE ${METIS_LIBRARY})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(gnn_sampler PRIVATE -mpopcnt)
endif()

gnn_add_program(gnn-partition SOURCES partition/main.c LIBRARIES gnn_sampler)
