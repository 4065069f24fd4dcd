# SPDX-License-Identifier: MIT
# Runs stock programs on the shim with the layer on. Any error or warning finding is a failure.

# The stock programs leak, which is not under test.
export ASAN_OPTIONS=detect_leaks=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
failures=0
flags=()

checked() {
	timeout -k 5 120 verbguard run --device shim --json findings.jsonl "${flags[@]}" -- "$@"
}

no_findings() {
	jq -se 'any(has("sends")) and all(.severity != "error" and .severity != "warning")' \
		findings.jsonl >/dev/null
}

verdict() {
	if (($1 == 0)) && no_findings; then
		echo "ok      ${*:2}"
	else
		echo "FAILED  ${*:2}"
		tail -n 30 ./*.log
		failures=$((failures + 1))
	fi
	mv findings.jsonl last.jsonl
}

alone() {
	local status=0
	checked "$@" >client.log 2>&1 || status=$?
	verdict $status "$@"
}

free_port() {
	local port=$((10000 + RANDOM % 20000))
	while [[ -n $(ss -Htan "sport = :$port") ]]; do port=$((port + 1)); done
	echo $port
}

# Programs that meet through rdma_cm listen where ss cannot see, and the shim lets their client wait.
await_server() {
	local tries
	for ((tries = 0; tries < 600; tries++)); do
		[[ -n $(ss -Htln "sport = :$port") ]] && return
		[[ $meeting == cm && -n $(compgen -G "$VG_SHIM_DIR/*.socket") ]] && return
		sleep 0.02
	done
}

# both tcp|cm SERVER... -- CLIENT...: PORT in either command becomes a free port.
both() {
	local meeting=$1 port server=() server_pid status=0
	port=$(free_port)
	shift
	while [[ $1 != -- ]]; do
		server+=("${1/PORT/$port}")
		shift
	done
	shift
	checked "${server[@]}" >server.log 2>&1 &
	server_pid=$!
	await_server
	checked "${@/PORT/$port}" >client.log 2>&1 || status=$?
	((status == 0)) || pkill -P $server_pid
	wait $server_pid || status=$?
	verdict $status "${server[@]}"
}

# A program whose client is its server's command and an address.
pair() {
	local meeting=tcp
	[[ " $* " == *" -R "* ]] && meeting=cm
	both $meeting "$@" -p PORT -- "$@" -p PORT 127.0.0.1
}

finish() {
	((failures == 0))
}
