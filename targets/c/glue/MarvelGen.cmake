# CMake functions for marvel-gen. To load them:
#
#   find_program(MARVEL_GEN marvel-gen REQUIRED)
#   execute_process(COMMAND "${MARVEL_GEN}" glue cmake OUTPUT_VARIABLE glue
#                   OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
#   include("${glue}")

cmake_policy(VERSION 3.19...3.25)
find_program(MARVEL_GEN marvel-gen REQUIRED)

# marvel_gen_add_controller(<target> PROBLEM <file or built-in> [NAME <name>]
#                           [NUMBERS <format>] [BRANCHES <hard|smooth>] [TIMEOUT <seconds>])
#
# Compiles the proved controller into <target>, or fails its build with the reason. If there is no
# such target yet, it becomes a static library.
function(marvel_gen_add_controller target)
  _marvel_gen_parse(PROBLEM "NAME;NUMBERS;BRANCHES;TIMEOUT" "${ARGN}")
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "The controller is C. Add C to the languages of project().")
  endif()
  _marvel_gen_name(name "${arg_PROBLEM}" "${arg_NAME}")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/marvel-gen/${target}/${name}")
  set(code "${folder}/${name}.c" "${folder}/${name}.h")
  set(files ${code} "${folder}/${name}.cert.json")
  set(arguments "${arg_PROBLEM}" --target c --output "${folder}" --name "${name}" ${options})

  # This runs in every build, since only contents can tell whether the proof still stands.
  add_custom_target(${target}_prove_${name}
    COMMAND "${CMAKE_COMMAND}" "-DMARVEL_GEN=${MARVEL_GEN}" "-DPROBLEM=${arg_PROBLEM}"
            "-DARGUMENTS=${arguments}" "-DFILES=${files}" "-DRECORD=${folder}/${name}.record"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/emit_if_changed.cmake"
    BYPRODUCTS ${files}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Checking that ${name} is proved"
    VERBATIM)

  if(NOT TARGET ${target})
    add_library(${target} STATIC)
  endif()
  add_dependencies(${target} ${target}_prove_${name})
  target_sources(${target} PRIVATE ${code})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  set_source_files_properties(${code} TARGET_DIRECTORY ${target} PROPERTIES GENERATED TRUE)
endfunction()

# marvel_gen_add_check(<test> DIRECTORY <folder that emit wrote> [TIMEOUT <seconds>])
#
# Adds a CTest test that proves committed code again, for the problem as it is now.
function(marvel_gen_add_check test)
  _marvel_gen_parse(DIRECTORY TIMEOUT "${ARGN}")
  add_test(NAME ${test} COMMAND "${MARVEL_GEN}" check "${arg_DIRECTORY}" ${options}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()

# Sets arg_KEYWORD for each keyword, and `options` to what they mean on the command line.
function(_marvel_gen_parse required optional words)
  cmake_parse_arguments(arg "" "${required};${optional}" "" ${words})
  if(NOT DEFINED arg_${required} OR DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    list(JOIN words " " given)
    list(JOIN optional ", " others)
    message(FATAL_ERROR "Expected ${required} and optionally ${others}, each with one value, "
                        "but got: ${given}")
  endif()
  set(options "")
  foreach(keyword IN LISTS required optional)
    set(arg_${keyword} "${arg_${keyword}}" PARENT_SCOPE)
    if(DEFINED arg_${keyword} AND keyword MATCHES "NUMBERS|BRANCHES|TIMEOUT")
      string(TOLOWER "--${keyword}" flag)
      list(APPEND options ${flag} "${arg_${keyword}}")
    endif()
  endforeach()
  set(options "${options}" PARENT_SCOPE)
endfunction()

# The name given, or else the problem's own, which an edit of the problem may change.
function(_marvel_gen_name result problem name)
  if(name STREQUAL "")
    execute_process(COMMAND "${MARVEL_GEN}" glue name "${problem}"
                    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
                    OUTPUT_VARIABLE name OUTPUT_STRIP_TRAILING_WHITESPACE
                    COMMAND_ERROR_IS_FATAL ANY)
    get_filename_component(file "${problem}" ABSOLUTE)
    if(EXISTS "${file}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    endif()
  endif()
  set(${result} "${name}" PARENT_SCOPE)
endfunction()
