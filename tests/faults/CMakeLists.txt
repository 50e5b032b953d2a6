if(GNN_SANITIZE_THREADS) # It must see malloc and pthread_create first.
  return()
endif()

# These run before a sanitizer has started.
set(interposers inject.c system_calls.c cuda_calls.c)
set_source_files_properties(${interposers} PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")
add_executable(fault_host host.c load.c ${interposers})
target_link_libraries(fault_host PRIVATE gnnstream gnn_cli ${DNNL_LIBRARY} OpenMP::OpenMP_C PkgConfig::xxhash
  ${CMAKE_DL_LIBS})
set_target_properties(fault_host PROPERTIES ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

gnn_add_pytest(faults)
