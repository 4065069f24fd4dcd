#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# A correct program's ThreadSanitizer finds no fault in verbguard.
# ctest: ON shim
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"

[[ ! -v VG_SANITIZER_RUNTIME ]] || skip 'verbguard is built with a sanitizer of its own'
cc -g -fsanitize=thread -o program "$here/workers.c" -libverbs || skip 'cc has no ThreadSanitizer'

echo 'a child finds no lock held'
run ./program fork serve
echo 'threads that share a call site have no race'
run ./program threads
echo "the shim's thread does not get a child ended"
run ./program serve fork serve
