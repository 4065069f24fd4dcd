#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The stock libibverbs loads the layer as a plugin, with nothing preloaded.
# ctest: ON rxe0 siw0 LABELS slow
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
ignore_leaks

plugin=$VG_BUILD/lib/libverbguard
export VERBGUARD_OPTIONS=json=records.jsonl

try() {
	pair ib_read_bw "${perftest[@]}" -n 20
	summaries 'length == 2 and any(.sends >= 20)'
	run "$VG_BUILD/tests/provider-dlopen" libibverbs.so.1 "$VG_DEVICE"
	summaries 'all(.mrs == 1 and .recvs == 1)'
}

echo "by the launcher"
try

if [[ -z ${VG_SANITIZER_RUNTIME:-} ]]; then
	echo "bypassed by RTLD_DEEPBIND, which no sanitizer allows"
	DEEPBIND=$(echo /usr/lib/*/libibverbs/lib"${VG_DEVICE%0}"-rdmav*.so) \
		run "$VG_BUILD/tests/provider-dlopen" libibverbs.so.1 "$VG_DEVICE"
	expect 'map(.id) == ["not-attached", "summary"]'
fi

echo "by RDMAV_DRIVERS"
launch() {
	LD_PRELOAD=${VG_SANITIZER_RUNTIME:-} RDMAV_DRIVERS=$plugin timeout -k 5 200 "$@"
}
try

# libibverbs reads the folder in no set order, so the vendors may be loaded before or after.
for order in 'verbguard rxe siw' 'rxe siw verbguard'; do
	echo "by a .driver file: $order"
	mkdir -p drivers
	for driver in $order; do echo "driver ${driver/verbguard/$plugin}"; done >drivers/all.driver
	launch() {
		# shellcheck disable=SC2016
		LD_PRELOAD=${VG_SANITIZER_RUNTIME:-} timeout -k 5 200 unshare -m sh -c 'mount --bind drivers /etc/libibverbs.d && exec "$@"' - "$@"
	}
	try
done
