# SPDX-License-Identifier: MIT
add_library(vg_util STATIC options.c)
target_link_libraries(vg_util PUBLIC Threads::Threads)
