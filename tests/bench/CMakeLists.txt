gnn_add_test(cache_replay LIBRARIES gnn_cache_sweep)
foreach(name cache_sweep cache_sweep_on_gpu)
  gnn_add_pytest(${name})
endforeach()
