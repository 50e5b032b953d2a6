add_library(gnn_test_store STATIC fixture.c)
target_link_libraries(gnn_test_store PUBLIC gnn_store PkgConfig::cmocka)

add_library(gnn_test_shop STATIC shop.c)
target_link_libraries(gnn_test_shop PUBLIC gnn_test_store)
gnn_add_test(store_format LIBRARIES gnn_test_shop PkgConfig::lmdb PkgConfig::xxhash)
gnn_add_test(store_writer LIBRARIES gnn_test_shop)
gnn_add_test(store_reader LIBRARIES gnn_test_shop)
gnn_add_pytest(gnn_info)
