if(NOT GNN_HAVE_CUDA)
  return()
endif()

set(sources backend.cu exchange.cu gpu.cu link.cu)
list(APPEND sources adam.cu attention.cu dense.cu events.cu gather.cu heads.cu loss.cu norm.cu temporal.cu)
list(APPEND sources attend_rows.cu edges.cu gating.cu join.cu statistics.cu)
list(APPEND sources sample.cu sample_draw.cu sample_number.cu sample_room.cu sample_transpose.cu)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_library(gnn-cuda MODULE ${sources})
target_link_libraries(gnn-cuda PRIVATE CUDA::cublas ${CMAKE_DL_LIBS})
target_compile_options(gnn-cuda PRIVATE -lineinfo -Xcompiler=-Wall,-Wextra -Xptxas=-warn-spills,-warn-lmem-usage)
if(GNN_WERROR)
  target_compile_options(gnn-cuda PRIVATE -Werror=all-warnings)
endif()
target_link_options(gnn-cuda PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined)
set_target_properties(gnn-cuda PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
