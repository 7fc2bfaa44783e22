# The installed library, opgate::opgate, is one shared object, so its users need no headers of its dependencies.
# opgate::plugin is only the plugin header.

add_library(opgate_library SHARED $<TARGET_OBJECTS:opgate_backends>)
target_link_libraries(opgate_library PRIVATE opgate_backends)
target_compile_features(opgate_library INTERFACE cxx_std_20)
set_target_properties(opgate_library PROPERTIES
  EXPORT_NAME opgate OUTPUT_NAME opgate LINKER_LANGUAGE CXX INSTALL_RPATH_USE_LINK_PATH ON
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_library(opgate_plugin INTERFACE)
set_target_properties(opgate_plugin PROPERTIES EXPORT_NAME plugin)

foreach(target opgate_library opgate_plugin)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/backends/include> $<INSTALL_INTERFACE:include>)
endforeach()
add_library(opgate::opgate ALIAS opgate_library)
add_library(opgate::plugin ALIAS opgate_plugin)
