# Implements OPGATE_SANITIZE. The flags go in CMAKE_CXX_FLAGS, so that the examples' tests pass them on.

string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1")
add_compile_definitions(_GLIBCXX_ASSERTIONS OPGATE_SANITIZED)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Tracing comparisons would guide libFuzzer better, but makes the references several times slower.
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
endif()
