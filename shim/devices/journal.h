/* SPDX-License-Identifier: MIT */
/*
 * For CQs in which one last byte hands an entry to the program, and whose receive queues count in
 * `position`. Both steps are noted first, so that the next holder of the lock can take them for one
 * that was killed.
 */
#ifndef SHIM_DEVICES_JOURNAL_H
#define SHIM_DEVICES_JOURNAL_H

#include "shim/fabric/node.h"

/* Where the place of a receive queue in its node would be. */
#define JOURNAL_NO_RECEIVE UINT64_MAX

/* Writes that byte of the next entry, and moves the ring's position on. Fails if it may not. */
typedef bool hand_over_fn(const struct peer *peer, struct shared_ring *ring, uint8_t last_byte);

/* Each step may be taken twice. If the second is forbidden, it stays in the journal alone. */
static inline bool journal_apply(const struct peer *peer, struct shared_cq *cq,
				 hand_over_fn *hand_over)
{
	uint64_t place = cq->journal.rq;
	bool done;

	if (place <= sizeof(*peer->node) - sizeof(struct shared_recv_queue) &&
	    !(place % _Alignof(struct shared_recv_queue))) {
		struct shared_recv_queue *rq = (void *)((char *)peer->node + place);

		rq->ring.position = cq->journal.rq_consumer;
	} else if (place != JOURNAL_NO_RECEIVE) {
		node_damaged(peer, "the journal of a CQ");
	}
	done = cq->ring.position == cq->journal.cq_producer ||
	       hand_over(peer, &cq->ring, cq->journal.last_byte);
	atomic_store_explicit(&cq->journal.rq, done ? 0 : JOURNAL_NO_RECEIVE, memory_order_release);
	return done;
}

/*
 * The caller has set the journal's last_byte if it `adds`, and its rq_consumer for an `rq`. If the
 * entry may not be handed over, it fails and gives the receive back.
 */
static inline bool journal_commit(const struct peer *peer, struct shared_cq *cq, bool adds,
				  struct shared_recv_queue *rq, hand_over_fn *hand_over)
{
	uint32_t consumer = rq ? rq->ring.position : 0;

	cq->journal.cq_producer = cq->ring.position + adds;
	atomic_store_explicit(&cq->journal.rq,
			      rq ? (uintptr_t)rq - (uintptr_t)peer->node : JOURNAL_NO_RECEIVE,
			      memory_order_release);
	if (likely(journal_apply(peer, cq, hand_over)))
		return true;
	atomic_store_explicit(&cq->journal.rq, 0, memory_order_release);
	if (rq)
		rq->ring.position = consumer;
	return false;
}

/* The holder may also have been killed before the engine had counted its completion. */
static inline void journal_recover(const struct peer *peer, struct shared_cq *cq,
				   hand_over_fn *hand_over)
{
	if (cq->journal.rq)
		journal_apply(peer, cq, hand_over);
	cq->added = cq->ring.position;
}

#endif
