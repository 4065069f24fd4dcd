#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# leaks-stay-visible.sh CC: LeakSanitizer and Valgrind report a program's leaks under the layer, and
# none of ours.
here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
need valgrind

"$1" -g -fsanitize=address -o sanitized "$here/leaky.c" -libverbs || skip "$1 has no AddressSanitizer"
export ASAN_OPTIONS=exitcode=9
exits 9 ./sanitized
logged 'Indirect leak of 12345 byte'
logged 'Direct leak of 23456 byte'
run ./sanitized tidy

"$1" -gdwarf-4 -o plain "$here/leaky.c" -libverbs
valgrind=(valgrind -q "${high_heap[@]}" --error-exitcode=9 --leak-check=full
	'--show-leak-kinds=definite,indirect' '--errors-for-leak-kinds=definite,indirect')
exits 9 "${valgrind[@]}" ./plain
logged '12,345 bytes in 1 blocks are indirectly lost'
logged '23,456 bytes in 1 blocks are definitely lost'
run "${valgrind[@]}" ./plain tidy
! grep '^==' client.log || fail "Valgrind has something to say of a tidy program" client.log
