// SPDX-License-Identifier: MIT
#include "shim/engine/requester/complete.h"

#include "shim/engine/objects/cq.h"
#include "shim/engine/objects/device.h"
#include "shim/engine/objects/gate.h"
#include "shim/engine/objects/rings.h"
#include "shim/engine/requester/flight.h"
#include "shim/engine/requester/traffic.h"
#include "shim/engine/strict/late.h"
#include "shim/fabric/peer.h"
#include "spec/opcodes.h"

bool qp_flush_own_receives(struct qp *qp)
{
	uint32_t index = qp->queue.object.handle;

	if ((qp->link && !qp_flush_claim(qp->shared, qp->link->assembly)) || !gate_try(index))
		return false;
	qp_flush_receives(&self, qp->shared);
	gate_leave(gate_of(&self, index));
	return true;
}

/* The slots are freed first, since the program may post on seeing the completion. */
static void write_send(struct qp *qp, struct completion *completion, uint32_t ended)
{
	credit_release(qp, ended);
	cq_complete(&self, qp->send_cq->queue.object.handle, completion);
	credit_completed(&qp->credit, completion->added);
}

void send_catch_up(struct qp *qp, uint64_t time)
{
	const struct late_completion *next;

	while ((next = late_take(qp, time)))
		write_send(qp, &(struct completion){ next->wc }, next->ended);
}

static __attribute__((noinline)) void report_send(struct qp *qp, const struct wr_header *header,
						  enum ibv_wc_status status, uint32_t length,
						  uint32_t delay)
{
	const struct vg_opcode *operation = qp_operation(qp, header->opcode);
	struct completion completion = { .wc = {
						 .wr_id = header->wr_id,
						 .status = status,
						 .opcode = operation ? operation->wc_opcode : 0,
						 .byte_len = length,
						 .qp_num = qp->shared->qpn,
						 .port_num = SHIM_PORT,
					 } };

	if (unlikely(qp->late)) {
		if (status)
			send_catch_up(qp, NEVER);
		else if (late_hold(qp, &completion.wc, delay))
			return;
	}
	write_send(qp, &completion, qp->credit.ended);
}

void send_complete(struct qp *qp, const struct wr_header *header, enum ibv_wc_status status,
		   uint32_t length)
{
	uint32_t delay = unlikely(qp->late) ? late_ended(qp) : 0;

	if (unlikely(qp->wait.reason || qp->stall.status))
		wait_end(qp);
	if (unlikely(status) && qp->link && qp_service(qp)->unordered)
		packet_link->give_up_srd(qp);
	if (unlikely(status))
		count_failed(qp, header->opcode, status);
	else
		count_completed(qp, header->opcode, length);
	atomic_store_explicit(&qp->shared->sq_psn, qp->attr.sq_psn, memory_order_relaxed);
	ring_ops(&qp->sq)->send_free(qp);
	qp->credit.ended++;
	if (status || qp->attr.sq_sig_all || header->send_flags & IBV_SEND_SIGNALED)
		report_send(qp, header, status, length, delay);
}

static bool is_local(enum ibv_wc_status status)
{
	return status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_QP_OP_ERR ||
	       status == IBV_WC_LOC_PROT_ERR;
}

/* The state changes before the completion shows, and flushed requests come after it. */
void send_fail(struct qp *qp, enum ibv_wc_status status)
{
	struct shared_qp *shared = qp->shared;
	uint32_t ready = IBV_QPS_RTS;
	struct request first;

	if (!ring_ops(&qp->sq)->send_peek(qp, 0, &first))
		return;
	if (qp_service(qp)->sequenced)
		qp_set_error(&self, shared);
	else if (!qp_service(qp)->unordered || is_local(status))
		atomic_compare_exchange_strong(&shared->state, &ready, IBV_QPS_SQE);
	send_complete(qp, &first.header, status, 0);
	if (shared->state == IBV_QPS_ERR)
		qp_flush_own_receives(qp);
}
