#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# ctest: ON host
# `verbguard explain` for completion statuses and events.
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"

for query in 12 0xc 'status 12' wc=12 IBV_WC_RETRY_EXC_ERR IB_WC_RETRY_EXC_ERR retry_exc_err RETRY-EXC-ERR \
	'"Transport retry counter exceeded."' 'Failed status 12: wr_id 0 syndrom 0x81' \
	'error polling LP CQ with status RETRY EXC ERR status number 12' \
	'error polling LP CQ with status RETRY EXCEEDED ERROR status number 12 for wr_id 1' \
	'NET/IB : Got completion from peer 10.0.0.2<4242> with error 12, opcode 0, len 0, vendor err 129' \
	'Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)' \
	RetryExcErr wcStatus=12 'completion event: status 12' 'post success, but status 12' \
	'nvme nvme0: SEND for CQE 0x1 failed with status transport retry counter exceeded (12)'; do
	says 0 'IBV_WC_RETRY_EXC_ERR, completion status 12' explain "$query"
done
says 0 'IBV_WC_RETRY_EXC_ERR, completion' explain transport retry counter exceeded
says 0 'IBV_WC_WR_FLUSH_ERR' explain 'WR flushed'
says 0 "  peer     the peer's MR or QP lacks IBV_ACCESS_REMOTE_READ (READ)" explain 10
says 0 'As an async event, 12 is IBV_EVENT_PKEY_CHANGE' explain 12
says 0 'IBV_EVENT_QP_ACCESS_ERR, async event 3' explain async event 3
says 0 'IBV_EVENT_QP_FATAL' explain QP fatal error
says 0 'RDMA_CM_EVENT_REJECTED, rdma_cm event 8' explain rdma_cm event 8
says 0 'RDMA_CM_EVENT_REJECTED' explain 'cma event RDMA_CM_EVENT_REJECTED, error 8'
says 0 'RDMA_CM_EVENT_REJECTED' explain rejected
says 0 'RDMA_CM_EVENT_REJECTED' explain 'nvme nvme0: Connect rejected: status 8 (invalid service ID).'
says 0 'RDMA_CM_EVENT_UNREACHABLE' explain 'nvme nvme0: CM error event 7'
says 0 'RDMA_CM_EVENT_ADDR_RESOLVED' explain address resolved
says 0 'IBV_WC_REM_ACCESS_ERR' explain 'Remote access on mlx5_0:1/RoCE (synd 0x13 vend 0x88)'
says 0 'IBV_WC_WR_FLUSH_ERR' explain flushed
says 0 'IBV_WC_LOC_PROT_ERR' explain LOC_PROT
says 0 'remote-access    error' explain 'kv.c:89: error: [remote-access] ibv_post_send'
says 2 'could be any of these:
12  IBV_WC_RETRY_EXC_ERR           transport retry counter exceeded
13  IBV_WC_RNR' explain retry exceeded
says 2 '-12 is negative, so it is an errno' explain 'status: -12'
says 2 'no status or event either' explain 'rdma_cm event with status 8'
says 2 'no status or event either' explain ''
says 2 'no completion status has the number 99' explain 99
says 2 'no async event has the number' explain event 4294967296
says 2 'no status or event either' explain IBV_WC_NO_SUCH
says 2 'no status or event either' explain -12
says 2 'over the limit' explain "$(seq 1000)"

# Each name and each wording leads back to its own entry.
for family in statuses events cm; do
	verbguard explain $family >list
	(($(wc -l <list) >= 16)) || fail "the list of $family is short" list
	while read -r _ name words; do
		says 0 "$name, " explain "$name"
		[[ -z $words ]] || says 0 "$name, " explain "$words"
	done <list
done
