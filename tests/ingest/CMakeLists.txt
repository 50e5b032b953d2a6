add_executable(dump_store dump_store.c)
target_link_libraries(dump_store PRIVATE gnn_store)
set_target_properties(dump_store PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

gnn_add_test(sort LIBRARIES gnn_ingest)
gnn_add_test(dictionary LIBRARIES gnn_ingest gnn_test_store)
foreach(name ingest_builder ingest_cap ingest_disk ingest_dtypes ingest_formats ingest_errors ingest_npz ingest_edge_files
    ingest_tables ingest_labels ingest_real_data generate)
  gnn_add_pytest(${name})
endforeach()

add_executable(dump_array dump_array.c)
target_link_libraries(dump_array PRIVATE gnn_ingest)
set_target_properties(dump_array PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
gnn_add_pytest(ingest_arrays)
gnn_add_pytest(ingest_torch)
foreach(name pieces communities dry_run csv_properties)
  gnn_add_pytest(ingest_${name})
endforeach()
