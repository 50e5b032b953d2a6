if(NOT GNN_HAVE_CUDA)
  return()
endif()

# nvcc takes longer over CUDA's headers than over most of these files, so several are compiled as one unit.
# The files of a unit cannot share a local name.
function(add_unit name)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"cuda/\\0\"\n")
  string(JOIN "" text ${ARGN})
  file(CONFIGURE OUTPUT ${name}_unit.cu CONTENT "${text}")
  set(sources ${sources} ${CMAKE_CURRENT_BINARY_DIR}/${name}_unit.cu PARENT_SCOPE)
endfunction()
set(sources)
add_unit(gather gather.cu)
add_unit(events events.cu statistics.cu temporal.cu gating.cu)
add_unit(edges edges.cu norm.cu)
add_unit(rows attend_rows.cu dense.cu heads.cu)
add_unit(attention attention.cu adam.cu loss.cu join.cu)
add_unit(sample sample.cu sample_draw.cu sample_number.cu sample_room.cu sample_transpose.cu)
add_unit(host backend.cu gpu.cu link.cu exchange.cu)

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
