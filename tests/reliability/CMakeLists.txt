gnn_add_pytest(damage)
gnn_add_pytest(fixtures)
gnn_add_pytest(surroundings)
