#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Valgrind called delivered bytes uninitialised and the shim's thread a leak, and missed real leaks.
# A forked child never ended.
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
need valgrind
checked=(valgrind -q "${high_heap[@]}" --error-exitcode=9 --leak-check=full
	'--show-leak-kinds=definite,indirect,possible' '--errors-for-leak-kinds=definite,indirect'
	--fullpath-after= "$VG_BUILD/tests/shim-checked_memory")

exits 0 --no-checks "${checked[@]}"
# libibverbs has possible leaks of its own.
! grep -E '/shim/[a-z]+/|allocate_dtv' client.log || fail 'Valgrind blames the shim' client.log

exits 9 --no-checks "${checked[@]}" leak
logged '12,345 bytes in 1 blocks are indirectly lost'
for call in ibv_reg_mr ibv_create_qp ibv_create_cq; do
	logged "$call"
done

exits 0 --no-checks valgrind -q "$VG_BUILD/tests/shim-checked_memory" fork
