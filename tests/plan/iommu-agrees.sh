#!/bin/sh
# SPDX-License-Identifier: MIT
# Runs kernel-agrees.sh in a guest of its own, which has an IOMMU.
set -eu
here=$(dirname "$(realpath "$0")")
guest=$here/../guest/guest
state=$VG_BUILD/guest-iommu

trap '"$guest" stop "$state"' EXIT
PATH=$here/iommu-guest:$PATH "$guest" start "$state" "$here/../.." "$VG_BUILD"
"$guest" exec "$state" env VG_BUILD="$VG_BUILD" "$here/kernel-agrees.sh" 9
