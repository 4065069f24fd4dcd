#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# own-copy.sh LIBIBVERBS: a program that dlopens its own libibverbs gets that one, and is checked.
# VG_LIBIBVERBS names another release's; otherwise a copy of LIBIBVERBS stands in.
set -euo pipefail
checked=$(dirname "$0")/checked
program=$VG_BUILD/tests/provider-dlopen
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

library=${VG_LIBIBVERBS:-$scratch/libibverbs.so.1}
[[ -e $library ]] || cp "$1" "$library"
unset LD_LIBRARY_PATH

[[ $("$checked" --no-checks "$program" "$library" rxe_shim0) == "$library" ]]
[[ $("$checked" --json "$scratch/plain" "$program" "$library" rxe_shim0) == "$library" ]]
jq -se 'length == 1 and .[0].mrs == 1 and .[0].recvs == 1' "$scratch/plain"
