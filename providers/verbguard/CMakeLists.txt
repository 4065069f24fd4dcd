# SPDX-License-Identifier: MIT
add_library(vg_rules STATIC rules.c)
