add_library(gnn_test_store STATIC fixture.c)
target_link_libraries(gnn_test_store PUBLIC gnn_store PkgConfig::cmocka)
