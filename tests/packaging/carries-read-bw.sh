#!/bin/sh
# SPDX-License-Identifier: MIT
# The verbguard in PATH carries ib_read_bw over the shim, and the layer counts its requests.
set -eu
records=$(mktemp)
trap 'rm -f "$records"' EXIT

# shellcheck disable=SC2016 # The inner shell expands it.
timeout 60 verbguard run --device shim --error-exitcode 1 --json "$records" -- sh -c '
	ib_read_bw "$@" &
	until ib_read_bw "$@" 127.0.0.1; do
		kill -0 $! || exit
		sleep 0.2
	done
	wait $!' sh -F -n 200 -p $((20000 + $$ % 10000))
grep '"id": *"summary"' "$records" | grep '"sends": *200,' | grep '"complete": *true'
