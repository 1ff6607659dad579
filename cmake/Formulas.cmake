# Writes formula_names.hpp, which lists the formulas of lib/formulas for formula::All: each
# struct there that has a base and is not a template.

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/formulas/*.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(formulas)
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX MATCHALL "[^>]\nstruct [A-Za-z0-9]+ : " found "${text}")
  list(TRANSFORM found REPLACE ".*struct ([A-Za-z0-9]+) : " "\\1")
  list(APPEND formulas ${found})
endforeach()
list(JOIN formulas ", " formulas)

set(TENDRIL_GENERATED_INCLUDES ${PROJECT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${TENDRIL_GENERATED_INCLUDES}/formula_names.hpp
     CONTENT "#pragma once\n#define TENDRIL_FORMULAS @formulas@\n" @ONLY)
include_directories(${TENDRIL_GENERATED_INCLUDES})
