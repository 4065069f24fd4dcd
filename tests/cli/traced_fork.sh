#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# A program's ThreadSanitizer finds none of our locks held in a forked child.
# ctest: ON shim
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"

[[ ! -v VG_SANITIZER_RUNTIME ]] || skip 'verbguard is built with a sanitizer of its own'
cc -g -fsanitize=thread -o program "$here/forker.c" -libverbs || skip 'cc has no ThreadSanitizer'
run ./program
