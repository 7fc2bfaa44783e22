# find_package(opgate) reads this file. It defines the targets of the installed components, and opgate_add_test.

include("${CMAKE_CURRENT_LIST_DIR}/opgate-program.cmake" OPTIONAL)
include("${CMAKE_CURRENT_LIST_DIR}/opgate-library.cmake" OPTIONAL)
include("${CMAKE_CURRENT_LIST_DIR}/opgate-testing.cmake")
