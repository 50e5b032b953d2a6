add_executable(save_page save_page.c)
target_link_libraries(save_page PRIVATE gnn_train)
set_target_properties(save_page PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
gnn_add_pytest(page)

gnn_add_test(pipeline LIBRARIES gnn_train gnn_test_store)
gnn_add_test(models LIBRARIES gnn_train gnn_test_store)
target_compile_definitions(test_models PRIVATE PYG_VALUES="${CMAKE_CURRENT_SOURCE_DIR}/pyg_values.json")
gnn_add_run(models_ranks COMMAND test_models cpu,cpu,cpu,cpu,cpu,cpu,cpu) # One more than there are seeds.
gnn_add_test(tasks LIBRARIES gnn_train gnn_test_store)
gnn_add_test(metrics LIBRARIES gnn_train)
target_compile_definitions(test_metrics PRIVATE SKLEARN_VALUES="${CMAKE_CURRENT_SOURCE_DIR}/sklearn_values.json")
gnn_add_test(link_scores LIBRARIES gnn_train)
target_compile_definitions(test_link_scores PRIVATE LINK_VALUES="${CMAKE_CURRENT_SOURCE_DIR}/link_values.json")

gnn_add_pytest(runs)
gnn_add_pytest(schedules)
foreach(name budget training training_errors training_on_gpu several_devices real_data real_data_on_gpu
             score_budget)
  gnn_add_pytest(${name})
endforeach()

gnn_add_test(ranks NO_RUN LIBRARIES gnn_train gnn_test_store)
foreach(devices cpu,cpu cpu,cpu,cpu cpu,cpu,cpu,cpu)
  gnn_add_run(ranks_${devices} COMMAND test_ranks ${devices})
endforeach()

if(NOT GNN_HAVE_SIMULATOR)
  foreach(name models_sim ranks_sim)
    gnn_add_run(${name} COMMAND sh -c "echo 'built without the CUDA toolkit or nccl.h' && exit 77")
  endforeach()
  return()
endif()
gnn_add_run(models_sim COMMAND test_models cuda:0 ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda-sim>)
if(NOT GNN_SANITIZE)
  gnn_add_run(models_checker COMMAND test_models cuda:0 ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda-check>)
  gnn_add_run(models_ranks_checker COMMAND test_models cuda:0,cuda:1,cuda:2,cuda:3
    ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda-check> GNN_NCCL_LIBRARY=$<TARGET_FILE:gnn-simulator>
                GNN_SIM_DEVICES=4 GNN_SIM_ORDER=random)
endif()

function(add_simulated_ranks name n_gpus order peers)
  set(plugin $<TARGET_FILE:$<IF:$<BOOL:${GNN_SANITIZE}>,gnn-cuda-sim,gnn-cuda-check>>)
  gnn_add_run(ranks_sim_${name} COMMAND test_ranks ${ARGN}
    ENVIRONMENT GNN_CUDA_PLUGIN=${plugin} GNN_NCCL_LIBRARY=$<TARGET_FILE:gnn-simulator> GNN_REQUIRE_GPU=1
                GNN_SIM_DEVICES=${n_gpus} GNN_SIM_ORDER=${order} GNN_SIM_PEERS=${peers})
endfunction()

# Every pair of values, among the number of GPUs, the order, the cache and the sampler, meets in some run.
set(orders forward reverse random)
set(caches 0 10% 100%)
set(samplers cpu gpu pinned)
foreach(n_gpus RANGE 1 4)
  foreach(i RANGE 2)
    math(EXPR j "(${i} + ${n_gpus}) % 3")
    math(EXPR k "(${i} + 2 * ${n_gpus}) % 3")
    list(GET orders ${i} order)
    list(GET caches ${j} cache)
    list(GET samplers ${k} sampler)
    add_simulated_ranks(${n_gpus}_${order} ${n_gpus} ${order} all auto collective nccl gpu-cache ${cache} sampler ${sampler})
  endforeach()
endforeach()
add_simulated_ranks(one_gpu_twice 1 random all cuda:0,cuda:0 gpu-cache 20% sampler cpu)
add_simulated_ranks(copies 3 reverse none auto collective copy gpu-cache 10% sampler cpu)
add_simulated_ranks(two_pairs 4 random pairs auto gpu-cache 20% sampler cpu)
if(NOT GNN_SANITIZE)
  gnn_add_run(ranks_gpu COMMAND test_ranks cuda:0,cuda:0 gpu-cache 20% ENVIRONMENT GNN_CUDA_PLUGIN=$<TARGET_FILE:gnn-cuda>)
endif()
