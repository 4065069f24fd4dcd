# SPDX-License-Identifier: MIT
# How tests are declared. A test exits with 77 to skip, after it has said why.

# A cmocka program in build/tests, with the lines that findings should name left in place.
function(verbguard_test_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(${name} PRIVATE -g)
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA Threads::Threads)
endfunction()

# verbguard_test(NAME [ON host|shim|rxe0|siw0...] [TIMEOUT seconds] [LABELS ...] COMMAND ...)
#
# One test for each place, named NAME.PLACE and labelled with it; rxe0 and siw0 are also labelled
# "guest" and share one boot. The command finds VG_BUILD and VG_DEVICE in its environment, and
# build/bin first in its PATH. A program's path is written $<TARGET_FILE:name>. In a sanitizer's
# build, VG_SANITIZER_RUNTIME is what to preload where the launcher does not.
function(verbguard_test name)
  cmake_parse_arguments(ARG "" "TIMEOUT" "ON;LABELS;COMMAND" ${ARGN})
  if(NOT ARG_ON)
    set(ARG_ON host)
  endif()
  if(NOT ARG_TIMEOUT)
    set(ARG_TIMEOUT 300)
  endif()
  foreach(place ${ARG_ON})
    set(command ${PROJECT_SOURCE_DIR}/tests/with-build ${PROJECT_BINARY_DIR} ${place} ${ARG_COMMAND})
    if(VERBGUARD_SANITIZER_RUNTIME)
      list(PREPEND command env VG_SANITIZER_RUNTIME=${VERBGUARD_SANITIZER_RUNTIME})
    endif()
    if(place MATCHES "^(rxe0|siw0)$")
      add_test(NAME ${name}.${place} COMMAND ${GUEST} exec ${GUEST_STATE} ${command})
      set_tests_properties(${name}.${place} PROPERTIES
        FIXTURES_REQUIRED guest RESOURCE_LOCK guest LABELS "guest;${place};${ARG_LABELS}")
    else()
      add_test(NAME ${name}.${place} COMMAND ${command})
      set_tests_properties(${name}.${place} PROPERTIES LABELS "${place};${ARG_LABELS}")
    endif()
    set_tests_properties(${name}.${place} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT ${ARG_TIMEOUT})
  endforeach()
endfunction()

set(GUEST ${PROJECT_SOURCE_DIR}/tests/guest/guest)
set(GUEST_STATE ${PROJECT_BINARY_DIR}/guest)
add_test(NAME guest-start
  COMMAND ${GUEST} start ${GUEST_STATE} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
add_test(NAME guest-stop COMMAND ${GUEST} stop ${GUEST_STATE})
set_tests_properties(guest-start PROPERTIES FIXTURES_SETUP guest LABELS guest TIMEOUT 1200)
set_tests_properties(guest-stop PROPERTIES FIXTURES_CLEANUP guest LABELS guest)
