# SPDX-License-Identifier: MIT
add_library(rig STATIC base.c cm.c findings.c pair.c post.c process.c scenario.c)
target_link_libraries(rig PUBLIC
  PkgConfig::IBVERBS PkgConfig::RDMACM PkgConfig::JANSSON PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
target_compile_options(rig PUBLIC -g -fno-optimize-sibling-calls)
