#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# sequence.sh PROGRAM: a random sequence gives the same bytes and statuses on rxe and on the shim.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The statuses in which rxe departs from the verbs rules. verbguard-shim(7) lists them.
as_the_rules_say() {
	sed -E -e '/^send (lkey|local-range) /s/local QP operation error|Work Request Flushed Error/local protection error/' \
		-e '/^receive receive-key /s/local QP operation error/local protection error/' \
		-e '/^receive short-receive /s/local QP operation error/local length error/' \
		-e '/^send short-receive /s/remote operation error/remote invalid request error/'
}

for seed in 1 2 3; do
	"$1" $seed 400 | as_the_rules_say >"$work/rxe"
	VG_DEVICE=shim verbguard run --device shim --no-checks -- "$1" $seed 400 >"$work/shim"
	diff -u "$work/rxe" "$work/shim" | head -n 40
	echo "seed $seed: $(grep -vc ^memory "$work/shim") completions agree," \
		"$(grep -c error "$work/shim") of them errors"
done
