add_library(gnn_ingest STATIC
  build.c dataset.c edges.c features.c layout_npy.c layout_ogb.c nodes.c npy.c order.c sort.c spill.c stream.c text.c)
target_sources(gnn_ingest PRIVATE array_file.c id_map.c input.c layout.c layout_edges.c lines.c random.c)
target_link_libraries(gnn_ingest PUBLIC gnn_store gnn_base PRIVATE PkgConfig::archive PkgConfig::zlib)
target_sources(gnn_ingest PRIVATE disk.c job.c merge.c narrow.c reel.c)
target_link_libraries(gnn_ingest PRIVATE PkgConfig::zstd)

# Apart from the library, because it prints.
add_library(gnn_ingest_report STATIC report.c)
target_link_libraries(gnn_ingest_report PUBLIC gnn_cli)

gnn_add_program(gnn-ingest SOURCES main.c LIBRARIES gnn_ingest gnn_ingest_report)
