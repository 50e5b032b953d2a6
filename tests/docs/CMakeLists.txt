gnn_add_pytest(docs)
