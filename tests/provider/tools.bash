# SPDX-License-Identifier: MIT
# The shim's way of running stock programs, turned to the guest's device that VG_DEVICE names.
# shellcheck source=tests/shim/tools.bash
. "$(dirname "$0")/../shim/tools.bash"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

# rdma_cm picks the device by address, and siw can connect in no other way.
# shellcheck disable=SC2034 # The tests use them.
if [[ $VG_DEVICE == siw0 ]]; then
	address=198.18.1.1 perftest=(-F -d siw0 -R)
else
	address=198.18.0.1 perftest=(-F -d rxe0)
fi

checked() {
	timeout -k 5 "${seconds:-200}" verbguard run --device host --json findings.jsonl -- "$@"
}

await_server() {
	local tries
	for ((tries = 0; tries < 300; tries++)); do
		[[ $(ss -Htln "sport = :$port") || $(rdma resource show cm_id) == *LISTEN* ]] && return
		sleep 0.2
	done
}

pair() {
	both tcp "$@" -p PORT -- "$@" -p PORT $address
}

# summaries FILTER: the last run's summaries name this device alone, and satisfy a jq filter.
summaries() {
	if ! jq -se --arg device "$VG_DEVICE" 'map(select(.id == "summary"))
		| length > 0 and all(.devices == [$device] and .complete and .unchecked == 0) and ('"$1"')' \
		last.jsonl >/dev/null; then
		echo "FAILED  the summaries do not satisfy: $1"
		cat last.jsonl
		failures=$((failures + 1))
	fi
}
