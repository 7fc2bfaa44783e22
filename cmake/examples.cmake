# Tests that build the examples as a user would, against an installed copy.

set(installed "${PROJECT_BINARY_DIR}/installed")
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install "${PROJECT_BINARY_DIR}" --prefix "${installed}")
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)

# The arguments after `expected` are a command, and that command's output must match `expected`.
function(opgate_test_example name expected)
  add_test(NAME ${name}_example
           COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test "${PROJECT_SOURCE_DIR}/examples/${name}"
                   "${PROJECT_BINARY_DIR}/examples/${name}" --build-generator "${CMAKE_GENERATOR}"
                   --build-options "-DCMAKE_PREFIX_PATH=${installed}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
                                   "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
                   --test-command ${ARGN})
  set_tests_properties(${name}_example PROPERTIES FIXTURES_REQUIRED installed PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

opgate_test_example(library "xor: 0 1 1 0\nxor: 1\nrecordings: 1\n" perceptron)
opgate_test_example(ctest "100% tests passed[^\n]* out of 4" ${CMAKE_CTEST_COMMAND} -L opgate --output-on-failure)
