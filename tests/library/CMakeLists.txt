gnn_add_test(loader LIBRARIES gnn_loader gnn_ingest gnn_test_store)
