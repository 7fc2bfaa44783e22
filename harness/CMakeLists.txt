opgate_add_layer(harness)
target_link_libraries(opgate_harness
  PUBLIC opgate_backends opgate_ops opgate_reports
  PRIVATE benchmark::benchmark xxhash::xxhash Threads::Threads)

add_executable(opgate cli/main.cpp)
opgate_compile_options(opgate)
target_link_libraries(opgate PRIVATE opgate_harness CLI11::CLI11)
add_dependencies(opgate opgate_capture_layer)
add_executable(opgate::program ALIAS opgate)
