#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Every released JSON key is still there, with its type. The flags of `plan` and `map` are here too.
# ctest: ON shim rxe0
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
# shellcheck source=tests/released/keys.bash
. "$here/keys.bash"
ignore_leaks
program=$VG_BUILD/tests/released-program

PYTEST_CURRENT_TEST=test_x exits 0 --trace-mr "$program"
expect "$words"'one("sge-bounds") | .severity == "error" and texts("call device message remedy") and
	numbers("pid") and hexes("qp wr_id") and (.backtrace | each_has(type == "string"))'
expect "$words"'one("summary") | texts("command") and (.devices | each_has(type == "string")) and
	numbers("pid mrs sends recvs unchecked errors warnings infos") and
	truths("attached direct_verbs memory_watched complete") and
	(.entries | each_has(texts("device") and numbers("total peak") and truths("exact"))) and
	(.largest_mrs | each_has(texts("device") and hexes("addr") and truths("exact") and
		numbers("length page_shift block_count")))'
expect "$words"'one("mr-plan") | texts("device") and hexes("lkey addr iova") and truths("exact") and
	numbers("pid length page_shift block_count segment_count") and has("driver") and
	holds("like"; . == null) and holds("iommu"; IN("direct", "translating", "unknown")) and
	(.segments | each_has(hexes("addr") and numbers("length") and holds("phys"; . == null or hex)))'

# Since 0.2.
expect "$words"'one("sge-bounds") | texts("host test") and has_stack'
expect "$words"'one("summary") | texts("host test command_line") and numbers("suppressed")'

gives 0 "$words"'.checks | holds("layer shim memlock huge-pages frame-numbers"; judged)' doctor
if [[ $device == host ]]; then
	expect "$words"'one("mr-plan") | .driver == "rxe" and
		(.by_cap | hexes("page_size_cap") and numbers("page_shift block_count") and truths("exact"))'
	gives 0 "$words"'.devices | each_has(judged and texts("name driver iommu") and
		hexes("page_sizes page_size_cap") and numbers("max_sge max_sge_rd"))' doctor
	exit
fi
gives 0 '.devices | type == "array"' doctor

gives 0 'contains({page_shift: 12, block_count: 2, blocks: ["0x4000", "0x9000"], limit: "break"})' \
	plan --iova 0 --length 8K --offset 4K --page-sizes 4K..2G 0x3000+8K 0x9000+4K
gives 0 '.limit == "device"' plan --iova 0 --length 8K --page-sizes 4K 0+8K
gives 0 '.limit == "one-block"' plan --iova 0 --length 4K --page-sizes 4K,2M 0+4K
gives 0 '.limit == "alignment"' plan --iova 0 --length 8K --page-sizes 0x3000 0x1000+8K
gives 1 '.limit == "iova-wrap" and has("page_shift") and .page_shift == null' \
	plan --iova 0xfffffffffffff000 --length 8K --page-sizes 4K 0+8K

gives 0 'contains({iova: "0x1010", length: 8176, segment_count: 2, segments_mapped: 1,
	resume_offset: 4096, stop: "full", page_count: 2, pages: ["0x1000", "0x8000"]})' \
	map --page-size 4K --max-pages 2 --offset 16 0x1000+4K 0x8000+8K
gives 0 '.stop == "end"' map --page-size 4K 0x1000+4K
gives 0 '.stop == "gap"' map --page-size 4K 0x1000+2K 0x8000+4K

# Since 0.2.
gives 0 'contains({iova: "0x200000", length: 4194304, block_count: 1,
	segments: [{addr: "0x200000", length: 4194304}]})' plan --like efa 0x200000+4M
for reading in 'length 0x1000 0x2000' 'end 0x1000 0x3000' 'last 0x1000 0x2fff'; do
	# shellcheck disable=SC2086 # Each is a word.
	gives 0 '.segments == [{addr: "0x1000", length: 8192}]' map --page-size 4K --second $reading
done
gives 0 '.length == 8192' plan --page-sizes 4K --base 16 1000 2000
gives 0 '.length == 2000' plan --page-sizes 4K --base 10 1000 2000
