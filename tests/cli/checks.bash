# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# For the tests of the command. Each check runs the command once, and counts a failure.
failures=0

mismatch() {
	printf 'FAIL line %s: %s\n' "${BASH_LINENO[-2]}" "$1" >&2
	failures=$((failures + 1))
}

# says STATUS TEXT ARGUMENT...: the command exits with STATUS and prints TEXT somewhere.
says() {
	local output status=0
	output=$(verbguard "${@:3}" 2>&1) || status=$?
	[[ $status == "$1" && $output == *"$2"* ]] ||
		mismatch "wanted status $1 and '$2', got $status and: $output"
}

# gives STATUS FILTER ARGUMENT...: the same, where the JSON output satisfies a jq filter.
gives() {
	local output status=0
	output=$(verbguard "${@:3}" --json) || status=$?
	[[ $status == "$1" && $(jq "$2" <<<"$output") == true ]] ||
		mismatch "wanted status $1 and $2, got $status and: ${output:0:400}"
}
