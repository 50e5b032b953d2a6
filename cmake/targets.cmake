# How programs and tests are declared. A test that exits with 77 shows as skipped.

function(gnn_add_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} gnn_cli)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${name})
endfunction()

# gnn_add_run(name COMMAND ... [ENVIRONMENT A=1 ...])
function(gnn_add_run name)
  cmake_parse_arguments(arg "" "" "COMMAND;ENVIRONMENT" ${ARGN})
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200
    ENVIRONMENT "GNN_BUILD=${PROJECT_BINARY_DIR};GNN_SOURCE=${PROJECT_SOURCE_DIR};${arg_ENVIRONMENT}")
endfunction()

# A cmocka program, build/tests/test_<name>, from test_<name>.c. With NO_RUN the caller registers its runs.
function(gnn_add_test name)
  cmake_parse_arguments(arg "NO_RUN" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} test_${name}.c ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE ${arg_LIBRARIES} PkgConfig::cmocka)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(NOT arg_NO_RUN)
    gnn_add_run(${name} COMMAND test_${name})
  endif()
endfunction()

# test_<name>.py, which drives the programs as a user would.
# With PYG it runs in the interpreter GNN_PYG_PYTHON, which has PyTorch Geometric, and only `make test-python` sets that.
function(gnn_add_pytest name)
  cmake_parse_arguments(arg "PYG" "" "" ${ARGN})
  set(python ${GNN_PYTHON})
  if(arg_PYG AND NOT GNN_PYG_PYTHON)
    return()
  elseif(arg_PYG)
    set(python ${GNN_PYG_PYTHON})
  endif()
  gnn_add_run(${name} ENVIRONMENT PYTHONDONTWRITEBYTECODE=1 GNN_PREFIX=${PROJECT_BINARY_DIR}
    PYTHONPATH=${PROJECT_SOURCE_DIR}/python
    COMMAND ${python} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  if(arg_PYG)
    set_tests_properties(${name} PROPERTIES LABELS downloads)
  endif()
endfunction()
