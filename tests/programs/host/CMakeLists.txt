# vulkan_host, and a build of its shader for each way of binding.

find_program(GLSLANG_PROGRAM NAMES glslang glslangValidator REQUIRED)
set(shaders "")
foreach(variant BUFFER ARRAY CHOSEN UNIFORM ADDRESS STORAGE_IMAGE SAMPLED_IMAGE TEXEL_BUFFER)
  set(output "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gather_${variant}.spv")
  add_custom_command(OUTPUT "${output}" DEPENDS gather.comp WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM
                     COMMAND "${GLSLANG_PROGRAM}" --quiet -g --target-env vulkan1.2 -D${variant} gather.comp -o "${output}")
  list(APPEND shaders "${output}")
endforeach()

set(sources gpu.cpp gather.cpp binding.cpp submitting.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP host_scenarios)
add_library(host_scenarios STATIC ${sources} ${shaders})
opgate_compile_options(host_scenarios)
target_compile_options(host_scenarios PRIVATE -O0)
target_compile_definitions(host_scenarios PUBLIC OPGATE_TOOLS_PREFIX="${OPGATE_TOOLS_PREFIX}")
target_include_directories(host_scenarios PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(host_scenarios PUBLIC Vulkan::Vulkan Threads::Threads)

add_executable(vulkan_host main.cpp)
opgate_compile_options(vulkan_host)
target_link_libraries(vulkan_host PRIVATE host_scenarios)
