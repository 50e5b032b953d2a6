add_library(gnn_nn STATIC batch_norm.c collective.c device.c devices.c op.c params.c relay.c tape.c world.c
  cpu/attention.c cpu/backend.c cpu/dense.c cpu/heads.c cpu/loss.c cpu/norm.c cpu/rows.c cpu/sgemm.c cpu/temporal.c cpu/tiles.c
  cpu/attend_rows.c cpu/edges.c cpu/gating.c cpu/join.c cpu/statistics.c)
target_link_libraries(gnn_nn PUBLIC gnn_base PRIVATE ${DNNL_LIBRARY} ${CMAKE_DL_LIBS})

if(GNN_MPI AND MPI_C_FOUND)
  add_library(gnn-mpi MODULE mpi_plugin.c)
  target_link_libraries(gnn-mpi PRIVATE MPI::MPI_C)
  set_target_properties(gnn-mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

# The inner loops, compiled once for each instruction set.
function(add_vector_kernels isa)
  add_library(gnn_vector_${isa} OBJECT cpu/events.c cpu/gates.c cpu/head_rows.c cpu/sparse.c cpu/vector.c cpu/waves.c)
  target_compile_definitions(gnn_vector_${isa} PRIVATE GNN_ISA=${isa})
  target_compile_options(gnn_vector_${isa} PRIVATE -O3 -fno-math-errno -fno-trapping-math ${ARGN})
  target_sources(gnn_nn PRIVATE $<TARGET_OBJECTS:gnn_vector_${isa}>)
endfunction()
add_vector_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_vector_kernels(avx2 -mavx2 -mfma -mbmi)
  add_vector_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mbmi -mprefer-vector-width=512)
endif()

add_library(gnn_reference STATIC EXCLUDE_FROM_ALL reference.c)
target_link_libraries(gnn_reference PUBLIC m)
