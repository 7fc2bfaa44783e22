# Every third-party library, found the same way in conda-forge's and Debian's packages.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(Vulkan REQUIRED)
find_package(SPIRV-Tools CONFIG REQUIRED)
find_package(SPIRV-Tools-opt CONFIG REQUIRED)
find_package(SPIRV-Tools-link CONFIG REQUIRED)
find_package(glslang CONFIG REQUIRED)
include("${CMAKE_CURRENT_LIST_DIR}/spirv.cmake")
find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(pugixml CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED)
if(OPGATE_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()

# Defines the target NAME::NAME for a library that has no dependable CMake package.
function(opgate_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(${name}::${name} INTERFACE IMPORTED)
  target_include_directories(${name}::${name} INTERFACE "${${name}_INCLUDE_DIR}")
  target_link_libraries(${name}::${name} INTERFACE "${${name}_LIBRARY}")
endfunction()
opgate_find_library(openblas cblas.h)
opgate_find_library(xxhash xxhash.h)

# Reading a FlatBuffer needs only headers. The name of the CMake package differs between versions.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_program(FLATC_PROGRAM flatc REQUIRED)

# A Vulkan loader outside /usr does not find the drivers and layers installed beside it.
cmake_path(GET Vulkan_INCLUDE_DIR PARENT_PATH OPGATE_TOOLS_PREFIX)
if(OPGATE_TOOLS_PREFIX STREQUAL "/usr")
  set(OPGATE_TOOLS_PREFIX "")
endif()
