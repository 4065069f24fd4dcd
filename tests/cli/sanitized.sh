#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# sanitized.sh CC SOURCE: a program that is built with a sanitizer runs on the shim, and is checked.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for sanitizer in address thread; do
	if ! "$1" -g -fsanitize=$sanitizer -o "$scratch/program" "$2" -libverbs; then
		echo "skipped: $1 cannot build with -fsanitize=$sanitizer"
		exit 77
	fi
	"$(dirname "$0")/../provider/checked" --json "$scratch/$sanitizer" "$scratch/program"
	jq -se 'map(.id) == ["sge-bounds", "wc-error", "summary"] and last.complete' "$scratch/$sanitizer"
done
