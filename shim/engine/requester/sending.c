// SPDX-License-Identifier: MIT
#include "shim/engine/requester/sending.h"

#include "shim/engine/causes/local_error.h"
#include "shim/engine/causes/mismatch.h"
#include "shim/engine/causes/paging.h"
#include "shim/engine/causes/refusal.h"
#include "shim/engine/objects/gate.h"
#include "shim/engine/objects/key.h"
#include "shim/engine/objects/rings.h"
#include "shim/engine/requester/complete.h"
#include "shim/engine/requester/flight.h"
#include "shim/engine/requester/traffic.h"
#include "shim/engine/responder/served.h"
#include "shim/engine/strict/late.h"
#include "shim/engine/strict/overlap.h"
#include "shim/engine/strict/relaxed.h"
#include "shim/fabric/peer.h"
#include "shim/memory/mover.h"
#include "spec/opcodes.h"

/* A batch ends here, so that its first completion is not held up for long. */
#define BATCH_REQUESTS 32
#define BATCH_BYTES (256 << 10)

/* What is kept of a request while its batch is moved. */
struct batched {
	struct wr_header header;
	uint32_t length;
};

/* The list's own lengths count, because some releases of the provider add them up wrongly. */
static enum ibv_wc_status gather(const struct qp *qp, const struct request *request,
				 struct segment *segment, struct pieces *pieces)
{
	bool fetches = segment->flags & VG_OP_WRITES_SGES;
	uint64_t limit = segment->flags & VG_OP_WORD ? sizeof(uint64_t) : UINT64_MAX, length = 0;
	struct key_user user = { .peer = &self, .pd = qp->shared->pd };
	uint32_t count = request->list.count, first = pieces->count;

	if (request->inline_data) {
		length = request->inline_length;
		if (unlikely(fetches || length > qp->attr.max_inline_data))
			return IBV_WC_LOC_QP_OP_ERR;
		pieces_add(pieces, (uintptr_t)request->inline_data, length);
	}
	if (unlikely(count > qp->attr.max_send_sge))
		return IBV_WC_LOC_QP_OP_ERR;
	for (uint32_t i = 0; i < count; i++) {
		struct ibv_sge sge = request->list.sge[i];
		uint32_t part = min_u64(sge.length, limit - length);

		if (unlikely(!key_translate(&user, sge.lkey, sge.addr, part,
					    fetches ? IBV_ACCESS_LOCAL_WRITE : 0, pieces)))
			return IBV_WC_LOC_PROT_ERR;
		length += part;
	}
	if (unlikely(length > qp->device->limits->max_message ||
		     (segment->flags & VG_OP_WORD && length != limit)))
		return IBV_WC_LOC_LEN_ERR;
	segment->length = length;
	paging_note(&self, qp->shared,
		    segment->access ? IBV_ODP_SUPPORT_WRITE : IBV_ODP_SUPPORT_SEND, pieces, first);
	return IBV_WC_SUCCESS;
}

enum ibv_wc_status segment_make(const struct qp *qp, const struct request *request,
				struct segment *segment, struct transfer *transfer)
{
	const struct vg_opcode *operation = qp_operation(qp, request->header.opcode);

	if (unlikely(!operation))
		return IBV_WC_LOC_QP_OP_ERR;
	*segment = (struct segment){
		.qp_type = qp->shared->type,
		.src_qpn = qp->shared->qpn,
		.psn = qp->attr.sq_psn,
		.mtu = qp->attr.path_mtu,
		.opcode = request->header.opcode,
		.flags = operation->flags,
		.access = operation->remote_access,
		.extra = request->extra,
		.solicited = request->header.send_flags & IBV_SEND_SOLICITED,
		.checks_overlap = qp->late && !qp->late->said_overlap,
		.remote = &request->remote,
	};
	return gather(qp, request, segment, &transfer->local);
}

VG_INLINE bool may_batch(const struct sending *sending)
{
	uint32_t opcode = sending->segment.opcode;
	const struct qp *qp = sending->qp;
	struct request next;

	return (opcode == IBV_WR_RDMA_READ || (opcode == IBV_WR_RDMA_WRITE && MOVER_KEEPS_ORDER)) &&
	       sending->most > 1 && ring_ops(&qp->sq)->send_peek(qp, 1, &next);
}

/* Adds the request at `place` if it is of the same kind and has nothing wrong with it. */
static bool extend_batch(struct sending *sending, struct responder *responder, uint32_t place,
			 struct batched *batched)
{
	struct transfer *transfer = &sending->transfer;
	unsigned int local = transfer->local.count, remote = transfer->remote.count;
	const struct qp *qp = sending->qp;
	struct request request;
	struct segment segment;

	if (!ring_ops(&qp->sq)->send_peek(qp, place, &request) ||
	    request.header.opcode != sending->segment.opcode ||
	    local + 1ULL + request.list.count + MOVER_EXTRA_PIECES > PIECES_MAX)
		return false;
	if (segment_make(qp, &request, &segment, transfer) ||
	    relaxed_applies(responder, &segment) ||
	    responder_admit(responder, &segment, transfer)) {
		transfer->local.count = local;
		transfer->remote.count = remote;
		responder->refusal = REFUSED_NOTHING;
		return false;
	}
	*batched = (struct batched){ request.header, segment.length };
	return true;
}

static void count_packets(struct sending *sending, struct responder *responder, uint32_t length)
{
	struct qp *qp = sending->qp;

	count_delivered(sending, length);
	if (is_connected(sending->segment.qp_type)) {
		responder_advance(responder, length);
		qp->attr.sq_psn = psn_after(qp->attr.sq_psn, length, qp->attr.path_mtu);
		sending->segment.psn = qp->attr.sq_psn;
	}
}

bool sending_commit(struct sending *sending, struct responder *responder)
{
	uint32_t psn = sending->qp->attr.sq_psn;

	count_packets(sending, responder, sending->segment.length);
	responder_leave(responder);
	if (unlikely(responder->blocked))
		sending->qp->attr.sq_psn = psn;
	return !responder->blocked;
}

/*
 * Carries out a run of WRITEs or of READs in one move, and completes those that went. The first is
 * in the transfer already. Returns the status of one that is left at the head, if any failed,
 * and gives the message its length.
 */
static __attribute__((noinline)) enum ibv_wc_status run_batch(struct sending *sending,
							      struct responder *responder)
{
	uint32_t most = min_u64(sending->most, BATCH_REQUESTS), count = 1;
	const struct segment *first = &sending->segment;
	struct batched batch[BATCH_REQUESTS];
	size_t total = first->length, moved;
	enum move_result result;

	batch[0] = (struct batched){ sending->request->header, first->length };
	while (count < most && total < BATCH_BYTES &&
	       extend_batch(sending, responder, count, &batch[count]))
		total += batch[count++].length;

	result = mover_run(responder->peer, first->opcode == IBV_WR_RDMA_READ ? FROM_PEER : TO_PEER,
			   &sending->transfer, total, &moved);
	for (uint32_t i = 0; i < count; i++) {
		if (unlikely(batch[i].length > moved)) {
			sending->segment.length = batch[i].length;
			break;
		}
		moved -= batch[i].length;
		count_packets(sending, responder, batch[i].length);
		send_complete(sending->qp, &batch[i].header, IBV_WC_SUCCESS, batch[i].length);
	}
	return responder_moved(responder, result);
}

/*
 * The receive is completed before the send, since this process may end as soon as it sees success.
 * A reply waits at `acknowledging` meanwhile, so that it does not overtake the send's completion.
 */
static enum ibv_wc_status commit_and_acknowledge(struct sending *sending,
						 struct responder *responder)
{
	struct qp *qp = sending->qp;
	struct shared_lock *lock = &gate_of(&self, qp->queue.object.handle)->acknowledging;
	bool holds_replies = responder->rq && shared_lock_unless_stopped(lock) != LOCK_STUCK;
	bool lost = !sending_commit(sending, responder) || peer_is_lost(responder->peer);

	if (likely(!lost))
		send_complete(qp, &sending->request->header, IBV_WC_SUCCESS,
			      segment_payload(&sending->segment));
	if (holds_replies)
		shared_unlock(lock);
	return lost ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS;
}

/* After part of a batch has gone, the first request is not the one that the segment came from. */
static VG_COLD __attribute__((noinline)) void examine_first(const struct sending *sending,
							    const struct responder *responder,
							    struct refusal_facts *facts)
{
	struct segment segment = sending->segment;
	struct request first;

	if (ring_ops(&sending->qp->sq)->send_peek(sending->qp, 0, &first))
		segment.remote = &first.remote;
	refusal_examine(responder, &segment, facts);
}

static VG_COLD void refuse(struct sending *sending, struct responder *responder,
			   enum ibv_wc_status status)
{
	struct refusal_facts facts;

	examine_first(sending, responder, &facts);
	if (!responder_may_refuse(responder)) {
		responder_leave(responder);
		return;
	}
	responder_reserve(responder);
	responder_leave(responder);
	refusal_report(sending->qp, responder->peer, &facts);
	responder_refuse(responder, &sending->segment, status);
	/* The refusal stands, even if a stopped process kept it from the responder's QP. */
	responder->blocked = false;
}

enum ibv_wc_status sending_deliver(struct sending *sending, struct responder *responder)
{
	const struct segment *segment = &sending->segment;
	void *site = unlikely(sending->qp->late) ? late_request(sending->qp, 0).site : NULL;
	bool batches = may_batch(sending) && !relaxed_applies(responder, segment);
	enum ibv_wc_status status;

	if (batches)
		status = responder_admit(responder, segment, &sending->transfer) ?:
				 run_batch(sending, responder);
	else
		status = responder_take(responder, segment, &sending->transfer);
	if (unlikely(responder->refusal)) {
		refuse(sending, responder, status);
		return status;
	}
	if (!batches && likely(!status && !sending->multicast))
		status = commit_and_acknowledge(sending, responder);
	else
		responder_leave(responder);
	paging_name(sending->qp, responder->peer, responder->qp, true);
	if (batches)
		paging_name(sending->qp, &self, sending->qp->shared, true);
	if (unlikely(responder->overwritten.length) && !status)
		overlap_report(sending->qp, responder, site);
	else if (unlikely(status == IBV_WC_RNR_RETRY_EXC_ERR) && !responder->blocked &&
		 !is_reliable(sending->qp->shared->type))
		no_receive_dropped(sending->qp, responder->peer, sending->to.qpn);
	return status;
}

enum ibv_wc_status sending_lose_response(struct sending *sending, struct responder *responder)
{
	const struct sge_list *list = &sending->request->list;
	struct segment *segment = &sending->segment;
	enum ibv_wc_status status;
	uint64_t word;

	transfer_clear(&sending->transfer);
	if (segment->flags & VG_OP_WORD) {
		segment->length = sizeof(word);
		pieces_add(&sending->transfer.local, (uintptr_t)&word, sizeof(word));
		status = responder_take(responder, segment, &sending->transfer);
	} else {
		segment->length =
			min_u64(sge_list_length(list), sending->qp->device->limits->max_message);
		status = responder_admit(responder, segment, &sending->transfer);
	}
	if (responder->refusal)
		refuse(sending, responder, status);
	else
		responder_leave(responder);
	return status ?: IBV_WC_LOC_PROT_ERR;
}

bool sending_enter(struct sending *sending, struct peer *peer, struct responder *responder)
{
	struct segment *segment = &sending->segment;

	segment->path = sending->to.path;
	segment->dest_qpn = sending->to.qpn;
	segment->qkey = sending->to.qkey;
	if (unlikely(path_is_cut(segment->path, peer)))
		return false;
	return responder_enter(responder, peer, segment);
}

/* The READs and atomics that a NIC would issue together with the first request. */
static uint32_t other_fetches(const struct qp *qp)
{
	struct request next;
	uint32_t count = 0;

	for (uint32_t place = 1;
	     count + 1 < qp->attr.max_rd_atomic && ring_ops(&qp->sq)->send_peek(qp, place, &next) &&
	     !(next.header.send_flags & IBV_SEND_FENCE);
	     place++)
		count += !!(vg_opcode(next.header.opcode)->flags & VG_OP_WRITES_SGES);
	return count;
}

/* The QP may issue more READs than its responder takes. That fails only once it does. */
static VG_COLD __attribute__((noinline)) bool weigh_depth(struct sending *sending,
							  struct responder *responder)
{
	struct qp *qp = sending->qp;

	sending->segment.others = other_fetches(qp);
	sending->most = 1;
	if (qp->depth_named || sending->segment.others >= responder->qp->max_dest_rd_atomic)
		return true;
	responder_leave(responder);
	mismatch_depth_risked(qp, responder);
	qp->depth_named = true;
	return sending_enter(sending, responder->peer, responder);
}

bool sending_reach(struct sending *sending, struct peer *peer, struct responder *responder)
{
	struct qp *qp = sending->qp;

	responder->blocked = false;
	if (unlikely(qp->late) && peer && !path_needs_packets(sending->to.path, peer))
		relaxed_name_at_requester(qp, &sending->request->header, peer, &sending->segment);
	if (unlikely(!peer || !sending_enter(sending, peer, responder))) {
		if (qp->shared->type != IBV_QPT_RC && !responder->blocked)
			mismatch_dropped(qp, peer, &sending->to);
		return false;
	}
	if (sending->segment.flags & VG_OP_WRITES_SGES &&
	    unlikely(qp->attr.max_rd_atomic > responder->qp->max_dest_rd_atomic))
		return weigh_depth(sending, responder);
	return true;
}

void sending_fail(struct sending *sending, enum ibv_wc_status status)
{
	count_undelivered(sending, status);
	local_fail(sending->qp, status);
}

void sending_finish_unreliable(struct sending *sending, enum ibv_wc_status status, uint32_t length)
{
	struct qp *qp = sending->qp;
	struct request first;

	if (unlikely(status))
		count_undelivered(sending, status);
	if (status == IBV_WC_LOC_PROT_ERR)
		local_fail(qp, status);
	else if (status && ring_ops(&qp->sq)->send_peek(qp, 0, &first))
		send_complete(qp, &first.header, IBV_WC_SUCCESS, length);
}

/* A peer on the fabric can be looked at, so a message that it will drop is named all the same. */
enum attempt_result sending_as_packets(struct sending *sending, const struct envelope *envelope,
				       struct peer *peer)
{
	struct responder responder;
	enum ibv_wc_status status;

	if (peer && sending_reach(sending, peer, &responder))
		responder_leave(&responder);
	status = packet_link->send_unreliable(sending, envelope, peer);
	if (status == IBV_WC_RETRY_EXC_ERR)
		return ATTEMPT_BLOCKED;
	if (status)
		local_fail(sending->qp, status);
	else
		send_complete(sending->qp, &sending->request->header, status,
			      sending->segment.length - (envelope ? VG_UD_HEADER : 0));
	return ATTEMPT_ENDED;
}
