# SPDX-License-Identifier: MIT
cmake_minimum_required(VERSION 3.16)
project(verbguard VERSION 0.1.0 LANGUAGES C)

include(GNUInstallDirs)
include(CTest)
include(cmake/Compiler.cmake)
include(cmake/Layout.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET libibverbs)

add_subdirectory(libmrplan)
add_subdirectory(util)
add_subdirectory(providers/verbguard)
add_subdirectory(shim)
add_subdirectory(cli)
include(cmake/Install.cmake)
add_subdirectory(man)

if(BUILD_TESTING)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
