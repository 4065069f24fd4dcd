# SPDX-License-Identifier: MIT
add_library(vg_rules STATIC rules.c)

# What planning knows of memory, apart from verbs, so that it can be tested against the kernel.
add_library(vg_paging STATIC plan_advice.c plan_huge.c plan_predict.c)
target_link_libraries(vg_paging PUBLIC mrplan vg_util)
