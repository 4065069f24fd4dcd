#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# verbguard run and explain, with programs that run over the stand-in for the kernel.
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"

faulty=$VG_BUILD/tests/provider-faulty
source_file=$source_dir/tests/provider/faulty.c
mkdir tmp sub
export TMPDIR=$scratch/tmp ASAN_OPTIONS=detect_leaks=0
run=(run --device host)

# The status is the command's.
says 3 '' "${run[@]}" sh -c 'exit 3'
says 137 'incomplete' "${run[@]}" "$faulty" crash
says 127 "cannot run 'no-such-program'" "${run[@]}" -- no-such-program
says 126 'Permission denied' "${run[@]}" "$scratch"
says 0 '2 errors' "${run[@]}" "$faulty" exit
says 9 '2 errors' "${run[@]}" --error-exitcode 9 "$faulty" exit
says 9 '2 errors' "${run[@]}" --error-exitcode=9 sh -c "'$faulty' _exit; true"
says 3 '2 errors' "${run[@]}" --error-exitcode 9 sh -c "'$faulty' exit; exit 3"
says 0 '0 errors, 0 warnings in 1 MR, 2 sends' "${run[@]}" --error-exitcode 9 "$faulty" clean
says 0 '0 errors' "${run[@]}" --error-exitcode 9 --mute 'sge-pd, SGE_BOUNDS' --mute=wc-error "$faulty" exit
says 134 'sge-bounds' "${run[@]}" --on-error abort "$faulty" exit
says 7 '' "${run[@]}" bash -c "trap 'exit 7' TERM; kill \$PPID; for i in {1..100}; do sleep 0.1; done"

# Silence never passes for a clean run.
says 0 'nothing was checked' "${run[@]}" true
records 0 'length == 0' --no-checks "$faulty" exit
records 0 '(findings | map(.id)) == ["not-attached"] and summaries[0].attached == false' \
	"$VG_BUILD/tests/provider-future"
says 0 'table of 100 private ops' "${run[@]}" "$VG_BUILD/tests/provider-future"
[[ $(LD_PRELOAD=${VG_SANITIZER_RUNTIME:-} "$VG_BUILD/tests/provider-future" "$VG_BUILD/lib/libverbguard.so.1" 2>&1) == \
	*'has a private ABI that'*'ran on'* ]] || fail "a plugin must step aside from an unknown ABI"

# Records.
line=$(grep -n 'first faulty line' "$source_file" | cut -d: -f1)
records 0 'findings[0] | .id == "sge-bounds" and .severity == "error" and .call == "ibv_post_send"
	and .device == "nic0" and .pid > 0 and (.message | test("ends 8 bytes past the end"))
	and (.backtrace | length == 2 and .[0] == "post_requests (faulty.c:'"$line"')")' "$faulty" exit
records 0 'summaries == [summaries[0]] and (summaries[0] | .mrs == 1 and .sends == 3 and .recvs == 0
	and .unchecked == 0 and .complete and .devices == ["nic0"])' "$faulty" exit
records 0 'one("summary") | .sends == 3 and .complete' "$faulty" _exit
records 0 'one("summary") | .sends == 3 and .complete == false' "$faulty" exec
records 137 '[findings[].id] == ["sge-bounds", "sge-bounds", "stalled"] and summaries[0].errors == 2' "$faulty" crash
records 0 '(summaries | length == 16 and all(.sends == 3)) and (findings | length) == 32' "$faulty" forks
records 0 'length == 3' --json records.jsonl sh -c "cd sub && '$faulty' exit"

# Without optimisation every post returns into verbs.h, and that is nobody's call site.
records 0 'findings | length == 2 and .[0].backtrace[0] == "post_requests (faulty.c:'"$line"')"' \
	"$faulty-unoptimised" exit

# Names stay text.
odd=$'a:b\\c "d\xff'
ln -s "$faulty" "$odd"
says 0 'sge-bounds' "${run[@]}" --json "$odd.json" "./$odd" exit
[[ $(jq -r 'select(.id == "summary").command' "$odd.json") == 'a:b\c "d'$'\xef\xbf\xbd' ]] ||
	fail "an odd name was not kept"
mkdir 'a prefix' && cp -a "$VG_BUILD/bin" "$VG_BUILD/lib" 'a prefix'
PATH="$scratch/a prefix/bin:$PATH" says 0 '2 errors' "${run[@]}" "$faulty" exit

# Settings from the environment, as people type them; flags win.
VERBGUARD_OPTIONS=' On_Error = ABORT ::trace-mr' says 134 'mr-plan' "${run[@]}" "$faulty" exit
VERBGUARD_OPTIONS='on-error=abort' says 0 '2 errors' "${run[@]}" --on-error report "$faulty" exit
VERBGUARD_OPTIONS='colour=1' says 2 "unknown option 'colour'" "${run[@]}" true

says 2 'no command' run
says 2 "unknown option '--jsno'" run --jsno x true
says 2 '--json needs a value' run --json
says 2 "not 'nic'" run --device nic true
says 2 "not 'stop'" run --on-error stop true
says 2 "not '256'" run --error-exitcode 256 true
says 2 "unknown rule 'sge-bound'" run --mute sge-lkey,sge-bound true
says 2 'the known ones are mlx5' run --like mellanox true
says 2 'cannot write to' run --json no/such/folder true
says 0 '--error-exitcode' run --help
says 0 'verbguard ' --version
says 2 "unknown command 'rnu'" rnu

says 0 'sq-unsignaled' explain
says 0 'Remedy: Register the whole buffer' explain '[sge-bounds]'
says 2 "unknown rule 'sge'" explain sge

[[ -z $(ls -A tmp) ]] || fail "the launcher left $(ls tmp) behind"
