// SPDX-License-Identifier: MIT
/* A CQ's lock, which any process may take, and what is done under it for a holder that died. */
#include "shim/engine/objects/cq.h"
#include "shim/engine/objects/rings.h"
#include "shim/fabric/peer.h"

/* The mark comes before disarming, so that being killed in between loses no event. */
void cq_note_event(struct peer *peer, uint32_t index)
{
	struct shared_cq *cq = &peer->node->cqs[index];

	atomic_fetch_add(&cq->notifications, 1);
	peer_mark(peer, TABLE_CQ, index);
	cq->notified_at = cq->added;
	cq->armed = CQ_UNARMED;
}

static VG_COLD void finish_for_the_dead(struct peer *peer, uint32_t index)
{
	struct shared_cq *cq = &peer->node->cqs[index];
	const struct ring_ops *ops = ring_ops(&cq->ring);

	ops->cq_recover(peer, cq);
	/* This process may not write to the CQ, so its owner has to. */
	if (cq->journal.rq) {
		peer_alert(peer, TABLE_CQ, index);
	} else if (cq->armed && (!ops->cq_count || ops->cq_count(peer, cq))) {
		cq_note_event(peer, index);
		peer_wake(peer);
	}
}

void cq_lock(struct peer *peer, uint32_t index)
{
	bool holder_died = shared_lock(&peer->node->cqs[index].lock);

	node_catch_up(peer);
	if (unlikely(holder_died || peer->node->cqs[index].journal.rq))
		finish_for_the_dead(peer, index);
}

bool cq_enter(struct peer *peer, uint32_t index)
{
	enum lock_result result = shared_lock_unless_stopped(&peer->node->cqs[index].lock);

	node_catch_up(peer);
	if (unlikely(result == LOCK_INHERITED ||
		     (result != LOCK_STUCK && peer->node->cqs[index].journal.rq)))
		finish_for_the_dead(peer, index);
	return result != LOCK_STUCK;
}

bool cq_pass(struct peer *peer, uint32_t index)
{
	if (!cq_enter(peer, index))
		return false;
	shared_unlock(&peer->node->cqs[index].lock);
	return true;
}

uint32_t cq_polled(const struct peer *peer, const struct shared_cq *cq)
{
	const struct ring_ops *ops = ring_ops(&cq->ring);

	return cq->added - (ops->cq_count ? ops->cq_count(peer, cq) : 0);
}
