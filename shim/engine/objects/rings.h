/* SPDX-License-Identifier: MIT */
/* All that the engine knows of a driver's rings: requests come out, and completions go in. */
#ifndef SHIM_ENGINE_OBJECTS_RINGS_H
#define SHIM_ENGINE_OBJECTS_RINGS_H

#include "shim/engine/objects/request.h"
#include "shim/fabric/layout.h"
#include "shim/fabric/node.h"
#include "shim/memory/transfer.h"

struct cq;
struct qp;

struct ring_ops {
	/* The program's wr_id stays in the provider, and a request's is a number of the ring's own.
	 */
	bool counts_requests;

	/* A send queue is this process's own, and the caller holds its lane. */

	/* False if there is no request `place` places from the head. */
	bool (*send_peek)(const struct qp *qp, uint32_t place, struct request *request);
	/* Moves the head past the first request. */
	void (*send_free)(struct qp *qp);
	/* Gives the oldest slots back to the program. NULL if the provider does, when it polls. */
	void (*send_release)(struct qp *qp, uint32_t count);
	void (*send_discard)(struct qp *qp);
	/* For SRD: two requests change places, and so each keeps count of those posted before it.
	 */
	void (*send_swap)(struct qp *qp, uint32_t place, uint32_t other);
	uint32_t (*send_number)(const struct qp *qp, uint32_t place);

	/* A receive queue is any node's, and the caller holds its gate or its SRQ's lock. */

	uint32_t (*recv_count)(const struct peer *peer, const struct shared_recv_queue *rq);
	/* False if it is empty. A list that is too long for it has a count over SHIM_MAX_SGE. */
	bool (*recv_peek)(const struct peer *peer, const struct shared_recv_queue *rq,
			  struct receive *receive);
	/* For one in private memory, which seems empty if it cannot be read: how a read ends. */
	enum move_result (*recv_reach)(const struct peer *peer, const struct shared_recv_queue *rq);
	void (*recv_discard)(const struct peer *peer, const struct shared_recv_queue *rq);

	/* A CQ is any node's, and the caller holds its lock. */

	/* NULL if the device is not told of polls. Such a CQ is overwritten when it is full. */
	uint32_t (*cq_count)(const struct peer *peer, const struct shared_cq *cq);
	/*
	 * Adds `wc`, for which there is room, and consumes the first receive of `rq`. Either may be
	 * NULL. If the caller is killed, then after cq_recover() both have happened, or neither.
	 * It fails, and does neither, if the CQ is in private memory that may not be written.
	 */
	bool (*cq_push)(const struct peer *peer, struct shared_cq *cq,
			const struct ib_uverbs_wc *wc, struct shared_recv_queue *rq);
	void (*cq_recover)(const struct peer *peer, struct shared_cq *cq);
	/* For one of this node's CQs. It may be NULL, or give NULL. */
	struct vg_live_cq_gauge *(*cq_gauge)(const struct cq *cq);
};

/* Filled in by the drivers before the node is created, and constant from then on. */
extern const struct ring_ops *ring_kinds[RING_KINDS];

static inline const struct ring_ops *ring_ops(const struct shared_ring *ring)
{
	uint32_t kind = read_once(ring->kind);

	/* rxe's ring checks every place that it touches, so it can stand in for a damaged kind. */
	return ring_kinds[likely(kind < RING_KINDS) ? kind : RING_RXE];
}

/* Whether the ring is another process's, which only a system call can reach. */
static inline bool ring_needs_copies(const struct peer *peer, const struct shared_ring *ring)
{
	return peer != &self && ring_ops(ring)->recv_reach;
}

#endif
