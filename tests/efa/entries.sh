#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# EFA's best known failure: memory registers up to a size, fails one page past it, and --huge-pages
# cures that. The real budget takes 96 GiB to fill, so this has a smaller one.
#
# usage: entries.sh PLAN-REGISTER
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
register=$1
ignore_leaks
need_huge_pages

run ibv_devinfo -v
logged "max_mr_size:\s+$(printf %#x $((96 << 30)))"

VERBGUARD_OPTIONS+=:shim-entries=1023
run -- "$register" mib=3 tail=$((255 * 4096)) small touch
expect 'one("asked") | size == [12, 1023]'
run -- "$register" mib=4 small touch
expect 'one("refused").errno == 12'
logged 'mr-entries'
logged 'needs 1024 entries of 4 KiB'
run --huge-pages -- "$register" mib=4 small touch
expect '(one("asked") | size == [21, 2]) and each("mr-entries") == []'
