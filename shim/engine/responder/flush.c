// SPDX-License-Identifier: MIT
#include "shim/engine/responder/flush.h"

#include "shim/engine/objects/cq.h"
#include "shim/engine/objects/device.h"
#include "shim/engine/objects/gate.h"
#include "shim/engine/objects/rings.h"
#include "shim/fabric/counters.h"
#include "shim/fabric/peer.h"

/* No device's receive queue holds more. */
#define MOST_RECEIVES 65536

void qp_raise(struct peer *peer, struct shared_qp *qp, enum ibv_event_type event)
{
	atomic_fetch_or(&qp->events, 1U << event);
	peer_alert(peer, TABLE_QP, qp - peer->node->qps);
}

/* The owner's progress thread flushes the send queue, and receives that are posted later. */
void qp_set_error(struct peer *peer, struct shared_qp *qp)
{
	if (atomic_exchange(&qp->state, IBV_QPS_ERR) == IBV_QPS_ERR)
		return;
	if (qp->srq)
		atomic_fetch_or(&qp->events, 1U << IBV_EVENT_QP_LAST_WQE_REACHED);
	peer_alert(peer, TABLE_QP, qp - peer->node->qps);
}

struct ib_uverbs_wc receive_completion(const struct shared_qp *qp, uint64_t wr_id,
				       enum ibv_wc_status status)
{
	return (struct ib_uverbs_wc){
		.wr_id = wr_id,
		.status = status,
		.opcode = IBV_WC_RECV,
		.qp_num = qp->qpn,
		.port_num = SHIM_PORT,
	};
}

/* Fails if a stopped process is in the way. */
static VG_COLD bool complete_owed(struct peer *peer, struct shared_qp *qp, uint32_t cq)
{
	uint32_t index = node_index(peer, TABLE_SRQ, &qp->srq);
	struct shared_srq *srq = index ? &peer->node->srqs[index] : NULL;
	struct completion failed = { .rq = srq ? &srq->rq : &qp->rq };
	struct receive receive;

	if (cq_is_stuck(peer, cq) || (srq && !srq_enter(peer, srq)))
		return false;
	if (ring_ops(&failed.rq->ring)->recv_peek(peer, failed.rq, &receive)) {
		failed.wc = receive_completion(qp, receive.wr_id, qp->owed_status);
		cq_complete(peer, cq, &failed);
	}
	qp->owed_status = IBV_WC_SUCCESS;
	if (srq)
		shared_unlock(&srq->lock);
	return true;
}

void qp_flush_receives(struct peer *peer, struct shared_qp *qp)
{
	const struct ring_ops *ops = ring_ops(&qp->rq.ring);
	uint32_t count = qp->srq ? 0 : min_u64(ops->recv_count(peer, &qp->rq), MOST_RECEIVES);
	uint32_t cq = node_index(peer, TABLE_CQ, &qp->recv_cq);
	struct receive receive;

	if ((unlikely(qp->owed_status) && !complete_owed(peer, qp, cq)) ||
	    (count && cq_is_stuck(peer, cq)))
		return;
	peer->node->gates[qp - peer->node->qps].lock.cq = cq;
	for (uint32_t i = 0; i < count && ops->recv_peek(peer, &qp->rq, &receive); i++) {
		struct completion flushed = {
			.wc = receive_completion(qp, receive.wr_id, IBV_WC_WR_FLUSH_ERR),
			.rq = &qp->rq,
		};

		count_event(qp->rail, RECEIVES_FLUSHED, 1);
		cq_complete(peer, cq, &flushed);
	}
}

bool qp_flush_claim(const struct shared_qp *qp, struct assembly *assembly)
{
	struct completion flushed = { receive_completion(qp, assembly->receive.wr_id,
							 IBV_WC_WR_FLUSH_ERR) };
	uint32_t cq = node_index(&self, TABLE_CQ, &qp->recv_cq);

	if (assembly->claimed && !cq_is_stuck(&self, cq)) {
		count_event(qp->rail, RECEIVES_FLUSHED, 1);
		cq_complete(&self, cq, &flushed);
		assembly->claimed = false;
	}
	return !assembly->claimed;
}
