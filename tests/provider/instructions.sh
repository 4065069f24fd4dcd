#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Counts the instructions that the layer adds to one request with one SGE, post and poll together.
set -euo pipefail

requests=100000
limit=120
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if ! grep -qE '^CMAKE_BUILD_TYPE:STRING=Rel' "$VG_BUILD/CMakeCache.txt" ||
	! grep -qx 'VERBGUARD_SANITIZE:STRING=' "$VG_BUILD/CMakeCache.txt" || [[ $(uname -m) != x86_64 ]]; then
	echo "skipped: the limit is for an optimised x86-64 build without sanitizers"
	exit 77
fi

# count API MRS QPS [OPTION]
count() {
	VG_DEVICE=host verbguard run --device host --error-exitcode 1 --log "$scratch/log" "${@:4}" -- \
		valgrind -q --tool=callgrind --toggle-collect=counted_loop \
		--callgrind-out-file="$scratch/out" "$VG_BUILD/tests/provider-count" "$1" $requests "$2" "$3"
	awk '$1 == "totals:" { print $2 }' "$scratch/out"
}

# In tenths of an instruction.
added() {
	local with without
	with=$(count "$@")
	without=$(count "$@" --no-checks)
	echo $(((with - without) * 10 / requests))
}

show() {
	printf '%-58s %3d.%d instructions added\n' "$1" $(($2 / 10)) $(($2 % 10))
}

few=$(added post 1 1)
many=$(added post 100000 1000)
batch=$(added batch 1 1)
show "ibv_post_send + ibv_poll_cq, 1 MR, 1 QP" "$few"
show "ibv_post_send + ibv_poll_cq, 100,000 MRs, 1,000 QPs" "$many"
show "ibv_wr_start .. ibv_wr_complete + ibv_poll_cq, 1 MR, 1 QP" "$batch"
grep -q "$requests sends" "$scratch/log"
((few > 0 && few <= limit * 10 && many * 10 <= few * 11))
