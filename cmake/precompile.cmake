# Precompiles the standard headers once for all layers, and GoogleTest's once for all test programs. Parsing them takes
# about a quarter of a build. Only Clang does this, so a build with GCC still notices a missing #include.

set(OPGATE_STANDARD_HEADERS algorithm array bit charconv chrono cmath cstring filesystem fstream functional limits map
    memory numeric optional set span string string_view unordered_map unordered_set variant vector fmt/format.h fmt/ranges.h)

# Makes `target` precompile the standard headers and those that follow, for the targets that `opgate_reuse_headers` names.
function(opgate_precompile_headers target)
  if(OPGATE_PRECOMPILE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set(headers ${OPGATE_STANDARD_HEADERS} ${ARGN})
    list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
    target_precompile_headers(${target} PRIVATE ${headers})
    # Without this, ccache can't reuse what was compiled with an earlier copy of the header.
    target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  endif()
endfunction()

function(opgate_reuse_headers target source)
  get_target_property(headers ${source} PRECOMPILE_HEADERS)
  if(headers)
    target_precompile_headers(${target} REUSE_FROM ${source})
  endif()
endfunction()
