foreach(name models training budget classes learned)
  gnn_add_pytest(temporal_${name})
endforeach()
