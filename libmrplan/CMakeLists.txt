# SPDX-License-Identifier: MIT
add_library(mrplan SHARED blocks.c layout.c map.c probe.c scatter.c select.c)
set_target_properties(mrplan PROPERTIES
  VERSION 1.0.${PROJECT_VERSION} SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libmrplan.map)
target_compile_definitions(mrplan PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(mrplan PRIVATE Threads::Threads)
target_link_options(mrplan PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libmrplan.map)
