# SPDX-License-Identifier: MIT
add_library(srd-rig STATIC srd.c)
target_link_libraries(srd-rig PUBLIC rig PkgConfig::EFA)

verbguard_test(efa-entries ON shim:efa COMMAND ${PROJECT_SOURCE_DIR}/tests/sandbox
  ${CMAKE_CURRENT_SOURCE_DIR}/entries.sh $<TARGET_FILE:plan-register>)
