// SPDX-License-Identifier: MIT
#include "shim/engine/requester/requester.h"

#include "shim/engine/causes/local_error.h"
#include "shim/engine/causes/mismatch.h"
#include "shim/engine/causes/paging.h"
#include "shim/engine/objects/window.h"
#include "shim/engine/requester/complete.h"
#include "shim/engine/requester/datagram.h"
#include "shim/engine/requester/flight.h"
#include "shim/engine/requester/sending.h"
#include "shim/engine/requester/traffic.h"
#include "shim/engine/strict/relaxed.h"
#include "shim/fabric/peer.h"
#include "spec/opcodes.h"

/* Member by member: a whole struct is built on the stack, and copying it stalls on those stores. */
VG_INLINE void address_to_peer(struct sending *sending)
{
	sending->to.path = &sending->qp->shared->path;
	sending->to.qpn = sending->qp->attr.dest_qp_num;
	sending->to.qkey = 0;
	sending->to.own_qkey = false;
}

VG_INLINE struct attempt send_connected(struct sending *sending,
					enum ibv_wc_status (*deliver)(struct sending *,
								      struct responder *))
{
	struct qp *qp = sending->qp;
	struct peer *peer = peer_find(qpn_node(qp->attr.dest_qp_num), qp->dest_serial);
	enum ibv_wc_status status = IBV_WC_RETRY_EXC_ERR;
	struct attempt attempt = { ATTEMPT_ENDED };
	struct responder responder;

	address_to_peer(sending);
	if (unlikely(!qp->attr.max_rd_atomic) && sending->segment.flags & VG_OP_WRITES_SGES &&
	    !qp->depth_named) {
		qp->depth_named = true;
		mismatch_no_depth(qp, sending->request);
	}
	if (path_needs_packets(sending->to.path, peer)) {
		if (deliver != sending_deliver)
			local_fail(qp, IBV_WC_LOC_PROT_ERR);
		else if (qp->shared->type == IBV_QPT_RC)
			attempt.result = ATTEMPT_NEEDS_PACKETS;
		else
			attempt.result = sending_as_packets(sending, NULL, peer);
		return attempt;
	}
	if (sending_reach(sending, peer, &responder)) {
		attempt.rnr_timer = responder.qp->min_rnr_timer;
		status = deliver(sending, &responder);
	}
	if (likely(!status))
		return attempt;
	if (responder.blocked)
		attempt.result = ATTEMPT_BLOCKED;
	else if (qp->shared->type == IBV_QPT_UC)
		sending_finish_unreliable(sending, status, sending->segment.length);
	else if (status == IBV_WC_RNR_RETRY_EXC_ERR)
		attempt.result = ATTEMPT_NO_RECEIVE;
	else if (status == IBV_WC_RETRY_EXC_ERR)
		attempt.result = peer ? ATTEMPT_NO_ANSWER : ATTEMPT_NO_PEER;
	else
		sending_fail(sending, status);
	return attempt_to_count(sending, attempt);
}

/* Its key may have been withdrawn after the peer's reply. The responder knows what it has taken. */
static struct attempt go_on_without_source(struct sending *sending)
{
	transfer_clear(&sending->transfer);
	sending->segment.length = sge_list_length(&sending->request->list);
	return datagram_send(sending);
}

static VG_COLD struct attempt fail_locally(struct sending *sending, enum ibv_wc_status status)
{
	const struct qp *qp = sending->qp;

	if (status == IBV_WC_LOC_PROT_ERR && sending->segment.flags & VG_OP_READS_SGES &&
	    flight_path_on_srd(qp))
		return go_on_without_source(sending);
	if (status == IBV_WC_LOC_PROT_ERR && sending->segment.flags & VG_OP_WRITES_SGES &&
	    qp->device->limits->checks_lkey_at_response)
		return send_connected(sending, sending_lose_response);
	local_fail(sending->qp, status);
	return (struct attempt){ ATTEMPT_ENDED };
}

static struct attempt change_window(struct qp *qp, const struct request *request)
{
	bool binds = request->header.opcode == IBV_WR_BIND_MW;
	int err = binds ? mw_bind(qp, &request->binding) : mw_invalidate(qp, request->extra);

	if (err == EAGAIN)
		return (struct attempt){ ATTEMPT_BLOCKED };
	if (err)
		local_fail(qp, binds ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_QP_OP_ERR);
	else
		send_complete(qp, &request->header, IBV_WC_SUCCESS, 0);
	return (struct attempt){ ATTEMPT_ENDED };
}

struct attempt requester_try(struct qp *qp, const struct request *request, uint32_t most)
{
	uint32_t opcode = request->header.opcode;
	enum ibv_wc_status status;
	uint8_t grh[VG_UD_HEADER];
	struct sending sending;

	/* No initializer, which would clear every piece of the transfer. */
	sending.qp = qp;
	sending.request = request;
	sending.most = most;
	sending.multicast = false;
	transfer_clear(&sending.transfer);
	if (qp->shared->type == IBV_QPT_UD)
		pieces_add(&sending.transfer.local, (uintptr_t)grh, sizeof(grh));
	status = segment_make(qp, request, &sending.segment, &sending.transfer);
	paging_name(qp, &self, qp->shared, true);
	if (unlikely(opcode == REQUEST_NOTHING))
		send_complete(qp, &request->header, IBV_WC_SUCCESS, 0);
	else if (unlikely(status))
		return fail_locally(&sending, status);
	else if (!is_connected(qp->shared->type))
		return datagram_send(&sending);
	else if (opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV)
		return change_window(qp, request);
	else
		return send_connected(&sending, sending_deliver);
	return (struct attempt){ ATTEMPT_ENDED };
}

/* Enters the responder for a request that is not the first, and says nothing if that fails. */
static bool approach(struct sending *sending, struct responder *responder)
{
	struct qp *qp = sending->qp;
	struct peer *peer = peer_find(qpn_node(qp->attr.dest_qp_num), qp->dest_serial);

	transfer_clear(&sending->transfer);
	address_to_peer(sending);
	if (!peer || path_needs_packets(sending->to.path, peer) ||
	    segment_make(qp, sending->request, &sending->segment, &sending->transfer))
		return false;
	relaxed_name_at_requester(qp, NULL, peer, &sending->segment);
	return sending_enter(sending, peer, responder);
}

bool requester_would_read(struct qp *qp, const struct request *read)
{
	struct sending sending = { qp, read };
	struct responder responder;
	bool would;

	if (!approach(&sending, &responder))
		return false;
	would = qp->attr.max_rd_atomic <= responder.qp->max_dest_rd_atomic &&
		!responder_admit(&responder, &sending.segment, &sending.transfer);
	responder_leave(&responder);
	return would;
}

bool requester_try_ahead(struct qp *qp, const struct request *request, uint32_t *length)
{
	struct sending sending = { qp, request };
	struct responder responder;

	if (!approach(&sending, &responder))
		return false;
	*length = sending.segment.length;
	if (!responder_take(&responder, &sending.segment, &sending.transfer))
		return sending_commit(&sending, &responder);
	responder_leave(&responder);
	return false;
}
