#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# However a process ends, its summary is written and says how.
# ctest: ON host
# shellcheck source=tests/cli/subject.bash
. "$(dirname "$0")/subject.bash"

# The status of a process that another has waited for is kept from Linux 6.15 on.
status_is_kept() {
	printf '6.15\n%s\n' "$(uname -r)" | sort -CV
}

test_exit_in_a_signal_handler_takes_no_lock_and_no_memory() {
	seconds=60 records 0 'summaries | length == 40 and all(.complete and has("entries"))' \
		bash -ec 'for i in {1..40}; do cli-subject exit-in-handler; done'
	records 0 'summaries | length == 1' sh -ec 'cli-subject exit-in-handler-with-no-device; cli-subject'
}

test_exit_in_a_signal_handler_still_says_what_was_not_watched() {
	records 0 'one("summary").memory_watched == false' cli-subject exit-in-handler-when-blind
}

test_forked_job_that_calls__exit_is_complete() {
	records 0 'summaries | length == 2 and all(.complete and .mrs == 1)' cli-subject fork _exit
	not_logged incomplete
}

test_exit_by_a_raw_system_call_is_complete() {
	records 0 'one("summary").complete' cli-subject raw-exit
	not_logged incomplete
	! status_is_kept || records 0 'one("summary").complete' sh -c 'cli-subject raw-exit; true'
}

test_summary_of_a_crash_names_the_signal() {
	records 139 'one("summary") | .signal == "SIGSEGV" and .complete == false' cli-subject crash
	logged 'killed by SIGSEGV'
	records 0 'summaries | map(.complete) | sort == [false, true]' cli-subject fork crash
	! status_is_kept || logged 'killed by SIGSEGV'
}

test_summary_of_a_crash_does_not_wait_for_the_run_to_end() {
	start sh -c 'cli-subject crash; cli-subject ready await-go'
	await grep -q '"complete": false' records.jsonl || fail 'no summary yet'
	touch go
	ends 0
}

test_escapes_in_a_name_do_not_reach_the_terminal() {
	local odd=$'a\e[31m\nb'
	ln -s "$VG_BUILD/tests/cli-subject" "$odd"
	exits 139 --error-exitcode 9 "./$odd" error crash
	not_logged $'\e'
	logged 'summary of a\\x1b\[31m\\x0ab '
	logged 'in \./a\\x1b\[31m\\x0ab error crash'
}

run_tests "$@"
