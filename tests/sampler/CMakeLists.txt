gnn_add_test(sampler LIBRARIES gnn_sampler gnn_test_store)

add_library(gnn_test_events STATIC events.c)
target_link_libraries(gnn_test_events PUBLIC gnn_sampler gnn_test_store)
gnn_add_test(timeline LIBRARIES gnn_test_events gnn_train)
gnn_add_test(temporal_sampler LIBRARIES gnn_test_events)

gnn_add_test(device_sampler NO_RUN SOURCES twins.c LIBRARIES gnn_sampler gnn_nn gnn_test_store)
if(NOT GNN_HAVE_SIMULATOR)
  foreach(name sim checker gpu)
    gnn_add_run(device_sampler_${name} COMMAND sh -c "echo 'built without the CUDA toolkit or nccl.h' && exit 77")
  endforeach()
  return()
endif()
foreach(order forward reverse random)
  gnn_add_run(device_sampler_sim_${order} COMMAND test_device_sampler cuda:0
    ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda-sim> GNN_SIM_ORDER=${order} GNN_REQUIRE_GPU=1)
endforeach()
if(NOT GNN_SANITIZE)
  gnn_add_run(device_sampler_checker COMMAND test_device_sampler cuda:0 --small
    ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda-check> GNN_SIM_ORDER=random GNN_REQUIRE_GPU=1)
  gnn_add_run(device_sampler_gpu COMMAND test_device_sampler cuda:0 ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda>)
endif()
