#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Counts the instructions that the layer adds to each shape of request over the real libmlx5, post
# and poll together, and holds them against the budgets in count.c.
# ctest: ON shim:mlx5
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"

if ! grep -qE -- '-O[23] .*/verbs/post_send\.c' "$VG_BUILD/compile_commands.json" ||
	! grep -qx 'VERBGUARD_SANITIZE:STRING=' "$VG_BUILD/CMakeCache.txt" || [[ $(uname -m) != x86_64 ]]; then
	skip 'the budgets are for an optimised x86-64 build without sanitizers'
fi
need valgrind

# count NAME [OPTION]: leaves the Nth shape's count in NAME.N.
count() {
	verbguard run --device "$device" --error-exitcode 1 --log "$1.log" --json "$1.jsonl" "${@:2}" -- \
		valgrind -q --tool=callgrind --instr-atstart=no --collect-atstart=no --fair-sched=yes \
		--callgrind-out-file="$1" "$VG_BUILD/tests/provider-count" >"$1.shapes"
}

total() {
	awk '$1 == "summary:" { print $2 }' "$1"
}

count bare --no-checks &
count records
wait $!
expect 'findings == [] and (one("summary") | .sends > 0 and .recvs > 0 and .unchecked == 0)'

added=()
while read -r requests budget name; do
	part=$((${#added[@]} + 1))
	each=$((($(total records.$part) - $(total bare.$part) + requests / 2) / requests))
	added+=("$each")
	printf '%-50s %4d instructions added\n' "$name" $each
	((each > 0 && each <= budget)) || fail "$name: the budget is $budget"
done <records.shapes
((added[-1] * 10 <= added[0] * 11)) || fail 'many objects cost a tenth more than one'
