#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# `verbguard doctor`, on a sound machine and with one thing broken at a time.
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"

gives 0 '(.checks | .layer.status == "ok" and .shim.status == "ok") and
	all(.checks[], .devices[]; (.status == "ok") == (.remedy == null))' doctor
says 0 'attaches to /' doctor
says 0 'RDMAV_DRIVERS and .driver files do not reach' doctor
says 2 "takes no argument" doctor all
says 2 "unknown option '--fix'" doctor --fix

# Another state folder is the remedy for one that cannot be used.
touch file
# That is an error only on a machine that has no other device.
unusable=$(verbguard doctor --json | jq 'if any(.devices[]; .status == "ok") then 0 else 1 end')
VERBGUARD_OPTIONS=shim-dir=$scratch/file/state \
	gives "$unusable" '.checks.shim | .status != "ok" and (.detail | test("file/state"))' doctor

# A copy of the command that has no libraries beside it.
cp "$VG_BUILD/bin/verbguard" "$VG_BUILD/lib/libmrplan.so.1" .
PATH=$scratch:$PATH LD_LIBRARY_PATH=$scratch \
	gives 1 '.checks.layer | .status == "error" and (.detail | test("cannot find libverbguard"))' doctor

if [[ $VG_DEVICE == host ]]; then
	[[ -e /sys/class/infiniband ]] || says 0 'has no RDMA device' doctor
	exit
fi

gives 0 '(.devices | map(del(.status, .detail, .remedy)) | sort_by(.name)) == [
	{name: "rxe0", driver: "rxe", iommu: "direct", page_sizes: "0x1000", page_size_cap: "0xfffff000",
	 max_sge: 32, max_sge_rd: 32},
	{name: "siw0", driver: "siw", iommu: "direct", page_sizes: "0x1000", page_size_cap: "0x1000",
	 max_sge: 6, max_sge_rd: 1}] and all(.checks[]; .status == "ok")' doctor

# A container without the nodes, without capabilities, and with little memory to lock.
verbguard() {
	# shellcheck disable=SC2016,SC2317 # The inner shell expands it, and `gives` calls this.
	unshare --mount bash -c 'mount -t tmpfs none /dev/infiniband && ulimit -l 64 &&
		exec setpriv --bounding-set=-ipc_lock,-sys_admin verbguard "$@"' bash "$@"
}
gives 0 '(.devices | length == 2 and all(.status == "warning" and (.remedy | test("/dev/infiniband")))) and
	(.checks | .layer.status == "ok" and (.memlock.detail | test("only 64K")) and
		(."frame-numbers".detail | test("lower bounds")))' doctor
unset -f verbguard

echo never >/sys/kernel/mm/transparent_hugepage/enabled
says 0 'echo madvise >' doctor
echo always >/sys/kernel/mm/transparent_hugepage/enabled
