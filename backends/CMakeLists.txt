add_subdirectory(capture)

opgate_add_layer(backends capture/layer)
target_compile_definitions(opgate_backends PRIVATE OPGATE_TOOLS_PREFIX="${OPGATE_TOOLS_PREFIX}"
  VULKAN_HPP_NO_CONSTRUCTORS VULKAN_HPP_NO_SMART_HANDLE VULKAN_HPP_NO_SPACESHIP_OPERATOR)
# The Vulkan loader is opened at run time, so that the other backends work without one.
target_link_libraries(opgate_backends
  PUBLIC opgate_ops opgate_spirv_headers
  PRIVATE Vulkan::Headers glslang::SPIRV glslang::glslang glslang::glslang-default-resource-limits
          SPIRV-Tools-opt dlpack::dlpack xxhash::xxhash Threads::Threads ${CMAKE_DL_LIBS})

# The tables of vulkan/registry/tables.hpp, from the registry that comes with the Vulkan headers.
find_file(VULKAN_REGISTRY vk.xml HINTS "${Vulkan_INCLUDE_DIR}/../share/vulkan/registry" REQUIRED)
add_executable(registry_tables vulkan/registry/main.cpp)
opgate_compile_options(registry_tables)
target_compile_options(registry_tables PRIVATE -O0)
target_link_libraries(registry_tables PRIVATE fmt::fmt pugixml::pugixml)
set(registry_inputs "${VULKAN_REGISTRY}" "${SPIRV_HEADERS_DIR}/spirv/unified1/spirv.h")
add_custom_command(OUTPUT registry_tables.cpp COMMAND registry_tables ${registry_inputs} registry_tables.cpp
                   DEPENDS registry_tables ${registry_inputs} VERBATIM)
target_sources(opgate_backends PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/registry_tables.cpp")
