# Compiles sources in groups, as a unity build. Most of the time for one file goes into its headers
# and their templates, and a group pays for those once.
#
# The files of a group see each other's private names and `using namespace` lines. CMake's own unity
# build ignores that. Here files share a group only if they declare no name in common, and have the
# same such lines and the same flags. The names are read from the text, in which clang-format starts
# each declaration of a namespace in the first column. compile_group.sh handles the clashes that the
# text does not show, such as a private name that hides one from a header.

# Larger groups save little more, and make the build after an edit slower.
set(TENDRIL_GROUP_BYTES 110000)
set(TENDRIL_SOURCE_FLAGS COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)

function(tendril_declared_names variable text)
  string(REGEX REPLACE "\\[\\[[^]]*\\]\\] | final" "" text "${text}")
  string(REGEX REPLACE "\n((using )?namespace [^\n]*|using [A-Za-z_:]+;)" "" text "${text}")
  string(REPLACE "::" "_" text "${text}")
  # A name is the last word before the parameters, the value, the body or the bases.
  string(REGEX MATCHALL "\n[A-Za-z][^\n(={;:[]*" names "${text}")
  list(TRANSFORM names STRIP)
  list(FILTER names INCLUDE REGEX "[A-Za-z0-9_]$")
  list(TRANSFORM names REPLACE "^.*[ *&]" "")
  list(FILTER names EXCLUDE REGEX "^kOp$|TEST_CASE")
  set(${variable} ${names} PARENT_SCOPE)
endfunction()

# What the files of a group must have in common, as a name such as lib_3f9a.
function(tendril_family_of variable source text)
  string(REGEX MATCHALL "\nusing namespace [a-z_:]+" traits "${text}")
  list(TRANSFORM traits REPLACE ".*[ :]" "")
  list(REMOVE_DUPLICATES traits)
  foreach(property IN LISTS TENDRIL_SOURCE_FLAGS ITEMS TENDRIL_LAYER)
    get_property(value SOURCE ${source} PROPERTY ${property})
    list(APPEND traits ${value})
  endforeach()
  string(MD5 hash "${traits}")
  string(SUBSTRING ${hash} 0 4 hash)
  cmake_path(GET source PARENT_PATH folder)
  string(REGEX REPLACE "/.*" "" folder "${folder}")
  set(${variable} ${folder}_${hash} PARENT_SCOPE)
endfunction()

# Gives the file to compile for a group of sources.
function(tendril_write_group variable group first)
  if(NOT ARGN)
    set(${variable} ${first} PARENT_SCOPE)
    return()
  endif()
  set(file ${CMAKE_CURRENT_BINARY_DIR}/groups/${group}.cpp)
  # g++ takes an included source for a header, in which a private type would be a mistake.
  set(text "#ifndef __clang__\n#pragma GCC diagnostic ignored \"-Wsubobject-linkage\"\n#endif\n")
  foreach(source IN ITEMS ${first} ${ARGN})
    # Many files call the name of their op kOp, so each gets another spelling of it.
    string(MAKE_C_IDENTIFIER kOp_${source} own)
    string(APPEND text "#define kOp ${own}\n#include \"${source}\"\n#undef kOp\n")
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT "@text@" @ONLY)
  foreach(property IN LISTS TENDRIL_SOURCE_FLAGS)
    get_property(value SOURCE ${first} PROPERTY ${property})
    set_property(SOURCE ${file} PROPERTY ${property} ${value})
  endforeach()
  set_property(SOURCE ${file} APPEND PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR})
  # g++ would spend a twelfth of its time on collecting garbage, to save a fifth of its memory.
  set_property(SOURCE ${file} APPEND PROPERTY COMPILE_OPTIONS
               $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=400000>)
  set(${variable} ${file} PARENT_SCOPE)
endfunction()

# Adds sources whose paths start at the current folder, and whose flags are already set.
function(tendril_add_sources target)
  if(NOT TENDRIL_UNITY_BUILD)
    target_sources(${target} PRIVATE ${ARGN})
    return()
  endif()
  set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER
               bash ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compile_group.sh ${CMAKE_CURRENT_SOURCE_DIR}
               ${CMAKE_CXX_COMPILER} ${CMAKE_CXX_COMPILER_LAUNCHER})

  set(groups)
  foreach(source IN LISTS ARGN)
    get_property(stands_alone SOURCE ${source} PROPERTY SKIP_UNITY_BUILD_INCLUSION)
    if(stands_alone)
      target_sources(${target} PRIVATE ${source})
      continue()
    endif()
    file(READ ${source} text)
    string(LENGTH "${text}" bytes)
    tendril_declared_names(names "${text}")
    tendril_family_of(family ${source} "${text}")

    # The file joins the family's first group that has room and none of its names.
    foreach(number RANGE 1 ${ARGC})
      set(group ${family}_${number})
      set(unshared "${names}")
      list(REMOVE_ITEM unshared "" ${names_${group}})
      if(NOT bytes_${group} GREATER TENDRIL_GROUP_BYTES AND "${unshared}" STREQUAL "${names}")
        break()
      endif()
    endforeach()
    list(APPEND groups ${group})
    list(APPEND sources_${group} ${source})
    list(APPEND names_${group} ${names})
    math(EXPR bytes_${group} "${bytes_${group}} + ${bytes}")
  endforeach()

  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    tendril_write_group(file ${group} ${sources_${group}})
    target_sources(${target} PRIVATE ${file})
  endforeach()
endfunction()
