#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Looping a short ib_read_bw once crashed hosts, by releasing more pages than had been pinned.
set -uo pipefail
# shellcheck source=tests/provider/tools.bash
. "$(dirname "$0")/tools.bash"

mark="verbguard-test-$$-$RANDOM"
echo "$mark" >/dev/kmsg
for ((round = 0; round < 50; round++)); do
	pair ib_read_bw "${perftest[@]}" -n 5
done
dmesg | sed -n "/$mark/,\$p" >kernel.txt
grep -q "$mark" kernel.txt && ! grep -E 'WARNING|BUG|Oops' kernel.txt && finish
