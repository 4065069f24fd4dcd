#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Debian's perftest runs on the stock efa provider, and all its requests are checked.
# ctest: ON shim:efa SANDBOX LABELS slow
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
ignore_leaks

all_checked() {
	expect "summaries | length == 2 and any(.sends >= $1) and
		all(.devices == [\"efa_shim0\"] and .complete and .unchecked == 0)"
}

srd=(-F -c SRD -x 0)
for test in ib_{send,read}; do
	pair "${test}_bw" "${srd[@]}" -n 1000 -s 8192
	all_checked 1000
	pair "${test}_lat" "${srd[@]}" -n 50
	all_checked 50
	flags=--strict pair "${test}_bw" "${srd[@]}" -n 1000 -s 8192
done
pair ib_send_bw "${srd[@]}" -n 1000 -s 32 -I 32 -q 2
pair ib_send_bw -F -c UD -x 0 -n 500 -s 4096 -Q 1
all_checked 500
flags=--share-memory pair ib_read_bw "${srd[@]}" -n 1000
