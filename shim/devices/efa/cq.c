// SPDX-License-Identifier: MIT
#include "shim/devices/efa/cq.h"

#include "shim/base/refuse.h"
#include "shim/devices/efa/cqe.h"
#include "shim/devices/efa/receive.h"
#include "shim/devices/efa/ring.h"
#include "shim/devices/journal.h"

/* The provider's index wraps here, however deep the CQ is. */
#define MOST_ENTRIES (1 << 16)
#define SHORTEST_ENTRY offsetof(struct efa_cqe, source_gid)

/*
 * A poll overwrites an arming that came just before it, which a NIC would have seen. So a poll
 * counts as an arming too, unless the program has an event to read already.
 */
static void rung(struct cq *cq, uint32_t value)
{
	if (value & EFA_CQ_ARMED || !events_unread(cq->channel, &cq->reported))
		cq_arm_since(cq, CQ_ARMED_NEXT, value, EFA_CQ_POLLED_MASK);
}

int efa_create_cq(struct cq *cq, uint32_t depth, const struct udata *udata)
{
	const struct efa_cq_request *req = udata->in;
	struct shared_ring *ring = &shared_cq(cq)->ring;
	int err;

	if (req->comp_mask || req->flags & ~(EFA_CQ_HAS_CHANNEL | EFA_CQ_GIVES_SOURCE_GID))
		return model_lacks("CQs with these options of EFA's");
	if (req->rings != 1 || req->entry_size < SHORTEST_ENTRY ||
	    req->entry_size > sizeof(struct efa_cqe))
		return EINVAL;
	err = efa_ring_create(ring, min_u64(depth, MOST_ENTRIES), req->entry_size);
	if (err)
		return err;
	ring->depth = depth;
	*(struct efa_cq_response *)udata->out = (struct efa_cq_response){
		.comp_mask = cq->channel ? EFA_CQ_HAS_DOORBELL : 0,
		.ring_map = ring->offset,
		.ring_size = efa_ring_size(ring),
		.number = cq->queue.object.handle,
		.doorbell_map = ring->record,
	};
	cq_watch_doorbell(cq, efa_doorbell(&self, ring), rung);
	return 0;
}

void efa_destroy_cq(struct cq *cq)
{
	efa_ring_destroy(&shared_cq(cq)->ring);
}

static bool hand_over(const struct peer *peer, struct shared_ring *ring, uint8_t flags)
{
	struct efa_cqe *cqe = efa_entry(peer, ring, ring->position, SHORTEST_ENTRY);

	__atomic_store_n(&cqe->flags, flags | !(ring->position & (ring->mask + 1)),
			 __ATOMIC_RELEASE);
	ring->position++;
	return true;
}

static void write_unseen(const struct peer *peer, const struct shared_ring *ring,
			 const struct efa_cqe *cqe)
{
	size_t size = ring_entry_size(ring) < sizeof(*cqe) ? SHORTEST_ENTRY : sizeof(*cqe);
	struct efa_cqe *entry = efa_entry(peer, ring, ring->position, size);

	entry->id = cqe->id;
	entry->status = cqe->status;
	memcpy(&entry->qpn, &cqe->qpn, size - offsetof(struct efa_cqe, qpn));
}

bool efa_cq_push(const struct peer *peer, struct shared_cq *cq, const struct ib_uverbs_wc *wc,
		 struct shared_recv_queue *rq)
{
	struct efa_cqe cqe = rq ? efa_cqe_of_receive(peer, rq->pd, wc) : efa_cqe_of_send(wc);

	write_unseen(peer, &cq->ring, &cqe);
	cq->journal.last_byte = cqe.flags;
	if (rq)
		cq->journal.rq_consumer = efa_recv_advanced(peer, rq);
	return journal_commit(peer, cq, true, rq, hand_over);
}

void efa_cq_recover(const struct peer *peer, struct shared_cq *cq)
{
	journal_recover(peer, cq, hand_over);
}
