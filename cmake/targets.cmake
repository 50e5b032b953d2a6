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
function(gnn_add_pytest name)
  gnn_add_run(${name} ENVIRONMENT PYTHONDONTWRITEBYTECODE=1
    COMMAND ${GNN_PYTHON} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endfunction()
