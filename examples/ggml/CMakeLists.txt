cmake_minimum_required(VERSION 3.24)
project(opgate_ggml LANGUAGES CXX)

find_package(opgate 0.1 REQUIRED)
find_package(dlpack CONFIG REQUIRED)

# ggml's own CMake package asks for the toolkit of every back end. The plugin needs only the base library, and
# loads a back end when it opens. So it also works with a source tree that was built and never installed.
set(GGML_SOURCE "" CACHE PATH "A checkout of ggml or llama.cpp. Leave it empty for an installed ggml")
set(GGML_BUILD "${GGML_SOURCE}/build" CACHE PATH "The folder in which that checkout was built")
find_path(GGML_INCLUDE_DIR ggml-backend.h HINTS "${GGML_SOURCE}" PATH_SUFFIXES include ggml/include REQUIRED)
find_library(GGML_BASE_LIBRARY "${CMAKE_SHARED_LIBRARY_PREFIX}ggml-base${CMAKE_SHARED_LIBRARY_SUFFIX}"
             HINTS "${GGML_BUILD}" PATH_SUFFIXES src bin REQUIRED)

add_library(opgate_ggml MODULE
  builder.cpp device.cpp node.cpp plugin.cpp precision.cpp program.cpp view.cpp
  ops_attention.cpp ops_elementwise.cpp ops_movement.cpp ops_products.cpp ops_rows.cpp ops_windows.cpp)
set_target_properties(opgate_ggml PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_features(opgate_ggml PRIVATE cxx_std_20)
target_include_directories(opgate_ggml SYSTEM PRIVATE "${GGML_INCLUDE_DIR}")
target_link_libraries(opgate_ggml PRIVATE opgate::plugin dlpack::dlpack "${GGML_BASE_LIBRARY}" ${CMAKE_DL_LIBS})

file(STRINGS "${GGML_INCLUDE_DIR}/ggml.h" has_rope_offset REGEX "ggml_rope_set_offset\\(")
if(has_rope_offset)
  target_compile_definitions(opgate_ggml PRIVATE GGML_HAS_ROPE_OFFSET)
endif()
