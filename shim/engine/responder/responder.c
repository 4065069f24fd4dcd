// SPDX-License-Identifier: MIT
#include "shim/engine/responder/responder.h"

#include "shim/engine/causes/paging.h"
#include "shim/engine/objects/cq.h"
#include "shim/engine/objects/gate.h"
#include "shim/engine/objects/rings.h"
#include "shim/engine/objects/window.h"
#include "shim/engine/responder/flush.h"
#include "shim/engine/strict/overlap.h"
#include "shim/engine/strict/relaxed.h"
#include "shim/engine/strict/strict.h"
#include "shim/fabric/counters.h"
#include "shim/fabric/fabric.h"
#include "shim/fabric/peer.h"
#include "shim/fabric/shared_lock.h"
#include "shim/memory/mover.h"
#include "spec/opcodes.h"

/* An RC responder acknowledges to the QP that it is connected to, so no other hears from it. */
static bool answers(const struct shared_qp *qp, const struct segment *segment)
{
	uint32_t state = qp->state;

	if (qp->qpn != segment->dest_qpn || qp->type != segment->qp_type || state < IBV_QPS_RTR ||
	    state > IBV_QPS_SQE || !path_leads_to(segment->path, qp))
		return false;
	if (!is_connected(qp->type))
		return qp->qkey == segment->qkey;
	/* UC takes up whatever PSN a message starts with. */
	return qp->type == IBV_QPT_UC || (qp->dest_qpn == segment->src_qpn &&
					  (qp->expected_psn == segment->psn || segment->assembly));
}

/* For a QP that does not answer, before that is put down to a mistake of the program's. */
static VG_COLD void check_silent_qp(const struct peer *peer, const struct shared_qp *qp)
{
	uint32_t qpn = read_once(qp->qpn), type = read_once(qp->type);

	if (qp->state > IBV_QPS_ERR || (type && !vg_is_service(type)) || qp->rail >= FABRIC_RAILS ||
	    qp->dest_qpn > PSN_MASK || qp->expected_psn > PSN_MASK ||
	    (qpn && (qpn_index(qpn) != qp - peer->node->qps ||
		     (qpn_node(qpn) && qpn_node(qpn) != peer->id))))
		node_damaged(peer, "a QP");
}

bool responder_enter(struct responder *responder, struct peer *peer, const struct segment *segment)
{
	uint32_t qpn = segment->dest_qpn, mtu = segment->mtu;
	struct shared_qp *qp = &peer->node->qps[qpn_index(qpn)];

	if (unlikely(!node_has(peer, TABLE_QP, qpn_index(qpn))))
		return false;
	shared_lock_pass(&gate_of(peer, qpn)->acknowledging);
	responder->blocked = !gate_enter(peer, qpn);
	if (unlikely(responder->blocked))
		return false;
	if (unlikely(!answers(qp, segment))) {
		check_silent_qp(peer, qp);
		gate_leave(gate_of(peer, qpn));
		return false;
	}
	if (unlikely(qp->state == IBV_QPS_RTR) && is_connected(qp->type) && !qp->established) {
		qp->established = true;
		qp_raise(peer, qp, IBV_EVENT_COMM_EST);
	}
	responder->counted = unlikely(strict) && segment->access != IBV_ACCESS_REMOTE_READ;
	if (responder->counted)
		peer->node->changes_begun++;
	responder->user = (struct key_user){ .peer = peer, .pd = qp->pd, .qpn = qpn };
	responder->peer = peer;
	responder->qp = qp;
	responder->gate = gate_of(peer, qpn);
	responder->src_qpn = segment->src_qpn;
	responder->longest =
		likely(qp->path_mtu == mtu) ? UINT32_MAX : mtu_bytes(min_u64(qp->path_mtu, mtu));
	responder->refusal = REFUSED_NOTHING;
	responder->assembly = segment->assembly;
	responder->psn = responder->first_psn = segment->psn;
	responder->mtu = mtu;
	responder->overwritten.length = 0;
	responder->rq = NULL;
	return true;
}

/* Gives the receive back unused, unless it has just been completed. */
static void put_receive(struct responder *responder)
{
	if (responder->srq)
		shared_unlock(&responder->srq->lock);
	responder->rq = NULL;
}

/* What `refused_by` holds for this requester. */
static uint64_t own_claim(const struct responder *responder)
{
	return self.serial << 32 | self.id << QP_INDEX_BITS | qpn_index(responder->src_qpn);
}

/* The claim of a requester that has died counts for nothing, since it has refused nothing. */
static bool is_claimed_by_another(const struct responder *responder)
{
	uint64_t claim = responder->rq->refused_by;

	return unlikely(claim) && claim != own_claim(responder) &&
	       fabric_holder(qpn_node(claim), claim >> 32);
}

bool responder_may_refuse(struct responder *responder)
{
	const struct peer *peer = responder->peer;

	if (responder->refusal != REFUSED_RECEIVE ||
	    !ring_needs_copies(peer, &responder->rq->ring) ||
	    (!peer->no_copy && mover_may_copy(peer, TO_PEER)))
		return true;
	responder_moved(responder, MOVE_FORBIDDEN);
	return false;
}

void responder_reserve(struct responder *responder)
{
	responder->reserved = responder->refusal == REFUSED_RECEIVE ? responder->rq : NULL;
	if (responder->reserved)
		responder->reserved->refused_by = own_claim(responder);
}

static bool has_claimed(const struct responder *responder)
{
	return unlikely(responder->assembly) && responder->assembly->claimed;
}

static uint32_t bytes_before(const struct responder *responder)
{
	return unlikely(responder->assembly) ? responder->assembly->offset : 0;
}

bool responder_peek(const struct responder *responder, struct receive *receive)
{
	if (has_claimed(responder)) {
		*receive = responder->assembly->receive;
		return true;
	}
	return ring_ops(&responder->rq->ring)->recv_peek(responder->peer, responder->rq, receive);
}

static bool take_receive(struct responder *responder, struct receive *receive)
{
	struct peer *peer = responder->peer;
	uint32_t index = node_index(peer, TABLE_SRQ, &responder->qp->srq);
	struct shared_srq *srq = index ? &peer->node->srqs[index] : NULL;

	responder->cq = node_index(peer, TABLE_CQ, &responder->qp->recv_cq);
	responder->blocked = cq_is_stuck(peer, responder->cq) || (srq && !srq_enter(peer, srq));
	if (unlikely(responder->blocked))
		return false;
	responder->gate->lock.cq = responder->cq;
	if (srq)
		srq->lock.cq = responder->cq;
	responder->srq = srq;
	responder->rq = srq ? &srq->rq : &responder->qp->rq;
	responder->blocked = is_claimed_by_another(responder);
	if (responder->blocked || !responder_peek(responder, receive)) {
		put_receive(responder);
		return false;
	}
	responder->window = NULL;
	responder->wc = receive_completion(responder->qp, receive->wr_id, IBV_WC_SUCCESS);
	return true;
}

/* The right to copy can go at any moment. The payload does no harm, since it comes again. */
static VG_COLD void take_back(struct responder *responder, uint32_t srq_limit)
{
	uint32_t invalid = 0, unarmed = 0;

	if (srq_limit)
		atomic_compare_exchange_strong(&responder->srq->limit, &unarmed, srq_limit);
	if (is_connected(responder->qp->type))
		responder->qp->expected_psn = responder->first_psn;
	if (responder->window)
		atomic_compare_exchange_strong(&responder->window->key, &invalid,
					       responder->window_key);
	responder_moved(responder, MOVE_FORBIDDEN);
}

static void complete_receive(struct responder *responder)
{
	struct completion completion = { responder->wc, responder->solicited, responder->rq };
	struct shared_srq *srq = responder->srq;
	struct peer *peer = responder->peer;
	uint32_t limit = 0;

	if (has_claimed(responder)) {
		responder->assembly->claimed = false;
		completion.rq = NULL;
	}
	/* It is counted first, since a ring that cannot be read seems empty. */
	if (srq && unlikely(srq->limit) &&
	    ring_ops(&srq->rq.ring)->recv_count(peer, &srq->rq) < srq->limit + !!completion.rq)
		limit = atomic_exchange(&srq->limit, 0);
	if (unlikely(!cq_complete(peer, responder->cq, &completion))) {
		take_back(responder, limit);
		return;
	}
	if (unlikely(limit)) {
		atomic_fetch_or(&srq->events, 1U << IBV_EVENT_SRQ_LIMIT_REACHED);
		peer_alert(peer, TABLE_SRQ, srq - peer->node->srqs);
	}
	put_receive(responder);
}

/* In a QP's own queue the receive can stay first until the last segment. */
static VG_COLD void keep_receive(struct responder *responder)
{
	struct assembly *assembly = responder->assembly;

	if (responder->srq && !assembly->claimed && responder_peek(responder, &assembly->receive)) {
		cq_take_receive(responder->peer, responder->cq, responder->rq);
		assembly->claimed = true;
	}
	put_receive(responder);
}

void responder_leave(struct responder *responder)
{
	if (unlikely(responder->counted))
		responder->peer->node->changes_ended++;
	if (responder->rq && unlikely(responder->refusal))
		put_receive(responder);
	else if (responder->rq && unlikely(responder->assembly) && responder->assembly->more)
		keep_receive(responder);
	else if (responder->rq)
		complete_receive(responder);
	gate_leave(responder->gate);
}

/* It is too late for a packet, so a completion that cannot be written is left to the owner. */
static void complete_in_error(struct responder *responder, enum ibv_wc_status status)
{
	struct receive receive;
	bool taken = take_receive(responder, &receive);

	if (!taken && !responder->peer->no_copy)
		return;
	count_event(responder->qp->rail, RECEIVES_FAILED, 1);
	count_event(responder->qp->rail, RECEIVES_TOO_SHORT, status == IBV_WC_LOC_LEN_ERR);
	responder->wc.status = status;
	if (taken)
		complete_receive(responder);
	if (!taken || responder->blocked)
		responder->qp->owed_status = status;
}

/*
 * An error that the receive itself caused is reported on it, and breaks a QP of any type. Any other
 * breaks an RC responder, and the other services drop the message. A reply to a READ that
 * comes in packets of the wrong size is the requester's error alone.
 */
static void break_qp(struct responder *responder, const struct segment *segment,
		     enum ibv_wc_status status)
{
	bool by_receive = responder->refusal == REFUSED_RECEIVE;
	enum ibv_wc_status receive_status = by_receive ? responder->wc.status : IBV_WC_SUCCESS;
	struct peer *peer = responder->peer;

	if ((!by_receive && (segment->qp_type != IBV_QPT_RC || status == IBV_WC_LOC_LEN_ERR)) ||
	    !responder_enter(responder, peer, segment))
		return;
	if (!by_receive)
		atomic_fetch_or(&responder->qp->events,
				1U << (status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR :
									 IBV_EVENT_QP_REQ_ERR));
	qp_set_error(peer, responder->qp);
	if (by_receive && responder->reserved->refused_by == own_claim(responder))
		complete_in_error(responder, receive_status);
	/* A sandbox may forbid that copy, or kill a mere reader for it. The owner flushes too. */
	if (!ring_needs_copies(peer, &responder->qp->rq.ring))
		qp_flush_receives(peer, responder->qp);
	responder_leave(responder);
}

void responder_refuse(struct responder *responder, const struct segment *segment,
		      enum ibv_wc_status status)
{
	__u64 claim = own_claim(responder);

	count_event(segment->path->to, ACCESSES_REFUSED, status == IBV_WC_REM_ACCESS_ERR);
	break_qp(responder, segment, status);
	if (responder->reserved)
		atomic_compare_exchange_strong(&responder->reserved->refused_by, &claim, 0);
}

static VG_COLD enum ibv_wc_status refuse(struct responder *responder, enum refusal refusal)
{
	responder->refusal = refusal;
	return refusal >= REFUSED_KEY ? IBV_WC_REM_ACCESS_ERR : IBV_WC_REM_INV_REQ_ERR;
}

static VG_COLD enum ibv_wc_status fail_receive(struct responder *responder,
					       enum ibv_wc_status status)
{
	responder->refusal = REFUSED_RECEIVE;
	responder->wc.status = status;
	return status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

static VG_COLD enum ibv_wc_status refuse_packets(struct responder *responder,
						 const struct segment *segment)
{
	responder->refusal = REFUSED_MTU;
	return segment->access == IBV_ACCESS_REMOTE_READ ? IBV_WC_LOC_LEN_ERR :
							   IBV_WC_REM_INV_REQ_ERR;
}

VG_INLINE enum ibv_wc_status check_access(struct responder *responder,
					  const struct segment *segment, struct pieces *target)
{
	uint32_t key = lkey_of(responder->peer, segment->remote->rkey);
	const struct shared_qp *qp = responder->qp;

	if (unlikely(segment->access != IBV_ACCESS_REMOTE_WRITE &&
		     qp->max_dest_rd_atomic <= segment->others &&
		     !vg_service(qp->type)->self_tuned))
		return refuse(responder, REFUSED_DEPTH);
	if (unlikely(!(qp->access & segment->access)))
		return refuse(responder, REFUSED_QP_ACCESS);
	if (unlikely(segment->flags & VG_OP_WORD && segment->remote->addr % VG_ATOMIC_SIZE))
		return refuse(responder, REFUSED_ALIGNMENT);
	if (unlikely(segment->length > responder->longest))
		return refuse_packets(responder, segment);
	gate_note_key(responder->gate, key);
	if (unlikely(!key_translate(&responder->user, key, segment->remote->addr, segment->length,
				    segment->access, target)))
		return refuse(responder, REFUSED_KEY);
	/* A key's addresses need not be aligned as the memory behind them is. */
	if (unlikely(segment->flags & VG_OP_WORD &&
		     (uintptr_t)target->iov[0].iov_base % VG_ATOMIC_SIZE))
		return refuse(responder, REFUSED_ALIGNMENT);
	return IBV_WC_SUCCESS;
}

enum ibv_wc_status responder_check(struct responder *responder, const struct segment *segment)
{
	struct pieces target = {};

	return check_access(responder, segment, &target);
}

enum ibv_wc_status responder_admit(struct responder *responder, const struct segment *segment,
				   struct transfer *transfer)
{
	unsigned int first = transfer->remote.count;
	enum ibv_wc_status status = check_access(responder, segment, &transfer->remote);

	paging_note(responder->peer, responder->qp, IBV_ODP_SUPPORT_WRITE, &transfer->remote,
		    first);
	if (likely(!status) && segment->access == IBV_ACCESS_REMOTE_WRITE && segment->length &&
	    !(segment->flags & VG_OP_WORD))
		mover_order_write(transfer);
	return status;
}

enum ibv_wc_status responder_moved(struct responder *responder, enum move_result result)
{
	if (likely(result == MOVE_DONE))
		return IBV_WC_SUCCESS;
	if (result == MOVE_REMOTE_FAULT)
		return refuse(responder, REFUSED_MEMORY);
	if (result == MOVE_FORBIDDEN && responder->peer == &self)
		return refuse(responder, REFUSED_COPY);
	/* The next try goes by the packet link. */
	if (result == MOVE_FORBIDDEN) {
		responder->peer->no_copy = true;
		result = MOVE_BLOCKED;
	}
	if (responder->rq)
		put_receive(responder);
	responder->blocked = result == MOVE_BLOCKED;
	return result == MOVE_LOCAL_FAULT ? IBV_WC_LOC_PROT_ERR : IBV_WC_RETRY_EXC_ERR;
}

/* Only the part of a receive that the message fills has to be valid. */
static enum ibv_wc_status scatter(const struct responder *responder, const struct sge_list *list,
				  uint32_t length, struct pieces *pieces)
{
	struct key_user user = { .peer = responder->peer, .pd = responder->rq->pd };
	uint32_t count = list->count, skip = bytes_before(responder);
	uint64_t room = 0;

	if (count > SHIM_MAX_SGE)
		return IBV_WC_LOC_QP_OP_ERR;
	for (uint32_t i = 0; i < count; i++)
		room += list->sge[i].length;
	if (room < (uint64_t)skip + length)
		return IBV_WC_LOC_LEN_ERR;
	for (uint32_t i = 0; i < count && length; i++) {
		struct ibv_sge sge = list->sge[i];
		uint32_t skipped = min_u64(sge.length, skip);
		uint32_t part = min_u64(sge.length - skipped, length);

		gate_note_key(responder->gate, sge.lkey);
		if (!key_translate(&user, sge.lkey, sge.addr + skipped, part,
				   IBV_ACCESS_LOCAL_WRITE, pieces))
			return IBV_WC_LOC_PROT_ERR;
		skip -= skipped;
		length -= part;
	}
	return IBV_WC_SUCCESS;
}

static enum ibv_wc_status place_payload(struct responder *responder, const struct sge_list *list,
					const struct segment *segment, struct transfer *transfer)
{
	enum ibv_wc_status status = scatter(responder, list, segment->length, &transfer->remote);
	struct shared_key *window = NULL;
	enum move_result result;
	size_t moved;

	if (unlikely(segment->length > responder->longest))
		return refuse_packets(responder, segment);
	if (unlikely(status))
		return fail_receive(responder, status);
	if (segment->flags & VG_OP_INVALIDATE) {
		window = mw_find_invalidatable(&responder->user, segment->extra);
		if (!window)
			return refuse(responder, REFUSED_KEY);
	}
	paging_note(responder->peer, responder->qp,
		    responder->srq ? IBV_ODP_SUPPORT_SRQ_RECV : IBV_ODP_SUPPORT_RECV,
		    &transfer->remote, 0);
	if (unlikely(segment->checks_overlap))
		overlap_check(responder, &transfer->remote);
	result = mover_run(responder->peer, TO_PEER, transfer, segment->length, &moved);
	if (unlikely(result == MOVE_REMOTE_FAULT))
		return fail_receive(responder, IBV_WC_LOC_PROT_ERR);
	if (window && result == MOVE_DONE) {
		responder->window = window;
		responder->window_key = window->key;
		window->key = 0;
	}
	return responder_moved(responder, result);
}

static enum move_result fetch_and_change(const struct peer *peer, const struct segment *segment,
					 struct transfer *transfer)
{
	struct atomic_change change = {
		.adds = segment->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD,
		.operand = segment->remote->compare_add,
		.swap = segment->remote->swap,
	};

	return mover_atomic(peer, transfer, &change);
}

static enum ibv_wc_status access_memory(struct responder *responder, const struct segment *segment,
					struct transfer *transfer)
{
	enum ibv_wc_status status = responder_admit(responder, segment, transfer);
	enum direction direction = segment->access == IBV_ACCESS_REMOTE_READ ? FROM_PEER : TO_PEER;
	size_t moved;

	if (unlikely(status))
		return status;
	if (relaxed_applies(responder, segment))
		return responder_moved(responder, relaxed_write(responder, segment, transfer));
	if (segment->access == IBV_ACCESS_REMOTE_ATOMIC)
		return responder_moved(responder,
				       fetch_and_change(responder->peer, segment, transfer));
	return responder_moved(responder, mover_run(responder->peer, direction, transfer,
						    segment->length, &moved));
}

static void describe_message(struct responder *responder, const struct segment *segment)
{
	struct ib_uverbs_wc *wc = &responder->wc;

	responder->solicited = segment->solicited;
	wc->byte_len = bytes_before(responder) + segment->length;
	wc->slid = segment->slid;
	wc->sl = segment->sl;
	wc->src_qp = responder->src_qpn;
	if (!(segment->flags & VG_OP_PAYLOAD))
		wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
	if (segment->has_grh)
		wc->wc_flags |= IBV_WC_GRH;
	if (segment->flags & VG_OP_IMMEDIATE)
		wc->wc_flags |= IBV_WC_WITH_IMM;
	if (segment->flags & VG_OP_INVALIDATE)
		wc->wc_flags |= IBV_WC_WITH_INV;
	if (segment->flags & (VG_OP_IMMEDIATE | VG_OP_INVALIDATE))
		wc->ex.invalidate_rkey = segment->extra;
}

/* On the local link it is the requester that knows when a NIC would have tried again. */
static void count_lack(const struct responder *responder)
{
	if (!is_reliable(responder->qp->type))
		count_event(responder->qp->rail, MESSAGES_DROPPED, 1);
	else if (responder->assembly)
		count_event(responder->qp->rail, RNR_NAKS_SENT, 1);
}

static VG_COLD enum ibv_wc_status lack_receive(struct responder *responder)
{
	const struct shared_recv_queue *rq = &responder->qp->rq;
	enum move_result result = MOVE_DONE;

	if (!responder->blocked && ring_needs_copies(responder->peer, &rq->ring))
		result = responder->peer->no_copy ?
				 MOVE_FORBIDDEN :
				 ring_ops(&rq->ring)->recv_reach(responder->peer, rq);
	if (result == MOVE_DONE && !responder->blocked)
		count_lack(responder);
	if (result == MOVE_DONE)
		return IBV_WC_RNR_RETRY_EXC_ERR;
	return responder_moved(responder, result == MOVE_FORBIDDEN ? result : MOVE_PEER_GONE);
}

static __attribute__((noinline)) enum ibv_wc_status receive_message(struct responder *responder,
								    const struct segment *segment,
								    struct transfer *transfer)
{
	struct receive receive;
	bool taken = take_receive(responder, &receive);

	if (unlikely(peer_is_lost(responder->peer)))
		return responder_moved(responder, MOVE_PEER_GONE);
	if (!taken)
		return lack_receive(responder);
	describe_message(responder, segment);
	if (segment->flags & VG_OP_PAYLOAD)
		return place_payload(responder, &receive.list, segment, transfer);
	return access_memory(responder, segment, transfer);
}

/* What was written before is in place already, so only the rights are left to check. */
static VG_COLD enum ibv_wc_status check_flush(struct responder *responder,
					      const struct segment *segment)
{
	const struct remote_target *range = segment->remote;
	const struct shared_key *key =
		key_lookup(responder->peer, lkey_of(responder->peer, range->rkey));
	uint32_t rights = flush_rights(segment);

	if (~responder->qp->access & rights)
		return refuse(responder, REFUSED_QP_ACCESS);
	if (!key || key->pd != responder->user.pd || ~key->access & rights ||
	    (!(segment->extra & FETH_WHOLE_MR) &&
	     !key_covers(key, range->addr, range->flush_length)))
		return refuse(responder, REFUSED_KEY);
	return IBV_WC_SUCCESS;
}

enum ibv_wc_status responder_take(struct responder *responder, const struct segment *segment,
				  struct transfer *transfer)
{
	if (segment->flags & VG_OP_RECEIVE)
		return receive_message(responder, segment, transfer);
	if (unlikely(segment->opcode == VG_WR_FLUSH))
		return check_flush(responder, segment);
	return access_memory(responder, segment, transfer);
}
