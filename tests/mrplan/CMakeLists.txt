# SPDX-License-Identifier: MIT
foreach(name arguments oracle probe regressions vectors)
  verbguard_test_program(mrplan-${name} ${name}.c)
  target_link_libraries(mrplan-${name} PRIVATE mrplan)
  verbguard_test(mrplan-${name} LABELS mrplan
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:mrplan-${name}>)
endforeach()
