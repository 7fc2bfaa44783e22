# Writes one unity source for each folder, under tidy/ in the build folder. clang-tidy then parses the libraries'
# headers only once for each folder. The target is never built; it only lists these sources in compile_commands.json.

set(files "")
foreach(top support ops backends reports harness tests tools examples/library)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${top}/*.hpp ${top}/*.cpp)
  list(APPEND files ${found})
endforeach()

set(folders "")
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  list(APPEND folders ${folder})
  string(APPEND includes_${folder} "#include \"${file}\"\n")
endforeach()
list(REMOVE_DUPLICATES folders)

add_library(tidy_units OBJECT EXCLUDE_FROM_ALL)
opgate_test_options(tidy_units)
target_link_libraries(tidy_units PRIVATE opgate_harness opgate::plugin)
foreach(layer opgate_support opgate_ops opgate_backends opgate_reports opgate_harness harness_cli_tests)
  target_compile_definitions(tidy_units PRIVATE $<TARGET_PROPERTY:${layer},COMPILE_DEFINITIONS>)
  target_include_directories(tidy_units PRIVATE $<TARGET_PROPERTY:${layer},INCLUDE_DIRECTORIES>)
endforeach()
foreach(folder IN LISTS folders)
  file(CONFIGURE OUTPUT "tidy/${folder}/unit.cpp" CONTENT "${includes_${folder}}")
  target_sources(tidy_units PRIVATE "${PROJECT_BINARY_DIR}/tidy/${folder}/unit.cpp")
endforeach()
