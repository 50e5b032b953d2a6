foreach(name models training budget classes)
  gnn_add_pytest(temporal_${name})
endforeach()
