# libgnnstream: the other folders' code behind include/gnnstream.h, and how it is installed.
set(header ${PROJECT_SOURCE_DIR}/include/gnnstream.h)
add_library(gnnstream SHARED version.c)
target_link_libraries(gnnstream PRIVATE gnn_predict gnn_ingest gnn_loader)
target_include_directories(gnnstream INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
set_target_properties(gnnstream PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT SKBUILD) # A wheel has no links, and would hold a copy under each name.
  set_target_properties(gnnstream PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

# It exports exactly the functions that the header declares.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} declarations)
string(REGEX MATCHALL "gnn_[a-z_]+\\(" exported "${declarations}")
string(REPLACE "(" "" exported "${exported}")
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: @exported@; local: *; };\n" @ONLY)
list(TRANSFORM exported PREPEND LINKER:--undefined=)
# It is never unloaded, as the threads of base/parallel.c sleep in it.
target_link_options(gnnstream PRIVATE ${exported} LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map
  LINKER:-Bsymbolic-functions LINKER:-z,nodelete)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(gnnstream-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(gnnstream.pc.in gnnstream.pc @ONLY)
install(TARGETS gnnstream EXPORT gnnstream)
install(EXPORT gnnstream FILE gnnstream-config.cmake NAMESPACE gnnstream:: DESTINATION lib/cmake/gnnstream)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gnnstream-config-version.cmake DESTINATION lib/cmake/gnnstream)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gnnstream.pc DESTINATION lib/pkgconfig)
install(FILES ${header} DESTINATION include)
foreach(plugin gnn-cuda gnn-mpi)
  if(TARGET ${plugin})
    install(TARGETS ${plugin} DESTINATION lib)
  endif()
endforeach()
