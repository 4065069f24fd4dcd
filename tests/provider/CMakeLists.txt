# SPDX-License-Identifier: MIT
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
set(checked ${CMAKE_CURRENT_SOURCE_DIR}/checked)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Linked to an empty libibverbs, the mock's imports have no version, so it runs on every release.
add_library(nameplate SHARED nameplate.c)
set_target_properties(nameplate PROPERTIES NO_SONAME ON)
target_link_options(nameplate PRIVATE LINKER:-soname,libibverbs.so.1)
add_library(mock SHARED mock_device.c mock_queues.c)
set_target_properties(mock PROPERTIES SKIP_BUILD_RPATH ON)
target_include_directories(mock SYSTEM PRIVATE ${IBVERBS_INCLUDE_DIRS})
add_dependencies(mock nameplate)
target_link_libraries(mock PRIVATE $<TARGET_FILE:nameplate>)
target_link_options(mock PRIVATE LINKER:--no-as-needed)

add_library(scenario STATIC pair.c scenario.c)
target_link_libraries(scenario PUBLIC
  mock PkgConfig::IBVERBS PkgConfig::RDMACM PkgConfig::JANSSON PkgConfig::CMOCKA ${CMAKE_DL_LIBS})
target_compile_options(scenario PUBLIC -g -fno-optimize-sibling-calls)

function(scenarios name)
  verbguard_test_program(provider-${name} ${name}.c)
  target_link_libraries(provider-${name} PRIVATE scenario)
  verbguard_test(provider-${name} ON ${ARGN} LABELS provider
    COMMAND ${checked} $<TARGET_FILE:provider-${name}>)
endfunction()

scenarios(requests shim rxe0 siw0)
scenarios(queues shim rxe0 siw0)
scenarios(lifetimes shim rxe0)
scenarios(refusals host shim rxe0)
scenarios(hardware host)
scenarios(direct host)
scenarios(load host shim)
