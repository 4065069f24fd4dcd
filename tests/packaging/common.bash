# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the packaging checks share. Each works on the last commit, in a scratch folder of its own.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
source_dir=$(realpath "$here/../..")
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT
chmod 755 "$scratch"
cd "$scratch"

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

skip() {
	echo "skipped: $*" >&2
	exit 77
}

need() {
	local program
	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

# step TITLE COMMAND...: shows the command's output only if it fails.
step() {
	local start=$SECONDS
	"${@:2}" >"$scratch/step.log" 2>&1 || {
		tail -n 100 "$scratch/step.log" >&2
		fail "$1"
	}
	echo "ok: $1 ($((SECONDS - start)) s)"
}

version() {
	sed -n 's/^project(verbguard VERSION \([0-9.]*\).*/\1/p' "$source_dir/CMakeLists.txt"
}

source_archive() {
	git -C "$source_dir" archive --format=tar.gz --prefix="verbguard-$(version)/" HEAD
}
