#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# mpi.sh [RING]: Open MPI runs on the shim over UCX and libfabric, beside their own memory watchers.
set -uo pipefail
# shellcheck source=tests/shim/tools.bash
. "$(dirname "$0")/tools.bash"

if (($# == 0)) || ! command -v mpirun >/dev/null; then
	echo 'skipped: this needs Open MPI, and a build without sanitizers that has found it'
	exit 77
fi
program=$1
# With this, glibc gives each large block back when it is freed.
export MALLOC_MMAP_THRESHOLD_=131072

ring() {
	alone mpirun --oversubscribe -n 2 --mca btl self --mca oob_tcp_if_include lo "$@" "$program"
	jq -se 'map(select(.sends > 30)) | length == 2' last.jsonl >/dev/null || failures=$((failures + 1))
}

for transports in rc_verbs,ud_verbs ud_verbs; do
	ring -x UCX_TLS=$transports,self --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any
done
ring --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm'
finish
