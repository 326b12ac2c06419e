# ./dev installs these with apt, and environment.yml with conda.
# With conda's compiler, one library from the system would bring the system's older C++ runtime along.
if(DEFINED ENV{CONDA_PREFIX})
  set(conda "$ENV{CONDA_PREFIX}")
  cmake_path(IS_PREFIX conda "${CMAKE_CXX_COMPILER}" uses_conda)
  if(uses_conda)
    list(APPEND CMAKE_PREFIX_PATH "${conda}")
  endif()
endif()

find_package(Boost 1.74 CONFIG QUIET COMPONENTS context program_options)
find_package(fmt 9 QUIET)
find_package(ZLIB QUIET)
find_package(simdjson QUIET)
find_package(SQLite3 3.36 QUIET)
find_package(tomlplusplus 3.3 QUIET)
find_package(Iconv QUIET)
# Not every distribution ships CMake packages for these two.
find_path(UCHARDET_INCLUDE_DIR uchardet/uchardet.h)
find_library(UCHARDET_LIBRARY uchardet)
find_path(ZSTD_INCLUDE_DIR zstd.h)
find_library(ZSTD_LIBRARY zstd)

# One message for all that is missing, since whoever runs pip may never have seen this tree.
set(missing_names "")
set(missing_packages "")
macro(mapsim_need found name packages)
  if(NOT ${found})
    list(APPEND missing_names "${name}")
    string(APPEND missing_packages " ${packages}")
  endif()
endmacro()
if(ZSTD_INCLUDE_DIR AND ZSTD_LIBRARY)
  set(ZSTD_FOUND ON)
endif()
if(UCHARDET_INCLUDE_DIR AND UCHARDET_LIBRARY)
  set(UCHARDET_FOUND ON)
endif()
mapsim_need(Boost_FOUND "Boost 1.74" "libboost-context-dev libboost-program-options-dev libboost-graph-dev")
mapsim_need(fmt_FOUND "fmt 9" libfmt-dev)
mapsim_need(ZLIB_FOUND zlib zlib1g-dev)
mapsim_need(simdjson_FOUND simdjson libsimdjson-dev)
mapsim_need(SQLite3_FOUND "SQLite 3.36" libsqlite3-dev)
mapsim_need(tomlplusplus_FOUND "toml++ 3.3" libtomlplusplus-dev)
mapsim_need(Iconv_FOUND iconv libc6-dev)
mapsim_need(UCHARDET_FOUND uchardet libuchardet-dev)
mapsim_need(ZSTD_FOUND zstd libzstd-dev)
if(MAPSIM_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  mapsim_need(Python_FOUND "Python 3.10" python3-dev)
endif()
if(missing_names)
  list(JOIN missing_names ", " missing_names)
  message(FATAL_ERROR
    "To build mapsim, install these with their headers, in this version or later: ${missing_names}.\n"
    "On Debian or Ubuntu:\n"
    "  sudo apt install${missing_packages}\n"
    "Without root, in a checkout of mapsim:\n"
    "  conda env create -f environment.yml && conda activate mapsim\n"
    "Then try again. A wheel that was built on another machine needs none of them.")
endif()

if(NOT TARGET SQLite3::SQLite3)  # Newer CMakes warn of the old name.
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()
add_library(mapsim_zstd UNKNOWN IMPORTED)
set_target_properties(mapsim_zstd PROPERTIES
  IMPORTED_LOCATION ${ZSTD_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${ZSTD_INCLUDE_DIR})
add_library(mapsim_uchardet UNKNOWN IMPORTED)
set_target_properties(mapsim_uchardet PROPERTIES
  IMPORTED_LOCATION ${UCHARDET_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${UCHARDET_INCLUDE_DIR})
