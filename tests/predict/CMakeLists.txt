foreach(name predict_values predict_files predict_errors predict_budget predict_on_gpu
    predict_past predict_temporal predict_rows predict_links predict_clicks predict_learned init_learned)
  gnn_add_pytest(${name})
endforeach()
gnn_add_pytest(predict_pyg PYG)
