gnn_add_pytest(fixtures)
