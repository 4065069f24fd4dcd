#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# arm64.sh [4k|64k...]: runs the layer and the shim on arm64 under QEMU, with pages of each size.
# The first run builds a kernel. QEMU keeps the host's memory order, so no missing barrier shows.
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
# shellcheck source=tests/guest/arm64.bash
. "$source_dir/tests/guest/arm64.bash"
need aarch64-linux-gnu-gcc apt-get bc bison cmake cpio depmod flex qemu-system-aarch64
export GUEST_ROOT=$scratch/root GUEST_SYSTEM
guest=$source_dir/tests/guest/guest
at_exit "$guest stop $scratch/build/guest"

# No package is configured, so what their scripts would make is made here.
make_root() {
	make_sysroot "$GUEST_ROOT" base-passwd bash coreutils dash diffutils findutils grep iproute2 jq \
		kmod libc-bin mawk perftest procps sed util-linux || return
	cp "$GUEST_ROOT/usr/share/base-passwd/passwd.master" "$GUEST_ROOT/etc/passwd"
	cp "$GUEST_ROOT/usr/share/base-passwd/group.master" "$GUEST_ROOT/etc/group"
	ln -s mawk "$GUEST_ROOT/usr/bin/awk"
}

build() {
	cmake --build build -j "$(nproc)" --target verbguard{,-cli,-shim} plan-kernel-agrees shim-words \
		soak-program verbs-{connections,faults,kernel_refusals,multicast,objects,pinned,sequence,transfers}
}

# In the 64K guest, any program may crash that loads a library again at another address, as findings
# do with libdw. It takes no verbguard, and qemu-user runs the same program well.
keep_libdw_loaded() {
	echo libdw.so.1 >"$GUEST_ROOT/etc/ld.so.preload"
}

# Only the kernel that is built here has what a module needs.
run_on() {
	local tests='verbs-.*|shim-words|provider-read-bw|soak'
	rm -f "$GUEST_ROOT/etc/ld.so.preload"
	if [[ $1 == 64k ]]; then
		tests+='|plan-kernel-agrees'
		keep_libdw_loaded
	fi
	GUEST_SYSTEM=arm64-$1
	step "$1 kernel" "$guest" kbuild
	ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- \
		ctest --test-dir build -R "^($tests)\.(shim|rxe0)" --no-tests=error --output-on-failure ||
		fail "tests with $1 pages"
}

step root make_root
step configure configure_arm64 "$GUEST_ROOT" -S "$source_dir" -B build
step build build
(($#)) || set -- 4k 64k
for size; do run_on "$size"; done
