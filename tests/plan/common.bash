# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the tests of planning under `verbguard run` share.
set -euo pipefail

scratch=$(mktemp -d)
thp=/sys/kernel/mm/transparent_hugepage/enabled
trap 'rm -rf "$scratch"' EXIT
# The translation budget is that of all who share a folder.
export VERBGUARD_OPTIONS=shim-dir=$scratch/shim
device=host
[[ $VG_DEVICE != shim ]] || device=shim
# shellcheck disable=SC2034 # For the tests.
register=$VG_BUILD/tests/plan-register

skip() {
	echo "skipped: $*"
	exit 77
}

# The guest always has them.
need_huge_pages() {
	[[ $VG_DEVICE == shim ]] || return 0
	[[ $(getconf PAGESIZE) == 4096 ]] || skip 'the expected counts are those of 4K host pages'
	grep -qE '\[(always|madvise)\]' $thp || skip 'transparent huge pages are off'
	verbguard doctor --json >"$scratch/doctor" || true
	jq -e '.checks."frame-numbers".detail | test("no PAGEMAP_SCAN") | not' "$scratch/doctor" >/dev/null ||
		skip 'neither frame numbers nor PAGEMAP_SCAN can be read'
}

# run OPTION... -- COMMAND...: gathers the layer's records and the command's lines of JSON.
run() {
	echo "+ ${*##*/}"
	: >"$scratch/records"
	chmod 777 "$scratch" "$scratch/records"
	verbguard run --device $device --json "$scratch/records" "$@" >"$scratch/output" 2>"$scratch/text" ||
		{ cat "$scratch/output" "$scratch/text" && exit 1; }
	grep '^{' "$scratch/output" >>"$scratch/records" || true
	if grep -E '"severity": *"(error|warning)"' "$scratch/records"; then exit 1; fi
}

# expect FILTER: it holds for the array of records. one(ID) is the only record with that id.
expect() {
	jq -se 'def each($id): map(select(.id == $id));
		def one($id): each($id) | if length == 1 then .[0] else error("\(length) of \($id)") end;
		def size: [.page_shift, .block_count];'"$1" "$scratch/records" >/dev/null && return
	echo "FAIL at line ${BASH_LINENO[-2]}: $1"
	cat "$scratch/records" "$scratch/text"
	exit 1
}

says() {
	grep -qE -- "$1" "$scratch/text" && return
	echo "FAIL at line ${BASH_LINENO[-2]}: no '$1' in:"
	cat "$scratch/text"
	exit 1
}

# read_bw OPTION... [-- WRAPPER...]: both ends of ib_read_bw, on this test's device.
read_bw() {
	local options=(-F -n 5 -p $((20000 + $$ % 10000))) server=127.0.0.1
	case $VG_DEVICE in
	rxe0) options+=(-d rxe0) ;;
	siw0) options+=(-d siw0 -R) server=198.18.1.1 ;;
	esac
	# perftest leaks, which is not under test.
	# shellcheck disable=SC2016 # The inner shell expands it.
	ASAN_OPTIONS=detect_leaks=0 run "$@" bash -c 'ib_read_bw "${@:2}" &
		until sleep 0.3 && ib_read_bw "${@:2}" "$1"; do kill -0 $! || exit; done
		wait $!' bash $server "${options[@]}"
}
