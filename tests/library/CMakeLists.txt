gnn_add_test(loader LIBRARIES gnn_loader gnn_ingest gnn_test_store)
gnn_add_test(invocation LIBRARIES gnnstream)
if(NOT GNN_SANITIZE) # Other programs would need the sanitizer's run time.
  gnn_add_pytest(install)
  gnn_add_pytest(wheel)
  set_tests_properties(wheel PROPERTIES LABELS downloads)
endif()

# Built only so that it is linted with the rest.
add_library(gnn_example OBJECT ${PROJECT_SOURCE_DIR}/examples/embed.c)
target_link_libraries(gnn_example PRIVATE gnnstream)
