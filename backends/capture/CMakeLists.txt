# The Vulkan layer. It is loaded into other people's programs, so it needs only the C library at run time, and
# exports one symbol.

file(GLOB sources CONFIGURE_DEPENDS layer/*.cpp)
list(APPEND sources write_saved.cpp "${PROJECT_SOURCE_DIR}/support/os/guest.cpp")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP capture_layer)
add_library(opgate_capture_layer MODULE ${sources})
opgate_compile_options(opgate_capture_layer)
target_include_directories(opgate_capture_layer PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(opgate_capture_layer PRIVATE Vulkan::Headers opgate_spirv_headers Threads::Threads)
# `nodelete` keeps the budget and the polling thread when a program destroys its instance and makes another.
target_link_options(opgate_capture_layer PRIVATE
  LINKER:-z,nodelete LINKER:--gc-sections "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/layer/exports.map")
if(NOT OPGATE_SANITIZE)
  # The program may already have loaded an older C++ runtime than ours.
  target_link_options(opgate_capture_layer PRIVATE -static-libstdc++ -static-libgcc)
endif()
set_target_properties(opgate_capture_layer PROPERTIES
  OUTPUT_NAME VkLayer_opgate_capture LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# The build folder has the same layout as an installation.
set(manifests share/vulkan/explicit_layer.d)
configure_file(VkLayer_opgate_capture.json "${PROJECT_BINARY_DIR}/${manifests}/VkLayer_opgate_capture.json" COPYONLY)
install(TARGETS opgate_capture_layer LIBRARY DESTINATION lib COMPONENT program)
install(FILES VkLayer_opgate_capture.json DESTINATION ${manifests} COMPONENT program)
