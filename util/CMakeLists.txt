# SPDX-License-Identifier: MIT
add_library(vg_util OBJECT
  abandon.c
  clock.c
  fd.c
  files.c
  hugepages.c
  imports.c
  iommu.c
  json.c
  loader.c
  maps.c
  network.c
  options.c
  poison.c
  process.c
  size.c
  sleeper.c
  stack.c
  sysfs.c
  text.c
  threads.c
  typography.c
  unscanned.c)
