#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# rpm.sh [RPMBUILD_OPTION...]: builds the RPMs from a source archive, and runs their unpacked files.
# With `--without check` the build leaves out the tests.
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
need cpio ib_read_bw rpm2cpio rpmbuild rpmlint

unpack() {
	local package
	mkdir root
	for package in RPMS/*/*.rpm; do
		rpm2cpio "$package" | cpio -id -D root || return
	done
}

licences_are_marked() {
	local package
	for package in RPMS/*/{verbguard-[0-9],lib*1-[0-9]}*.rpm; do
		rpm -qp --licensefiles "$package" | grep LICENSE || return
	done
}

source_archive >verbguard-"$(version)".tar.gz
# Debian's rpm database does not know what dpkg has installed.
# Its brp-compress needs bash, and compresses no manual page under Debian's sh.
step rpmbuild rpmbuild --nodeps --define "_topdir $scratch" \
	--define "__brp_compress bash $(rpm --eval %_rpmconfigdir)/brp-compress" "$@" -ta verbguard-*.tar.gz
step rpmlint rpmlint --strict --config "$source_dir/redhat/rpmlint.toml" \
	--rpmlintrc "$source_dir/redhat/verbguard.rpmlintrc" SRPMS/*.rpm RPMS/*/*.rpm
step 'licences are marked as such' licences_are_marked
rm -rf BUILD
step unpack unpack
PATH=$scratch/root/usr/bin:$PATH step 'ib_read_bw runs' "$here/carries-read-bw.sh"
