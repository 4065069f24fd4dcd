#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# --profile: each mistake gets its advice, and its corrected twin none.
# ctest: ON shim
# shellcheck source=tests/cli/subject.bash
. "$(dirname "$0")/subject.bash"

advice='map(select(.id | startswith("slow-")))'

# advised CASE RULE REGEX
advised() {
	run --profile cli-slow "$1"
	expect "$advice | map(.id) == [\"$2\"] and (.[0].message | test(\"$3\"))"
	run --profile cli-slow "$1" ok
	expect "$advice == [] and any(.id == \"profile\")"
}

test_each_mistake_is_named_and_its_twin_is_not() {
	advised same_buffer slow-registration '399 of 400 registrations'
	advised one_use slow-registration '400 of 400 MRs'
	advised read_depth slow-depth '2,048 RDMA_READs were queued up to 64 deep.*pair.c.* is 1 of'
	advised one_in_flight slow-depth 'only when the one before had completed'
	advised small_mtu slow-path 'is 256 where'
	advised small_posts slow-posts '2,048 were signaled(.|\\n)*2,048 were not inline(.|\\n)*not chained'
	advised one_line slow-contention 'several QPs take turns'
	advised many_qps slow-path 'round 1,200 QPs'
	advised shared_qp slow-contention 'had to wait'
}

test_repeats_among_many_buffers_are_all_counted() {
	run --profile cli-slow many_buffers
	expect 'one("slow-registration") | .message | test("1,000 of 2,000 registrations")'
}

test_a_ping_pong_is_not_told_to_batch() {
	run --profile cli-slow ping_pong
	expect "$advice == []"
	flags=--profile pair ib_write_lat -F -n 300 -I 0
	expect "$advice == []"
	run --profile cli-slow memory_ping_pong
	expect "$advice == []"
	run --profile cli-slow prompt_ping_pong
	expect "$advice == []"
	run --profile cli-slow remote_calls
	expect "$advice == []"
}

test_a_loop_that_awaits_each_read_is_no_stream() {
	run --profile cli-slow pointer_chase
	expect "$advice == []"
}

test_the_one_signaled_request_of_a_burst_is_not_blamed() {
	run --profile cli-slow last_signaled
	expect "$advice"' | length > 0 and all(.message | test("signaled") | not)'
}

test_the_head_of_a_mixed_chain_is_not_told_to_chain() {
	run --profile cli-slow mixed_chain
	expect "$advice"' | all(.id != "slow-posts")'
	logged 'WRITE +1,600 .* 0% +0% +100% '
}

test_aborted_requests_are_not_counted() {
	run --profile cli-slow aborted
	expect 'any(.count == 40 and .chained == 40 and .in_flight == 100) and any(.uses == 40)'
}

test_calls_on_one_line_are_not_taken_for_processes() {
	run --profile cli-slow one_counter
	expect "$advice == []"
}

test_receives_do_not_crowd_out_sends() {
	jq -nc '{id: "profile", operation: "SEND", count: 1},
		(range(20) | {id: "profile", operation: "RECV", count: 4096, backtrace: ["f\(.)"]})' >many.jsonl
	says 0 'SEND  ' report many.jsonl
}

test_a_library_without_source_is_not_told_to_chain() {
	jq -nc '{id: "profile", advised: false, operation: "SEND", count: 999, streamed: 999,
		streamed_unchained: 999, backtrace: ["send (libuct.so.0+0x10)", "main (a.c:1)"]}' >mpi.jsonl
	says 0 'profile of 1' report --fail-on slow-posts mpi.jsonl
	sed 's/libuct.so.0+0x10/a.c:9/' mpi.jsonl >own.jsonl
	says 1 '999 were not chained' report --fail-on slow-posts own.jsonl
}

test_callers_of_a_wrapper_are_told_apart() {
	run --profile cli-slow small_posts
	logged 'WRITE +2,048 +64K +32 +100% +0% +0% +32/64 .* wrapper \(slow.c:[0-9]+\) <- bursts'
	logged 'WRITE +2,048 +64K +32 +12% +100% +100% +32/64 .* wrapper \(slow.c:[0-9]+\) <- small_posts'
}

# told HABITS COMMAND...: perftest sends inline only on a NIC that it knows.
told() {
	device=shim:mlx5 flags=--profile pair "${@:2}" -F
	expect "$advice | map(.message) | join(\" \") |
		[scan(\"signaled|not inline|not chained|max_rd_atomic|path_mtu\")] | unique | join(\",\") == \"$1\""
}

test_flags_of_perftest_switch_the_advice() {
	need ib_write_bw
	told 'not chained,not inline,signaled' ib_write_bw -s 64 -n 2048 -Q 1
	told 'not chained,not inline' ib_write_bw -s 64 -n 2048 -Q 32
	told 'not chained' ib_write_bw -s 64 -n 2048 -Q 32 -I 64
	told '' ib_write_bw -s 64 -n 2048 -Q 32 -I 64 -l 32
	told 'max_rd_atomic,path_mtu' ib_read_bw -n 500 -o 1 -m 256
	told '' ib_read_bw -n 500
}

test_gates_and_suppressions_apply() {
	exits 1 --profile --fail-on slow-depth cli-slow read_depth
	logged 'this run fails because of'
	echo 'slow-depth:read_depth' >known
	exits 0 --profile --fail-on slow-depth --suppress known cli-slow read_depth
	logged 'known suppressed 1 finding'
	says 2 'needs --profile' run --fail-on slow-depth true
}

test_example_of_the_manual_gets_its_two_pieces() {
	run --profile "$VG_BUILD/examples/fetch-pages"
	expect "$advice | map(.id) == [\"slow-registration\", \"slow-depth\"]"
}

test_a_kill_keeps_the_profile() {
	records 137 'one("slow-depth") | .frames[0].function == "wrapper"' --profile cli-slow killed
}

test_report_advises_ranks_without_a_launcher_and_shows_the_odd_one() {
	LD_PRELOAD=$(verbguard run --device shim printenv LD_PRELOAD 2>/dev/null) \
	VERBGUARD_OPTIONS=$VERBGUARD_OPTIONS:profile=1:json=$PWD/one.jsonl "$VG_BUILD/tests/cli-slow" read_depth
	for rank in 0 1 2 3; do
		jq -c ".pid = 100 + $rank | .rank = $rank | if $rank == 2 and .timed then .nanoseconds *= 9 else . end" one.jsonl
	done >ranks.jsonl
	says 1 '8,192 RDMA_READs were queued' report --fail-on slow-depth ranks.jsonl
	says 0 'one stands out: rank 2, pid 102' report ranks.jsonl
	says 0 '1 info, from 4 processes' report ranks.jsonl
}

run_tests "$@"
