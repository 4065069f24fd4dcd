#!/bin/sh
# SPDX-License-Identifier: MIT
# Builds the module for the guest's kernel, in build/tests/module.
set -eu
here=$(dirname "$0")
kbuild=$("$here/../guest/guest" kbuild)
mkdir -p "$VG_BUILD/tests/module"
cp -u "$here"/module/* "$VG_BUILD/tests/module/"
make -s -C "$kbuild" M="$VG_BUILD/tests/module" CONFIG_DEBUG_INFO_BTF_MODULES= modules
