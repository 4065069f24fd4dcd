# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# shellcheck disable=SC2034 # The tests use the variables.
# What every shell test sources. The test goes on in an empty folder, $scratch, which is removed at
# its end. A check that fails says so and lets the test go on; any other command that fails ends it.
set -Eeuo pipefail

here=$(dirname "$(realpath "$0")")
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
scratch=$(mktemp -d)
chmod 755 "$scratch"
cd "$scratch"

# ---- Verdicts

cleanup=:
stopped_at=

# at_exit CODE: runs when the test ends, however it does.
at_exit() {
	cleanup="$1; $cleanup"
}

conclude() {
	local status=$?
	((status == 0 || status == 77)) || echo "${stopped_at:-FAIL}" >&2
	set +e
	jobs -p | xargs -r kill 2>/dev/null
	eval "$cleanup"
	[[ ! -e $scratch/.failed ]] || status=1
	rm -rf --one-file-system "$scratch"
	exit $status
}
trap 'stopped_at="FAIL at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND"' ERR
trap conclude EXIT

# fail MESSAGE [FILE...]: shows each file. It counts in a subshell too.
fail() {
	echo "FAIL at line ${BASH_LINENO[-2]}: $1" >&2
	(($# == 1)) || tail -v -n +1 "${@:2}" >&2 || true
	: >"$scratch/.failed"
}

skip() {
	echo "skipped: $*" >&2
	exit 77
}

need() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

# step TITLE COMMAND...: ends the test if the command fails, and only then shows its output.
step() {
	local start=$SECONDS
	"${@:2}" >"$scratch/step.log" 2>&1 || {
		cat "$scratch/step.log" >&2
		fail "$1"
		exit 1
	}
	echo "ok: $1 ($((SECONDS - start)) s)"
}

# await COMMAND...: repeats it until it succeeds, for a minute at most.
await() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.05
	done
}

# run_tests [NAME...]: calls each function whose name is test_ and a symptom, or those named.
run_tests() {
	local name
	# shellcheck disable=SC2046 # Each name is a word.
	(($#)) || set -- $(compgen -A function test_)
	for name; do
		echo "+ ${name#test_}"
		"test_${name#test_}"
	done
}

# ---- The device, which VG_DEVICE names under CTest

# rdma_cm picks the device by address, and siw can connect in no other way.
case ${VG_DEVICE:-} in
shim*) device=$VG_DEVICE address=127.0.0.1 perftest=(-F) ;;
rxe0) device=host address=198.18.0.1 perftest=(-F -d rxe0) ;;
siw0) device=host address=198.18.1.1 perftest=(-F -d siw0 -R) ;;
*) device=host ;;
esac

# UCX arms an idle interface's CQ and does not poll it again, which on rxe can lose a message.
[[ ${VG_DEVICE:-} != shim && ${VG_DEVICE:-} != rxe0 ]] || export UCX_ADAPTIVE_PROGRESS=n

# Tests run side by side, and those that share a state folder share ports and a translation budget.
if [[ -v VG_DEVICE && ! -v VG_SHIM_DIR ]]; then
	export VG_SHIM_DIR=$scratch/.shim
	export VERBGUARD_OPTIONS=shim-dir=$VG_SHIM_DIR${VERBGUARD_OPTIONS:+:$VERBGUARD_OPTIONS}
fi

# The guest always has them.
need_huge_pages() {
	[[ $device != host ]] || return 0
	[[ $(getconf PAGESIZE) == 4096 ]] || skip 'the expected counts are those of 4K host pages'
	grep -qE '\[(always|madvise)\]' /sys/kernel/mm/transparent_hugepage/enabled ||
		skip 'transparent huge pages are off'
	jq -e '.checks."frame-numbers".detail | test("no PAGEMAP_SCAN") | not' \
		<(verbguard doctor --json) >/dev/null || skip 'neither frame numbers nor PAGEMAP_SCAN can be read'
}

# Valgrind's heap is so low that a count, such as the cycles that ld.so spent, can pass for a pointer
# into a leaked block. A test that expects a leak moves the heap above them.
high_heap=()
[[ $HOSTTYPE != *64* ]] || high_heap=(--aspace-minaddr=0x200000000)

# ---- The command

# says STATUS TEXT ARGUMENT...: verbguard exits with STATUS, and prints TEXT somewhere.
says() {
	local output status=0
	output=$(verbguard "${@:3}" 2>&1) || status=$?
	[[ $status == "$1" && $output == *"$2"* ]] ||
		fail "wanted status $1 and '$2', got $status and: $output"
}

# gives STATUS FILTER ARGUMENT...: the same, where its --json output satisfies a jq filter.
gives() {
	local output status=0
	output=$(verbguard "${@:3}" --json) || status=$?
	[[ $status == "$1" && $(jq "$2" <<<"$output") == true ]] ||
		fail "wanted status $1 and $2, got $status and: ${output:0:400}"
}

# ---- Programs under `verbguard run`
#
# A run leaves what its programs printed in client.log and server.log, and in records.jsonl the
# records and any lines of JSON that they printed. For one run, `flags='--trace-mr'` adds options
# to every side, and `seconds=N` changes its time limit.

# launch [OPTION...] COMMAND...: a test may define this anew, to bring the layer in another way.
launch() {
	# shellcheck disable=SC2086 # Each flag is a word.
	timeout -k 5 "${seconds:-240}" verbguard run --device "$device" --json "$scratch/records.jsonl" \
		${flags:-} "$@"
}

begin_run() {
	rm -f "$scratch"/{client,server}.log
	: >"$scratch/records.jsonl"
	# Some programs give up root.
	chmod 666 "$scratch/records.jsonl"
}

# end_run WANTED_STATUS STATUS
end_run() {
	grep -ahs '^{' "$scratch"/{server,client}.log >>"$scratch/records.jsonl" || true
	[[ $1 == "$2" ]] || fail "wanted status $1, got $2" "$scratch"/*.log
}

# expect FILTER: a jq filter holds for the array of the last run's records.
expect() {
	# shellcheck disable=SC2016 # jq expands it.
	local words='def each($id): map(select(.id == $id));
		def one($id): each($id) | if length == 1 then .[0] else error("\(length) of \($id)") end;
		def summaries: each("summary");
		def findings: map(select(.severity));
		def size: [.page_shift, .block_count];'
	[[ $(jq -s "$words $1" "$scratch/records.jsonl") == true ]] ||
		fail "the records do not satisfy: $1" "$scratch"/{records.jsonl,*.log}
}

# logged REGEX: the last run printed it.
logged() {
	grep -qsE -- "$1" "$scratch"/{client,server}.log || fail "no '$1' was printed" "$scratch"/*.log
}

# summaries FILTER: each process checked everything on the guest's device, and the filter holds.
summaries() {
	expect "summaries | length > 0 and
		all(.devices == [\"$VG_DEVICE\"] and .complete and .unchecked == 0) and ($1)"
}

expect_clean() {
	expect 'any(has("sends")) and all(.severity != "error" and .severity != "warning")'
}

# exits STATUS [OPTION...] COMMAND...
exits() {
	local status=0
	begin_run
	launch "${@:2}" >"$scratch/client.log" 2>&1 || status=$?
	end_run "$1" $status
}

# records STATUS FILTER [OPTION...] COMMAND...
records() {
	exits "$1" "${@:3}"
	expect "$2"
}

# run [OPTION...] COMMAND...: it succeeds and is checked, with no error or warning.
run() {
	echo "+ ${*##*/}"
	exits 0 "$@"
	expect_clean
}

# For stock programs, whose leaks are not under test.
ignore_leaks() {
	export ASAN_OPTIONS=detect_leaks=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
}

# Sets $mpirun to a command that listens on loopback alone. From release 5 on, Open MPI takes
# loopback only where there is no other interface, so it gets a network namespace.
need_mpirun() {
	need mpirun
	mpirun=(mpirun --oversubscribe --mca btl self --mca oob_tcp_if_include lo)
	[[ $(mpirun --version) != *') '[1-4].* ]] || return 0
	local apart=(unshare --map-current-user --keep-caps --net sh -c
		'ip link set lo up && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"' -)
	"${apart[@]}" true || skip 'this Open MPI needs a user namespace to stay on loopback'
	mpirun=("${apart[@]}" "${mpirun[@]}")
}

free_port() {
	local port=$((10000 + RANDOM % 20000))
	while [[ -n $(ss -Htan "sport = :$port") ]]; do port=$((port + 1)); done
	echo $port
}

# server_waits tcp|cm PORT PID, or has ended. The shim lets a client of rdma_cm wait for its listener.
server_waits() {
	if [[ -n $(ss -Htln "sport = :$2") ]] || ! kill -0 "$3" 2>/dev/null; then
		return 0
	elif [[ $device == host ]]; then
		[[ $(rdma resource show cm_id) == *LISTEN* ]]
	else
		[[ $1 == cm ]] && compgen -G "$VG_SHIM_DIR/*.socket" >/dev/null
	fi
}

# One try of `both`.
serve_and_call() {
	local meeting=$1 port serving=() server_pid status=0
	port=$(free_port)
	shift
	while [[ $1 != -- ]]; do
		serving+=("${1/PORT/$port}")
		shift
	done
	shift
	echo "+ ${serving[*]##*/}"
	begin_run
	launch "${serving[@]}" >"$scratch/server.log" 2>&1 &
	server_pid=$!
	await server_waits "$meeting" "$port" $server_pid || fail 'the server never listened'
	launch "${@/PORT/$port}" >"$scratch/client.log" 2>&1 || status=$?
	((status == 0)) || pkill -P $server_pid || true
	wait $server_pid || status=$?
	return $status
}

# With -R, perftest's server tells its client to connect, and only then listens. The shim waits for it.
perftest_lost_its_race() {
	[[ $device == host ]] &&
		grep -sA1 'Failed to connect through RDMA CM' "$scratch/client.log" | grep 'Connection refused'
}

# both tcp|cm SERVER... -- CLIENT...: as `run`, for two programs. PORT in either becomes a free port.
both() {
	local status _
	for _ in 1 2 3; do
		status=0
		serve_and_call "$@" || status=$?
		if ((status == 0)) || ! perftest_lost_its_race; then break; fi
	done
	end_run 0 $status
	expect_clean
}

# pair COMMAND...: a program whose client is its server's command and an address.
pair() {
	local meeting=tcp
	[[ " $* " != *" -R "* ]] || meeting=cm
	both $meeting "$@" -p PORT -- "$@" -p PORT "$address"
}

# ucx_pair OPTION...: a ucx_perftest built with MPI expects mpirun, unless its input is a terminal.
ucx_pair() {
	# shellcheck disable=SC2016 # The inner shell expands it.
	pair sh -c 'exec "$0" "$@" <>/dev/ptmx' ucx_perftest "$@"
}

# ---- The last commit, for the checks that build it

version() {
	sed -n 's/^project(verbguard VERSION \([0-9.]*\).*/\1/p' "$source_dir/CMakeLists.txt"
}

source_archive() {
	git -C "$source_dir" archive --format=tar.gz --prefix="verbguard-$(version)/" HEAD
}
