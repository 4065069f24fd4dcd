/* SPDX-License-Identifier: MIT */
/*
 * The responder's part of an operation. It sees only a segment and its own QP's shared state, so
 * on the local link the requester's process can play it, and the other need not run at all.
 *
 * Its reply is the status that the requester would get on RC. Two of them mean "not now":
 * IBV_WC_RETRY_EXC_ERR when no QP answers, and IBV_WC_RNR_RETRY_EXC_ERR when it has no receive.
 *
 * responder_take() places a message's bytes, and responder_leave() commits it: only then may the
 * requester be told of success. A request that is refused changes nothing until responder_refuse(),
 * so that its cause can be named in between, with no lock held.
 */
#ifndef SHIM_ENGINE_RESPONDER_RESPONDER_H
#define SHIM_ENGINE_RESPONDER_RESPONDER_H

#include <infiniband/verbs.h>

#include "report/state/posted.h"
#include "shim/engine/objects/key.h"
#include "shim/engine/objects/path.h"
#include "shim/engine/objects/request.h"
#include "shim/engine/responder/segment.h"
#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "shim/memory/transfer.h"

enum refusal {
	REFUSED_NOTHING,
	REFUSED_MTU,
	REFUSED_DEPTH,
	REFUSED_QP_ACCESS,
	REFUSED_ALIGNMENT,
	/* A packet does not fit the message that it is part of. */
	REFUSED_MALFORMED,
	/* The receive is at fault, and `wc` has its status. */
	REFUSED_RECEIVE,
	/* The rest are access errors. */
	REFUSED_KEY,
	/* The key was good, but the move failed. */
	REFUSED_MEMORY,
	/* This process may not touch that one, which the mover has said. */
	REFUSED_COPY,
};

/* A QP that has been entered: its gate is held, and its SRQ's lock while it has a receive out. */
struct responder {
	struct key_user user;
	struct peer *peer;
	struct shared_qp *qp;
	struct shared_gate *gate;
	uint32_t src_qpn;
	/* The PSN of the next message, and the MTU by which the sender counts. */
	uint32_t psn;
	uint8_t mtu;
	/* What is given back if the receive cannot be completed: the PSN, and a window or NULL. */
	uint32_t first_psn;
	struct shared_key *window;
	uint32_t window_key;
	/* The longest message that both ends would cut into packets alike. */
	uint32_t longest;
	enum refusal refusal;
	struct assembly *assembly;
	/* Set while a completion is waiting for responder_leave(). */
	struct shared_recv_queue *rq;
	/* With `rq`: its CQ, and the SRQ that it belongs to, or NULL. */
	uint32_t cq;
	struct shared_srq *srq;
	/* The queue whose first receive responder_reserve() has kept, or NULL. */
	struct shared_recv_queue *reserved;
	struct ib_uverbs_wc wc;
	bool solicited;
	/* It is among the node's changes_begun. */
	bool counted;
	/* Set when "not now" is for another requester that is in the way, and not for the QP. */
	bool blocked;
	/* See overlap.h. `overwritten` has a length of 0 if nothing was. */
	struct landing overwritten;
	struct vg_posted receive;
};

/* Fails if the QP would not answer. */
bool responder_enter(struct responder *responder, struct peer *peer, const struct segment *segment);
/* Moves the expected PSN past a message that has been carried out. */
static inline void responder_advance(struct responder *responder, uint32_t length)
{
	responder->psn = psn_after(responder->psn, length, responder->mtu);
	atomic_store_explicit(&responder->qp->expected_psn, responder->psn, memory_order_relaxed);
}

/*
 * Completes the receive of a message whose last segment was taken. If that is a forbidden copy, it
 * sets `blocked`, and the message has to be sent again, with the same PSN.
 */
void responder_leave(struct responder *responder);
/* Before it is left: fails, and sets `blocked`, if only a packet could fail the receive. */
VG_COLD bool responder_may_refuse(struct responder *responder);
/* Before it is left: keeps a receive that is at fault from other messages until the refusal. */
VG_COLD void responder_reserve(struct responder *responder);
/* After it has been left: does to its QP what the refusal does on a NIC. */
VG_COLD void responder_refuse(struct responder *responder, const struct segment *segment,
			      enum ibv_wc_status status);

/* The receive that the message is for. It needs `rq`. */
bool responder_peek(const struct responder *responder, struct receive *receive);
/* Checks a one-sided access. It changes no QP. */
enum ibv_wc_status responder_check(struct responder *responder, const struct segment *segment);
/* The same, and adds its memory to the transfer. */
enum ibv_wc_status responder_admit(struct responder *responder, const struct segment *segment,
				   struct transfer *transfer);
/* What the end of a move means. */
enum ibv_wc_status responder_moved(struct responder *responder, enum move_result result);
/* All of one segment, whose local pieces are in the transfer. */
enum ibv_wc_status responder_take(struct responder *responder, const struct segment *segment,
				  struct transfer *transfer);

#endif
