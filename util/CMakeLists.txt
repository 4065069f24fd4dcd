# SPDX-License-Identifier: MIT
add_library(vg_util STATIC
  drivers.c
  hugepages.c
  imports.c
  iommu.c
  json.c
  options.c
  record.c
  size.c
  sysfs.c
  tally.c)
target_link_libraries(vg_util PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# Shared, so that the provider and the shim have one watcher between them.
verbguard_private_library(verbguard-watch watch.map watch.c watch_hooks.c watch_pages.c)
target_link_libraries(verbguard-watch PRIVATE vg_util)
