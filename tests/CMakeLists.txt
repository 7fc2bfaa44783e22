# The GoogleTest programs. The *_test.cpp files below ops/tensor make ops_tensor_tests, and so on for each folder.

# Gives a target what test sources need.
function(opgate_test_options target)
  opgate_compile_options(${target})
  target_link_libraries(${target} PRIVATE GTest::gmock GTest::gtest_main)
  target_compile_definitions(${target} PRIVATE OPGATE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                             OPGATE_PROGRAM="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/opgate")
  # Optimising GoogleTest's macros takes longer than running them.
  target_compile_options(${target} PRIVATE -O0)
endfunction()

# The helpers that the tests of one layer share. Linking them links that layer, and no higher one.
function(opgate_add_helpers layer)
  add_library(${layer}_helpers STATIC ${ARGN})
  opgate_test_options(${layer}_helpers)
  target_link_libraries(${layer}_helpers PUBLIC opgate_${layer})
endfunction()

opgate_add_helpers(reports helpers/samples.cpp)
opgate_add_helpers(backends helpers/interpret.cpp helpers/rig.cpp)
target_link_libraries(backends_helpers PRIVATE opgate_reports SPIRV-Tools-opt)
opgate_add_helpers(harness helpers/program.cpp)
target_link_libraries(harness_helpers PUBLIC reports_helpers)
set(support_links reports_helpers)
set(reports_links reports_helpers)
set(ops_links opgate_ops)
set(backends_links backends_helpers)
set(harness_links harness_helpers)
set(tests_links harness_helpers)

foreach(top support reports ops backends harness tests)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/${top}/*_test.cpp")
  foreach(source IN LISTS sources)
    string(REGEX REPLACE "^(tests/)?([^/]+(/[^/]+)?)/.*" "\\2" folder "${source}")
    string(MAKE_C_IDENTIFIER "${folder}" name)
    if(NOT TARGET ${name}_tests)
      add_executable(${name}_tests)
      opgate_test_options(${name}_tests)
      target_link_libraries(${name}_tests PRIVATE ${${top}_links})
      if(top MATCHES "harness|tests")
        add_dependencies(${name}_tests opgate)
      endif()
      add_test(NAME ${name} COMMAND ${name}_tests)
    endif()
    target_sources(${name}_tests PRIVATE "${PROJECT_SOURCE_DIR}/${source}")
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${PROJECT_SOURCE_DIR}/${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endforeach()

add_library(parser_checks OBJECT formats/mutate.cpp formats/parsers.cpp)
opgate_test_options(parser_checks)
target_link_libraries(parser_checks PRIVATE opgate_harness)
target_link_libraries(formats_tests PRIVATE parser_checks)

target_link_libraries(backends_shader_tests PRIVATE SPIRV-Tools-opt)

foreach(kind good newer incomplete)
  add_library(sample_${kind} MODULE sample_plugin/main.cpp)
  opgate_compile_options(sample_${kind})
  set_target_properties(sample_${kind} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  target_include_directories(sample_${kind} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(sample_${kind} PRIVATE dlpack::dlpack)
  add_dependencies(backends_plugin_tests sample_${kind})
endforeach()
target_compile_definitions(sample_newer PRIVATE SAMPLE_VERSION=2)
target_compile_definitions(sample_incomplete PRIVATE SAMPLE_INCOMPLETE)
add_dependencies(backends_plugin_tests opgate)

cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_folder)
target_compile_definitions(harness_cli_tests PRIVATE OPGATE_CMAKE_FOLDER="${cmake_folder}")

# The wrapper driver. bin/wrapper.json is its manifest for the loader; bin/portable.json declares it a portability driver.
find_library(LAVAPIPE_LIBRARY vulkan_lvp)  # Without it the build works, and only these tests fail.
add_library(wrapper_driver MODULE wrapper_driver/main.cpp)
opgate_compile_options(wrapper_driver)
set_target_properties(wrapper_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_compile_definitions(wrapper_driver PRIVATE OPGATE_LAVAPIPE="${LAVAPIPE_LIBRARY}")
target_link_libraries(wrapper_driver PRIVATE Vulkan::Headers ${CMAKE_DL_LIBS})
add_dependencies(wrapper_driver_tests wrapper_driver)
function(opgate_driver_manifest name library portability)
  file(GENERATE OUTPUT "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}.json" CONTENT "{\"file_format_version\": \"1.0.1\", \"ICD\":
    {\"library_path\": \"${library}\", \"api_version\": \"1.3.0\", \"is_portability_driver\": ${portability}}}\n")
endfunction()
opgate_driver_manifest(wrapper $<TARGET_FILE:wrapper_driver> false)
opgate_driver_manifest(portable $<TARGET_FILE:wrapper_driver> true)
opgate_driver_manifest(lavapipe "${LAVAPIPE_LIBRARY}" false)
