if(NOT GNN_HAVE_SIMULATOR)
  return()
endif()

# Apart from the kernels, whose thread-local storage it wipes. It stays loaded, to look for leaks at exit.
add_library(gnn-simulator SHARED
  block.cpp checker.cpp collectives.cpp copies.cpp counts.cpp cublas.cpp faults.cpp fiber.cpp launch.cpp lock.cpp
  machine.cpp memory.cpp peers.cpp ranges.cpp schedule.cpp settings.cpp streams.cpp)
target_include_directories(gnn-simulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})
target_link_libraries(gnn-simulator PRIVATE ${DNNL_LIBRARY} OpenMP::OpenMP_C Threads::Threads)
target_link_options(gnn-simulator PRIVATE LINKER:-z,nodelete LINKER:-z,now LINKER:-Bsymbolic-functions)
# Spelled out for clang-tidy, because CMake omits a standard that is the compiler's default.
target_compile_options(gnn-simulator PUBLIC -std=gnu++17)
# Shadow stacks cannot follow the fibers.
target_compile_options(gnn-simulator PRIVATE -fcf-protection=none)
# Small functions run for every access of a kernel, and inline only if no other library may replace them.
target_compile_options(gnn-simulator PRIVATE -fno-semantic-interposition)
if(GNN_SANITIZE_THREADS)
  # Like a real driver, it is not instrumented; lock.cpp hides the rest.
  target_compile_options(gnn-simulator PRIVATE -fno-sanitize=thread)
  target_compile_definitions(gnn-simulator PRIVATE GNN_SIM_UNDER_TSAN)
endif()
set_target_properties(gnn-simulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(gnn-simulator-hooks OBJECT EXCLUDE_FROM_ALL hooks.cpp)
target_link_libraries(gnn-simulator-hooks PRIVATE gnn-simulator)
set_target_properties(gnn-simulator-hooks PROPERTIES CXX_VISIBILITY_PRESET hidden)

# Builds the .cu files of a target with the host compiler, for the simulator; with CHECKED, for its race checker.
function(gnn_simulate target)
  cmake_parse_arguments(arg "CHECKED" "" "" ${ARGN})
  get_target_property(sources ${target} SOURCES)
  set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  target_compile_options(${target} PRIVATE "SHELL:-include ${PROJECT_SOURCE_DIR}/tests/sim/dialect.h"
    -Wno-unknown-pragmas -fno-strict-aliasing)
  target_compile_options(${target} PRIVATE $<$<CONFIG:RelWithDebInfo>:-g1>) # Lines are enough, and quicker to build.
  if(NOT GNN_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=alignment -fsanitize-undefined-trap-on-error)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  if(arg_CHECKED)
    target_compile_options(${target} PRIVATE -fsanitize=thread)
    target_link_libraries(${target} PRIVATE gnn-simulator-hooks)
  endif()
  target_link_libraries(${target} PRIVATE gnn-simulator)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

get_target_property(plugin_sources gnn-cuda SOURCES)
add_library(gnn-cuda-sim MODULE ${plugin_sources})
gnn_simulate(gnn-cuda-sim)
if(NOT GNN_SANITIZE)
  add_library(gnn-cuda-check MODULE ${plugin_sources})
  gnn_simulate(gnn-cuda-check CHECKED)
endif()
