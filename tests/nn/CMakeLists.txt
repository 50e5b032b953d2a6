gnn_add_test(conformance NO_RUN SOURCES cases.c LIBRARIES gnn_nn gnn_reference)

# add_conformance_run(name device [A=1 ...]). The runs share finite differences, which CTest first has recorded afresh.
function(add_conformance_run name device)
  gnn_add_run(conformance_${name} COMMAND test_conformance ${device}
    ENVIRONMENT GNN_SLOPES=${PROJECT_BINARY_DIR}/tests/slopes ${ARGN})
  if(device STREQUAL record)
    set_tests_properties(conformance_${name} PROPERTIES FIXTURES_SETUP slopes)
  else()
    set_tests_properties(conformance_${name} PROPERTIES FIXTURES_REQUIRED slopes)
  endif()
endfunction()
add_conformance_run(slopes record)
foreach(isa portable avx2 avx512)
  add_conformance_run(cpu_${isa} cpu GNN_CPU_ISA=${isa})
endforeach()

# A test that takes a device's name, run on the CPU, the simulator and a real GPU.
function(add_device_test name)
  gnn_add_test(${name} ${ARGN})
  if(NOT GNN_HAVE_CUDA)
    gnn_add_run(${name}_sim COMMAND sh -c "echo 'built without the CUDA toolkit' && exit 77")
    return()
  endif()
  gnn_add_run(${name}_sim COMMAND test_${name} cuda:0
    ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda-sim> GNN_SIM_ORDER=random GNN_REQUIRE_GPU=1)
  if(NOT GNN_SANITIZE)
    gnn_add_run(${name}_gpu COMMAND test_${name} cuda:0 ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda>)
  endif()
endfunction()
add_device_test(precision LIBRARIES gnn_nn)
add_device_test(step SOURCES cases.c LIBRARIES gnn_train)

gnn_add_test(batch_norm LIBRARIES gnn_nn)
if(GNN_HAVE_SIMULATOR)
  gnn_add_run(batch_norm_sim COMMAND test_batch_norm cuda:0,cuda:1,cuda:2
    ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:$<IF:$<BOOL:${GNN_SANITIZE}>,gnn-cuda-sim,gnn-cuda-check>>
                GNN_NCCL_LIBRARY=$<TARGET_FILE:gnn-simulator> GNN_SIM_DEVICES=3 GNN_SIM_ORDER=random)
endif()
