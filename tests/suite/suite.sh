#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Runs rdma-core's own test suite, and compares two runs test by test.
#
#   suite.sh record DEVICE [LAUNCHER...]             prints the verdicts
#   suite.sh same BASELINE DEVICE [LAUNCHER...]      every verdict is the baseline's
#   suite.sh no-worse BASELINE DEVICE [LAUNCHER...]  what passed passes, and nothing new fails
#
# A BASELINE of - is read from standard input.
set -euo pipefail
installed=/usr/share/doc/rdma-core/tests
# The interpreter that Debian's python3-pyverbs is for.
python=/usr/bin/python3

if [[ ! -f $installed/run_tests.py ]]; then
	echo "rdma-core's tests are not in $installed: install python3-pyverbs, with its documentation" >&2
	exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

record() {
	cp -rL $installed "$work"
	find "$work" -name '*.gz' -exec gunzip {} +
	# The interpreter leaks, which is not under test.
	ASAN_OPTIONS=detect_leaks=0 "${@:2}" $python "$(dirname "$0")/verdicts.py" "$work/tests" \
		"$work/verdicts" --dev "$1" >"$work/log" 2>&1 </dev/null || {
		tail -n 30 "$work/log" >&2
		return 1
	}
}

compare() {
	awk -F '\t' -v mode="$1" '
		FILENAME == ARGV[1] { before[$1] = $2; next }
		{ after[$1] = $2; reason[$1] = $3; count[$2]++ }
		END {
			for (test in before) {
				passed += before[test] == "pass"
				if (after[test] == before[test])
					continue
				worse = before[test] == "pass" || after[test] == "fail" || !after[test]
				bad = worse || mode == "same"
				failures += bad
				print bad ? "DIFFERS" : "better ", test, before[test], "->", after[test], reason[test]
			}
			printf "%d pass, %d skip, %d fail; %d pass in the baseline\n",
				count["pass"], count["skip"], count["fail"], passed
			exit failures || !passed
		}' "$work/baseline" "$work/verdicts"
}

case $1 in
record)
	record "${@:2}"
	cat "$work/verdicts"
	;;
same | no-worse)
	cat "$2" >"$work/baseline"
	record "${@:3}"
	compare "$1"
	;;
*) exit 2 ;;
esac
