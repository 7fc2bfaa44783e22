opgate_add_layer(backends)
target_compile_definitions(opgate_backends PRIVATE OPGATE_TOOLS_PREFIX="${OPGATE_TOOLS_PREFIX}"
  VULKAN_HPP_NO_CONSTRUCTORS VULKAN_HPP_NO_SMART_HANDLE VULKAN_HPP_NO_SPACESHIP_OPERATOR)
# The Vulkan loader is opened at run time, so that the other backends work without one.
target_link_libraries(opgate_backends
  PUBLIC opgate_ops opgate_spirv_headers
  PRIVATE Vulkan::Headers glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits
          SPIRV-Tools-opt dlpack::dlpack xxhash::xxhash Threads::Threads ${CMAKE_DL_LIBS})

if(OPGATE_PRECOMPILE AND NOT CMAKE_UNITY_BUILD)
  target_precompile_headers(opgate_backends PRIVATE <vulkan/vulkan_raii.hpp>)
  get_target_property(others opgate_backends SOURCES)
  list(FILTER others EXCLUDE REGEX "^vulkan/")
  set_source_files_properties(${others} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
