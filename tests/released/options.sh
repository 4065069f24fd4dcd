#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# The released rule ids, flags of `run` and keys of VERBGUARD_OPTIONS still do what they did.
# ctest: ON shim
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
ignore_leaks
program=$VG_BUILD/tests/released-program

rules=(sge-{count,lkey,bounds,pd,access} inline-size msg-size atomic-operand not-portable
	sq-{overflow,unsignaled} rq-overflow cq-overrun qp-{state,cap,modify} ud-recv-size events-unacked
	mr-{stale,in-use,memlock,unmapped,readonly,access,no-page-size,entries,limit,small-pages}
	wc-error not-attached remote-{key,bounds,access} recv-{size,overlap} qp-{mismatch,undrained}
	no-receive cq-lost-wakeup stalled object-{destroyed,busy,leak} after-fork call-refused cm-failed
	buffer-race injected)
for rule in "${rules[@]}"; do
	says 0 "$rule" explain
	says 0 "$rule" explain "$rule"
done

says 0 'verbguard ' --version
says 0 doctor --help
for choice in auto host shim; do
	says 3 '' run --device $choice -- sh -c 'exit 3'
done
exits 9 --error-exitcode 9 "$program"

# with STATUS FILTER KEY[=VALUE] [ARGUMENT]: the setting has that effect as a flag, and as a key.
with() {
	records "$1" "$2" "--$3" "$program" "${@:4}"
	[[ $3 == *=* ]] || set -- "$1" "$2" "$3=1" "${@:4}"
	VERBGUARD_OPTIONS+=:$3 records "$1" "$2" "$program" "${@:4}"
}

records 0 'each("mr-plan") == [] and one("program").huge == 0' "$program" 4
with 0 'one("sge-bounds") and one("program").result == 0' on-error=report
with 0 'one("sge-bounds") and one("program").result == 22' on-error=refuse
with 134 'one("sge-bounds") and each("program") == []' on-error=abort
with 0 'each("sge-bounds") == [] and one("summary").sends == 1' "mute=$(IFS=, && echo "${rules[*]}")"
with 0 'one("mr-plan").length == 65536' trace-mr
with 0 'all(.sends != 1) and one("program").result == 0' no-checks
if grep -qsE '\[(always|madvise)\]' /sys/kernel/mm/transparent_hugepage/enabled &&
	[[ $(getconf PAGESIZE) == 4096 ]]; then
	with 0 'one("program").huge == 1' huge-pages 4
fi
for driver in mlx5 efa hns irdma irdma_x722 bnxt_re erdma mana rxe siw; do
	flags=--trace-mr with 0 "one(\"mr-plan\").like == \"$driver\"" like=$driver
done
with 0 'one("summary").errors > 0' log=text
[[ $(grep -c 'sge-bounds\]' text) == 2 ]] || fail 'log does not append the text' text

VERBGUARD_OPTIONS+=:json=records.jsonl verbguard run --device shim "$program" &>client.log
expect 'each("sge-bounds") | length == 2'

# Since 0.2.
echo 'sge-bounds:main' >known
with 0 'each("sge-bounds") == [] and one("summary").suppressed == 1' suppress=known
with 0 'one("mr-plan").length == 65536' trace-segments
with 0 'one("injected") and one("program").result == 12' inject=reg_mr=ENOMEM@2 1
records 0 'one("program").shared == 0' "$program" 1
if [[ -v VG_SANITIZER_RUNTIME ]]; then
	with 0 'one("program").shared == 0' share-memory 1
	logged "share-memory leaves an MR's memory private"
else
	with 0 'one("program").shared == 1' share-memory 1
fi
for list in error warning info sge-bounds unchecked,sge-bounds; do
	exits 1 --fail-on $list "$program"
done
exits 1 --fail-on unchecked true
exits 0 --fail-on unchecked,sge-pd "$program"
says 1 'with --strict --seed 7' run --device shim --strict --seed 7 false
VERBGUARD_OPTIONS+=:strict=1:seed=7 says 1 'with --strict --seed 7' run --device shim false
for model in mlx5,Ethernet mlx5-ib,InfiniBand; do
	show=(cat /sys/class/infiniband/mlx5_shim0/ports/1/link_layer)
	says 0 "${model#*,}" run --device "shim:${model%,*}" "${show[@]}"
	for colon in : "\\:"; do
		VERBGUARD_OPTIONS+=:device=shim$colon${model%,*} says 0 "${model#*,}" run --device shim "${show[@]}"
	done
done
VERBGUARD_OPTIONS+=:device=shim:mlx6 says 2 "'mlx6'" run true
VERBGUARD_OPTIONS+=':device=shim\:mlx6' says 2 "not 'shim:mlx6'" run true
VERBGUARD_OPTIONS+=:device=shim:trace-mr records 0 'one("mr-plan").length == 65536' "$program"

# The keys that have no flag.
VERBGUARD_OPTIONS+=:shim-devices=3 says 0 rxe_shim2 run --device shim ls /sys/class/infiniband
VERBGUARD_OPTIONS=shim-dir=$scratch/state exits 0 "$program"
[[ -d state ]] || fail 'shim-dir was not used'
VERBGUARD_OPTIONS=shim-dir=$scratch/small:shim-entries=17 records 0 \
	'one("program").result == 12 and one("mr-entries")' "$program" 1
(
	ulimit -l 512
	records 0 'one("program").result == 0' "$program" 1
	VERBGUARD_OPTIONS+=:shim-memlock=1
	drop=()
	((EUID)) || drop=(setpriv --bounding-set=-ipc_lock)
	records 0 'one("program").result == 12 and one("mr-memlock")' "${drop[@]}" "$program" 1
)
