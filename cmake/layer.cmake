# Functions that build a folder of sources as a library.

function(opgate_compile_options target)
  # Error bounds assume that each operation rounds separately, so the compiler must not fuse operations into FMA.
  target_compile_options(${target} PRIVATE -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
                         $<$<CONFIG:>:-O$<IF:$<BOOL:${OPGATE_SANITIZE}>,1,2>>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# Makes the static library opgate_`name` from the sources below the current folder, except *_test.cpp and main.cpp.
# Further arguments are subfolders to leave out.
function(opgate_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$|(^|/)main\\.cpp$")
  foreach(folder IN LISTS ARGN)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  foreach(source IN LISTS sources)
    # In a unity build, each folder is one translation unit.
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${name}_${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()

  add_library(opgate_${name} STATIC ${sources})
  opgate_compile_options(opgate_${name})
  opgate_reuse_headers(opgate_${name} opgate_support)
  target_compile_features(opgate_${name} PUBLIC cxx_std_20)
  target_include_directories(opgate_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
endfunction()

# Compiles the text files that match the globs after `function` into `target`. `header` declares
# `std::span<const type> function()`, where `type` holds a path and a text.
function(opgate_embed target header type function)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND ${CMAKE_COMMAND} "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${files}" "-DOUTPUT=${output}"
            -DHEADER=${header} -DTYPE=${type} -DFUNCTION=${function} -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    DEPENDS ${files} "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
