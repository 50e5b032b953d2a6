gnn_add_test(base LIBRARIES gnn_base)
