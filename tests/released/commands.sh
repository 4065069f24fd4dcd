#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# What release 0.2 added: status, sweep and report, and the records of hangs, faults and crashes.
# ctest: ON shim
# shellcheck source=tests/cli/subject.bash
. "$(dirname "$0")/../cli/subject.bash"
# shellcheck source=tests/released/keys.bash
. "$here/keys.bash"

test_status_keeps_its_keys() {
	start cli-subject receives send ready sleep
	comes_to_show "$words"'numbers("pid") and texts("command") and truths("stopped") and
		(.qps[0] | hexes("qp peer_qp") and texts("device type state peer_address waiting") and
			numbers("sends_outstanding recvs_posted") and holds("oldest_send oldest_recv";
				hexes("wr_id") and texts("opcode") and numbers("age_ms") and has_stack)) and
		(.cqs | each_has(numbers("cq completions") and texts("device") and
			truths("armed polled_in_vain"))) and
		(.threads | each_has(numbers("thread age_ms") and texts("call") and has_stack))'
	kill "$launcher"
	ends 143
}

stalls() {
	start "$@" cli-subject send ready await-go
	await grep -q '"stalled"' records.jsonl || fail 'it never stalled'
	touch go
	ends 0
}

test_hang_timeout_is_a_flag_and_a_key() {
	stalls --hang-timeout 0.1
	VERBGUARD_OPTIONS+=:hang-timeout=0.1 stalls
}

test_summary_says_how_a_process_ended() {
	records 139 'one("summary") | .signal == "SIGSEGV" and .complete == false' cli-subject crash
	start sh -c 'cli-subject ready await-go & until [ -e ready ]; do sleep 0.05; done'
	ends 0
	expect 'one("summary").running == true'
	touch go && await gone "$pid"
}

test_finding_names_its_peer() {
	exits 0 cli-subject child-posts
	expect "$words"'each("after-fork") | each_has(numbers("peer_pid"))'
}

test_listed_fault_can_be_injected() {
	VERBGUARD_OPTIONS+=:list-faults=1 exits 0 released-program 1
	expect "$words"'each("fault-site") | each_has(texts("fault call host") and numbers("pid") and has_stack)'
	records 0 'one("injected") and one("program").result != 0' \
		--inject "$(jq -rs 'map(select(.call == "ibv_reg_mr")) | last.fault' records.jsonl)" released-program 1
}

test_faults_keep_their_forms() {
	local fault
	for fault in ibv_reg_mr=ENOMEM post_send.rxe_shim0=EINVAL@2 poll_cq=EIO@2+ wc=RETRY_EXC_ERR@10% \
		delay=5ms@2s port=down@1s port=up@2s device=fatal@1s rdma_connect=EIO@stack-a238b3b4; do
		says 0 'never fired' run --device shim --inject $fault true
	done
}

test_sweep_keeps_its_status() {
	says 1 'got an error' sweep --device shim "$VG_BUILD/examples/reconnect"
}

test_report_keeps_its_flags() {
	exits 0 cli-subject error
	says 0 'error: [sge-bounds]' report --format text records.jsonl
	says 0 '"ruleId": "sge-bounds"' report --format sarif records.jsonl
	says 0 '<failure' report --format junit records.jsonl
	says 0 '::error ' report --format github records.jsonl
	says 1 sge-bounds report --fail-on error - <records.jsonl
	says 0 '1 suppressed' report --fail-on error --suppress <(echo 'sge-*:error') records.jsonl
}

run_tests "$@"
