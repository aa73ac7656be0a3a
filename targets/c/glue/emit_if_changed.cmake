# The build step of marvel_gen_add_controller. It runs `marvel-gen emit ARGUMENTS` unless the
# version, ARGUMENTS, PROBLEM and FILES are all as RECORD says they were at the last proof.
# Dates would miss an older problem moved into place, and an edit of the emitted code.

cmake_minimum_required(VERSION 3.19...3.25)

function(hash_files result)
  set(hashes "")
  foreach(path IN LISTS ARGN)
    get_filename_component(path "${path}" ABSOLUTE)
    if(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
      file(SHA256 "${path}" hash)
      string(APPEND hashes "${hash} ${path}\n")
    endif()
  endforeach()
  set(${result} "${hashes}" PARENT_SCOPE)
endfunction()

execute_process(COMMAND "${MARVEL_GEN}" --version OUTPUT_VARIABLE version
                COMMAND_ERROR_IS_FATAL ANY)
hash_files(problem "${PROBLEM}")
set(inputs "${version}${ARGUMENTS}\n${problem}")

if(EXISTS "${RECORD}")
  file(READ "${RECORD}" recorded)
  hash_files(outputs ${FILES})
  if(recorded STREQUAL "${inputs}${outputs}")
    return()
  endif()
endif()

execute_process(COMMAND "${MARVEL_GEN}" emit ${ARGUMENTS} RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "There is no proved code for ${PROBLEM}. The reason is above.")
endif()
hash_files(outputs ${FILES})
file(WRITE "${RECORD}" "${inputs}${outputs}")
