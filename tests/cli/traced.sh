#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# A program's ThreadSanitizer finds no fault in verbguard.
# ctest: ON shim
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"

[[ ! -v VG_SANITIZER_RUNTIME ]] || skip 'verbguard is built with a sanitizer of its own'
cc -g -fsanitize=thread -o program "$here/workers.c" -libverbs || skip 'cc has no ThreadSanitizer'

echo 'a child finds no lock held'
run ./program fork alone
echo 'threads that share a call site have no race'
run ./program threads
echo "the shim's thread does not get a child ended"
run ./program alone fork alone
echo 'threads that get findings have no race'
records 0 'map(.id) == ["mr-access", "mr-access", "summary"]' ./program mistakes

# It shows only if the length of the path is a multiple of 8.
echo 'a library that another thread has loaded is no race'
cc -shared -o library-16b.so -x c /dev/null
run ./program ./library-16b.so
