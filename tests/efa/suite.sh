#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# rdma-core's own suite passes what applies to the efa device, with and without the layer.
# ctest: ON shim:efa SANDBOX LABELS slow TIMEOUT 600
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
suite=$here/../suite/suite.sh

"$suite" record efa_shim0 verbguard run --device "$device" --no-checks -- >bare || exit
"$suite" same "$scratch/bare" efa_shim0 verbguard run --device "$device" --

! grep -P '\tfail\t' bare || fail 'those failed'
for test in send send_imm rdma_read; do
	grep -qP "\.test_qp_ex_srd_$test\tpass" bare || fail "test_qp_ex_srd_$test did not pass"
done
(($(grep -cP '\tpass\t' bare) >= 55)) || fail 'too much was skipped' bare
