// SPDX-License-Identifier: MIT
#include "shim/engine/progress.h"

#include "shim/base/lock.h"
#include "shim/engine/causes/mismatch.h"
#include "shim/engine/objects/context.h"
#include "shim/engine/objects/cq.h"
#include "shim/engine/objects/doorbell.h"
#include "shim/engine/objects/gate.h"
#include "shim/engine/objects/object.h"
#include "shim/engine/objects/qp.h"
#include "shim/engine/objects/srq.h"
#include "shim/engine/requester/complete.h"
#include "shim/engine/requester/schedule.h"
#include "shim/engine/strict/strict.h"
#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "shim/fabric/peer.h"
#include "util/options.h"

static void srq_attend(uint32_t index)
{
	struct srq *srq = object_at(OBJECT_SRQ, index);

	if (srq)
		queue_report(&srq->queue, &shared_srq(srq)->events);
}

static void attend_table(enum node_table table, void (*attend)(uint32_t index))
{
	for (uint32_t first = 0; node_has(&self, table, first); first += 64) {
		_Atomic(__u64) *word = &self.node->attention[table][first / 64];

		if (!atomic_load(word))
			continue;
		for (uint64_t bits = atomic_exchange(word, 0); bits; bits &= bits - 1)
			attend(first + __builtin_ctzll(bits));
	}
}

void progress_attend(void)
{
	attend_table(TABLE_CQ, cq_attend);
	attend_table(TABLE_SRQ, srq_attend);
	attend_table(TABLE_QP, qp_attend);
}

/* Fails a connection whose other end was killed. The caller holds the QP's lane. */
static void abandon(struct qp *qp)
{
	struct shared_qp *shared = qp->shared;

	if (shared->state != IBV_QPS_ERR) {
		qp->state_on_nic = shared->state;
		mismatch_peer_killed(qp);
	}
	if (shared->state == IBV_QPS_RTS && vg_service(shared->type)->sequenced)
		send_fail(qp, IBV_WC_RETRY_EXC_ERR);
	if (shared->state != IBV_QPS_ERR) {
		qp_set_error(&self, shared);
		qp_raise(&self, shared, IBV_EVENT_QP_FATAL);
		qp_flush_own_receives(qp);
	}
}

/* The dead node's table is still mapped, and shows whether it had closed its end. */
static bool was_cut_off(const struct qp *qp, const struct peer *peer)
{
	uint32_t index = qpn_index(qp->attr.dest_qp_num);

	return qp->dest_serial == peer->serial && node_has(peer, TABLE_QP, index) &&
	       peer->node->qps[index].qpn == qp->attr.dest_qp_num;
}

/*
 * A NIC would leave a QP that only receives waiting for ever. That still happens under --strict,
 * and when the peer exits of its own accord, which correct programs do with receives outstanding at
 * the other end.
 */
static void peer_gone(const struct peer *peer)
{
	struct qp *qp;

	gates_recover();
	if (peer->node->exited || strict)
		return;
	for (uint32_t index = 0; (qp = object_next(OBJECT_QP, &index));) {
		lane_lock(index);
		if (was_cut_off(qp, peer))
			abandon(qp);
		lane_unlock(index);
	}
}

void progress_forget(void)
{
	backoffs_forget();
	doorbells_forget();
}

void progress_listen(void)
{
	static struct peer_listener listener = { .gone = peer_gone };

	strict = vg_options()->strict;
	peers_listen(&listener);
}
