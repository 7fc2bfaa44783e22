# The studies, benchmarks and fuzzers. No check runs them, but the `unit` check builds them.

add_executable(opgate_study studies/timing/main.cpp)
opgate_test_options(opgate_study)
target_link_libraries(opgate_study PRIVATE opgate_harness)
add_dependencies(opgate_study opgate)

add_executable(opgate_fault_study studies/faults/main.cpp)
opgate_compile_options(opgate_fault_study)
target_link_libraries(opgate_fault_study PRIVATE opgate_harness)

add_executable(graph_benchmark benchmarks/graph/main.cpp)
opgate_compile_options(graph_benchmark)
target_link_libraries(graph_benchmark PRIVATE opgate_backends benchmark::benchmark)

add_executable(interpreter_benchmark benchmarks/interpreter/main.cpp)
opgate_compile_options(interpreter_benchmark)
target_link_libraries(interpreter_benchmark PRIVATE opgate_backends)

add_executable(kernel_tuner benchmarks/tuner/main.cpp benchmarks/tuner/stand.cpp benchmarks/tuner/trials.cpp)
opgate_compile_options(kernel_tuner)
target_link_libraries(kernel_tuner PRIVATE opgate_harness CLI11::CLI11)

if(OPGATE_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_executable(opgate_parser_fuzzer fuzzer/main.cpp)
  opgate_compile_options(opgate_parser_fuzzer)
  target_compile_definitions(opgate_parser_fuzzer PRIVATE OPGATE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(opgate_parser_fuzzer PRIVATE parser_checks opgate_harness -fsanitize=fuzzer)
endif()
