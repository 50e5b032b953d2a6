# An interpreter cannot load a library that was built with a sanitizer.
if(GNN_SANITIZE)
  return()
endif()

gnn_add_pytest(python_commands)
gnn_add_pytest(python_ingest)
gnn_add_pytest(python_ingest_pyg PYG)
gnn_add_pytest(python_ingest_tables PYG)
gnn_add_pytest(python_loaders)
gnn_add_pytest(python_loader_life)
gnn_add_pytest(python_loaders_pyg PYG)
gnn_add_pytest(python_examples PYG)
