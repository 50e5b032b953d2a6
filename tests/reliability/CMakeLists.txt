gnn_add_pytest(fixtures)
gnn_add_pytest(surroundings)
