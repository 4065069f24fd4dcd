#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# ctest: ON shim
# `verbguard report`: what it reads, what it takes for equal, and what it fails on.
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
# shellcheck source=tests/report/records.bash
. "$here/records.bash"
old=$here/release-0.1.jsonl
post="post|$scratch/src/kv.c|89|/opt/kv"

# The first release's records, with debug information and without.
says 0 'wrong-key.c:89: error: [sge-bounds] ibv_post_send' report "$old"
says 0 'stripped: error: [sge-bounds]' report "$old"
says 0 'posted at       ? (stripped+0x135d) <- ? (libc.so.6+0x27249)' report "$old"
says 0 '2 errors, 0 warnings and 2 infos, from 2 processes' report "$old"

# Today's, from two real runs.
for _ in 1 2; do
	launch "$VG_BUILD/examples/wrong-key" >/dev/null 2>&1 || true
done
sarif '.results | map(select(.ruleId == "sge-bounds")) | length == 1 and .[0].occurrenceCount == 2 and
	(.[0].locations[0].physicalLocation.artifactLocation.uri | endswith("examples/wrong-key.c"))' records.jsonl
says 0 '2 times, in 2 processes' report records.jsonl

# Ranks with one pid on hosts that keep the checkout in different folders.
for host in a b c; do
	more=".host = \"$host\" | .message = \"at $host\"" finding error sge-lkey "post|/$host/kv.c|89|/opt/kv"
done >ranks
says 0 '3 times, in 3 processes
  hosts           a, b, c' report ranks
says 0 '1 error, 0 warnings and 0 infos, from 6 processes' report ranks - < <(cat ranks)

# Another line, rule or status is another finding. Another caller is not.
{
	finding error sge-lkey "$post" "put|$scratch/src/kv.c|10|/opt/kv"
	more='.test = "test_get"' finding error sge-lkey "$post" "get|$scratch/src/kv.c|20|/opt/kv"
	finding error sge-lkey "${post/|89|/|90|}"
	finding warning of-a-later-release "$post"
	more='.message = "status 12, IBV_WC_RETRY_EXC_ERR"' finding info wc-error "$post"
	more='.message = "status 4, IBV_WC_LOC_PROT_ERR"' finding info wc-error "$post"
	more='.message = "QP 0x1f waits"' finding info stalled
	more='.message = "QP 0x2a waits"' finding info stalled
	more='.errors = 3 | .warnings = 1' summary
} >mixed
says 0 '2 errors, 1 warning and 3 infos, from 1 process' report mixed
says 0 'also from       get (kv.c:20)' report mixed
says 0 'tests           test_get' report mixed

# The user's own frame comes first, wherever in the stack it lies.
for inner in 'uct_post|./src/uct/rc.c|5|/usr/lib/libuct.so.0' 'fi_send|||/opt/lib/libfabric.so.1' \
	'each|/usr/include/c++/12/bits/stl_algo.h|5|/opt/kv' "send|$scratch/build/_deps/gloo/pair.cc|5|/opt/kv" \
	'send|/home/ucx/rc.c|5|/home/ucx/libuct.so'; do
	finding error sge-lkey "$inner" "post|$scratch/build/../src/./kv.c|89|/opt/kv" "main|$scratch/m.c|3|/opt/kv" >deep
	[[ $(verbguard report deep) == src/kv.c:89:* ]] || fail "$inner was taken for the user's" deep
done
mkdir -p .git build
(cd build && says 0 '::error file=src/kv.c,line=89,' report --format github ../deep)

# A file may end anywhere, and the next run may go on from there.
head -n 4 "$old" >whole
last=$(sed -n 5p "$old")
for length in 1 7 40 $((${#last} - 1)); do
	{ cat whole && printf %s "${last:0:length}"; } >part
	says 0 'part:5: the last line is cut off' report part
	says 1 '1 error, 0 warnings and 1 info' report --fail-on error part
	says 0 '3 errors, 1 warning and 4 infos' report <(cat part mixed)
done
says 0 '2 errors, 1 warning' report <(printf '\xef\xbb\xbf' && sed 's/^/[1,0]<stdout>:/; s/$/\r\n/' mixed)
says 0 '1 error' report <(more='.frames = 3 | .message = [] | .pid = 1e30' finding error sge-pd)
# Parsing anew from each start in this line took hours, so the test's time limit would end it.
awk 'BEGIN { while (i++ < 600000) printf "{\"id\":" }' | cat - mixed >nested
# AddressSanitizer's strstr() would measure the whole line at each call.
ASAN_OPTIONS=intercept_strstr=0:${ASAN_OPTIONS:-} says 0 '2 errors, 1 warning and 3 infos' report nested
says 2 'has no record' report <(echo 'verbguard: error [sge-bounds] ibv_post_send')
says 2 'has no record' report <(jq . mixed)
says 2 'over the limit of 4 MiB' report /dev/zero
says 2 'cannot read missing' report mixed missing
says 2 'cannot read .' report .
says 2 'no FILE' report
says 2 "'xml' is not text" report --format xml mixed

# --fail-on
{ finding warning not-portable "$post" && more='.warnings = 1' summary; } >warned
for list in warning WARNINGS info 'error, not_portable' '[not-portable]'; do
	says 1 '1 warning' report --fail-on "$list" warned
done
says 0 '1 warning' report --fail-on error,unchecked,sge-pd warned
says 1 '2 errors' report --fail-on warning "$old"
says 2 "'eror' is not" report --fail-on info,eror warned
says 2 "'' is not" report --fail-on '' warned
says 1 'nothing was checked' report --fail-on unchecked /dev/null
says 1 'could not attach in 1 process' report --fail-on unchecked warned <(more='.attached = false' summary)
says 1 'not checked: 3 requests' report --fail-on unchecked <(more='.unchecked = 3' summary)
says 1 'summaries count 2 errors with no record' report --fail-on error <(more='.errors = 2' summary)
says 1 'with no record' report --fail-on sge-pd <(more='.errors = 2' summary)
# A process that outlived its run has two summaries, and the last holds.
[[ $(verbguard report <(more='.running = true | .complete = false' summary && summary)) == *'from 1 process' ]] ||
	fail 'a process with two summaries was counted twice, or as incomplete'
