# SPDX-License-Identifier: MIT
# The small programs that bench/run times. Each prints one figure.
foreach(name copy huge_pages register select threads)
  add_executable(bench-${name} ${name}.c)
  set_target_properties(bench-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()
target_link_libraries(bench-huge_pages PRIVATE PkgConfig::IBVERBS)
target_link_libraries(bench-register PRIVATE PkgConfig::IBVERBS ${CMAKE_DL_LIBS})
target_link_libraries(bench-select PRIVATE mrplan)
target_link_libraries(bench-threads PRIVATE PkgConfig::IBVERBS Threads::Threads ${CMAKE_DL_LIBS})
