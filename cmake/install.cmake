# Installs the command, and the library as mapsim::mapsim.
include(CMakePackageConfigHelpers)

# These headers are the C++ API, and stay compatible. They may include only each other and the standard library.
set(public_headers
  core/driver.hpp core/error.hpp core/ids.hpp core/layout.hpp core/parameters.hpp core/registry.hpp core/spec.hpp
  core/units.hpp policies/allocator.hpp sim/result.hpp sim/simulation.hpp)

# Users include them as <mapsim/...>, so the copies name each other that way too.
foreach(header IN LISTS public_headers)
  file(READ ${header} text)
  string(REPLACE "#include \"" "#include \"mapsim/" text "${text}")
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/include/mapsim/${header} CONTENT "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
endforeach()

add_library(mapsim::mapsim ALIAS mapsim)
target_compile_features(mapsim INTERFACE cxx_std_20)
target_include_directories(mapsim INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(mapsim PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(mapsim mapsim_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mapsim)
write_basic_package_version_file(mapsimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS mapsim_command)
install(TARGETS mapsim EXPORT mapsim)
install(EXPORT mapsim NAMESPACE mapsim:: FILE mapsimConfig.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/mapsimConfigVersion.cmake DESTINATION ${package_dir})
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/mapsim TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/mapsim DESTINATION ${CMAKE_INSTALL_LIBDIR} PATTERN __pycache__ EXCLUDE)
install(FILES LICENSE TYPE DOC)
