# SPDX-License-Identifier: MIT
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm)
include(${PROJECT_SOURCE_DIR}/cmake/Tests.cmake)
add_subdirectory(mrplan)
add_subdirectory(cli)
add_subdirectory(plan)
add_subdirectory(shim)
add_subdirectory(suite)
