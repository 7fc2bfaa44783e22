opgate_add_layer(harness)
target_link_libraries(opgate_harness
  PUBLIC opgate_backends opgate_ops opgate_reports
  PRIVATE benchmark::benchmark xxhash::xxhash Threads::Threads)

set(schema "${CMAKE_CURRENT_SOURCE_DIR}/import/pte/schema.fbs")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${generated}/harness/import/pte/schema_generated.h"
  COMMAND "${FLATC_PROGRAM}" --cpp --scoped-enums -o "${generated}/harness/import/pte" "${schema}"
  DEPENDS "${schema}" "${FLATC_PROGRAM}"
  VERBATIM)
# A target of its own, because clang-tidy needs the header before anything is compiled.
add_custom_target(generated_headers DEPENDS "${generated}/harness/import/pte/schema_generated.h")
add_dependencies(opgate_harness generated_headers)
target_include_directories(opgate_harness SYSTEM PUBLIC "${generated}" "${FLATBUFFERS_INCLUDE_DIR}")

add_executable(opgate cli/main.cpp)
opgate_compile_options(opgate)
target_link_libraries(opgate PRIVATE opgate_harness CLI11::CLI11)
add_dependencies(opgate opgate_capture_layer)
add_executable(opgate::program ALIAS opgate)
