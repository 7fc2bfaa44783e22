# Defines the target opgate_spirv_headers: SPIRV-Headers, with every enumerant of spirv_additions.txt.
#
# Old headers lack some that the code names. So that the code needs no #ifdef, a copy of spirv.hpp11 with those
# added then comes first on the include path. Where the headers have an enumerant, the listed value must match.

find_path(SPIRV_HEADERS_DIR spirv/unified1/spirv.hpp11 REQUIRED)
add_library(opgate_spirv_headers INTERFACE IMPORTED)

function(opgate_complete_spirv_headers)
  set(header spirv/unified1/spirv.hpp11)
  set(list "${CMAKE_CURRENT_LIST_DIR}/spirv_additions.txt")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list}" "${SPIRV_HEADERS_DIR}/${header}")
  file(READ "${SPIRV_HEADERS_DIR}/${header}" original)
  file(STRINGS "${list}" rows REGEX "^[^#]")
  set(text "${original}")
  foreach(row IN LISTS rows)
    string(REPLACE " " ";" row "${row}")
    list(POP_FRONT row enum name value)
    set(opening "enum class ${enum} : unsigned {")
    if(NOT text MATCHES "${opening}([^}]*)")
      string(REPLACE "\nnamespace spv {" "\nnamespace spv {\n${opening} ${name} = ${value}, };" text "${text}")
    elseif(NOT CMAKE_MATCH_1 MATCHES " ${name} = ([0-9a-fx]+),")
      string(REPLACE "${opening}" "${opening} ${name} = ${value}," text "${text}")
    elseif(NOT CMAKE_MATCH_1 STREQUAL value)
      message(FATAL_ERROR "${list}: SPIRV-Headers give ${enum}::${name} the value ${CMAKE_MATCH_1}, not ${value}")
    endif()
  endforeach()
  if(NOT text STREQUAL original)
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/spirv-headers/${header}" CONTENT "@text@" @ONLY)
    target_include_directories(opgate_spirv_headers INTERFACE "${PROJECT_BINARY_DIR}/spirv-headers")
  endif()
  target_include_directories(opgate_spirv_headers INTERFACE "${SPIRV_HEADERS_DIR}")
endfunction()
opgate_complete_spirv_headers()
