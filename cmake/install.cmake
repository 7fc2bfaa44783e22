# Installs two components: `program`, with the shipped suite, and `library`. find_package(opgate) works with either.

include(CMakePackageConfigHelpers)
set(package_folder share/opgate/cmake)

# The program finds the shipped suite and the Python package at ../share/opgate, in the build folder as in an installation.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/opgate")
foreach(folder cases goldens python)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/share/opgate/${folder}" SYMBOLIC)
  install(DIRECTORY ${folder} DESTINATION share/opgate COMPONENT program OPTIONAL
          REGEX "/(__pycache__|python/tests|\\.[a-z]+_cache)$" EXCLUDE)
endforeach()

set_target_properties(opgate PROPERTIES EXPORT_NAME program INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS opgate EXPORT opgate-program DESTINATION bin COMPONENT program)
install(TARGETS opgate_library opgate_plugin EXPORT opgate-library LIBRARY DESTINATION lib COMPONENT library)
install(DIRECTORY backends/include/opgate DESTINATION include COMPONENT library)

write_basic_package_version_file("${PROJECT_BINARY_DIR}/opgate-config-version.cmake" COMPATIBILITY SameMajorVersion)
foreach(component program library)
  install(EXPORT opgate-${component} NAMESPACE opgate:: DESTINATION ${package_folder} COMPONENT ${component})
  install(FILES cmake/opgate-config.cmake cmake/opgate-testing.cmake "${PROJECT_BINARY_DIR}/opgate-config-version.cmake"
          DESTINATION ${package_folder} COMPONENT ${component})
endforeach()
