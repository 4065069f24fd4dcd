# SPDX-License-Identifier: MIT
add_library(stand-in OBJECT libc.c commands.c methods.c drivers.c driver_mlx5.c)
target_link_libraries(stand-in PUBLIC rig)

foreach(name dmabuf latecomer)
  add_library(vendors-${name} MODULE ${name}.c)
  set_target_properties(vendors-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(vendors-${name} PRIVATE PkgConfig::MLX5 PkgConfig::IBVERBS)
endforeach()
add_dependencies(vendors-mlx5 vendors-dmabuf)
add_dependencies(vendors-direct vendors-latecomer)

# ThreadSanitizer maps memory through these before it is ready to be called.
if(VERBGUARD_SANITIZE MATCHES thread)
  set_property(SOURCE libc.c PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)
endif()
