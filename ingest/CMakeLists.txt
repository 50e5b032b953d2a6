add_library(gnn_ingest STATIC
  command.c input.c stream.c random.c text.c shape.c lines.c rows.c cells.c
  arrays.c array_file.c array_stream.c view.c zip.c npy.c raw.c
  pickle_ops.c pickle.c pickle_list.c pickle_numpy.c torch_file.c torch.c
  layout.c layout_list.c listing.c row_reader.c yaml_file.c layout_yaml.c
  layout_edges.c layout_npy.c layout_ogb.c layout_ogb_splits.c layout_mag240m.c layout_igb.c layout_graphbolt.c
  layout_tgl.c layout_jodie.c layout_dyglib.c layout_tgb.c layout_spara.c layout_mtx.c layout_schema.c
  description.c columns.c header.c part.c
  dataset.c source.c counts.c ids.c id_map.c words.c dictionary.c labels.c ranked.c
  build.c disk.c job.c node_rows.c tags.c edges.c order.c nodes.c features.c fill.c fill_plan.c narrow.c
  pipes.c shards.c communities.c glance.c dry_run.c
  flags.c links.c padded.c follower.c times.c
  build_summary.c csr.c events_read.c events_write.c held_out.c holdout.c withheld.c records.c timed_labels.c
  clicks.c clicks_source.c clicks_columns.c clicks_read.c clicks_numeric.c clicks_categories.c clicks_ids.c
  clicks_write.c
  spill.c reel.c merge.c sort.c)
target_link_libraries(gnn_ingest PUBLIC gnn_store gnn_base
  PRIVATE PkgConfig::zlib PkgConfig::zstd PkgConfig::xxhash PkgConfig::yaml)

# Apart from the library, because it prints.
add_library(gnn_ingest_report STATIC report.c dry_run_print.c)
target_link_libraries(gnn_ingest_report PUBLIC gnn_cli gnn_store)

gnn_add_program(gnn-ingest SOURCES main.c LIBRARIES gnnstream gnn_ingest_report)
