# SPDX-License-Identifier: MIT
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

# Findings name files and lines whatever the build type.
add_executable(wrong-key wrong-key.c)
target_compile_options(wrong-key PRIVATE -g)
target_link_libraries(wrong-key PRIVATE PkgConfig::IBVERBS)

# It names the headers as they are installed.
configure_file(../providers/verbguard/verbguarddv.h include/infiniband/verbguarddv.h COPYONLY)
add_executable(query-mr query-mr.c)
target_include_directories(query-mr PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include ../libmrplan)
target_link_libraries(query-mr PRIVATE mrplan verbguard PkgConfig::IBVERBS)
