// SPDX-License-Identifier: MIT
#include "shim/devices/mlx5/cq.h"

#include "shim/base/refuse.h"
#include "shim/devices/journal.h"
#include "shim/devices/mlx5/clock.h"
#include "shim/devices/mlx5/cqe.h"
#include "shim/devices/mlx5/receive.h"
#include "shim/devices/mlx5/ring.h"

/* The record says how many completions had been polled by then. */
static void armed(struct cq *cq, uint32_t record)
{
	uint32_t value = be32toh(record);

	cq_arm_since(cq, value & MLX5_ARMED_SOLICITED ? CQ_ARMED_SOLICITED : CQ_ARMED_NEXT, value,
		     MLX5_NUMBER_MASK);
}

/* One entry stays free, for the mark that a resize leaves. */
static int make_ring(struct shared_ring *ring, uint64_t buffer, uint64_t record, uint32_t depth,
		     uint32_t cqe_size)
{
	if (cqe_size != sizeof(struct mlx5_cqe) && cqe_size != 2 * sizeof(struct mlx5_cqe))
		return EINVAL;
	*ring = mlx5_ring(buffer, record, depth + 1, __builtin_ctz(cqe_size));
	ring->depth = depth;
	return mlx5_ring_is_valid(ring) ? 0 : EINVAL;
}

int mlx5_create_cq(struct cq *cq, uint32_t depth, const struct udata *udata)
{
	const struct mlx5_cq_request *req = udata->in;
	struct mlx5_number_response *resp = udata->out;
	int err;

	if (req->compressed || req->flags)
		return model_lacks("compressed or padded CQEs");
	resp->number = cq->queue.object.handle;
	err = make_ring(&shared_cq(cq)->ring, req->buffer, req->record, depth, req->cqe_size);
	if (err)
		return err;
	if (cq->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
		shared_cq(cq)->ring.kind = RING_MLX5_UNCOUNTED;
	cq_watch_doorbell(cq, mlx5_word(&shared_cq(cq)->ring, MLX5_RECORD_ARMED), armed);
	shared_cq(cq)->stamped =
		!!(cq->flags & (IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | CQ_FLAGS_UNTOLD));
	if (cq->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
		mlx5_clock_count_users(1);
	return 0;
}

void mlx5_destroy_cq(struct cq *cq)
{
	if (cq->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
		mlx5_clock_count_users(-1);
}

uint32_t mlx5_cq_count(const struct peer *peer, const struct shared_cq *cq)
{
	return (cq->ring.position - mlx5_program_count(peer, &cq->ring)) & MLX5_NUMBER_MASK;
}

/* The last byte of the next entry, which hands it to the program. */
static uint64_t owner_byte(const struct shared_ring *ring)
{
	return mlx5_entry(ring, ring->position) + ring_entry_size(ring) - 1;
}

static uint8_t owner_bit(const struct shared_ring *ring)
{
	return !!(ring->position & (ring->mask + 1));
}

static bool write_unseen(const struct peer *peer, const struct shared_ring *ring,
			 struct mlx5_cqe *cqe)
{
	size_t size = offsetof(struct mlx5_cqe, kind_and_owner);

	return mlx5_write(peer, cqe, owner_byte(ring) - size, size);
}

static bool hand_over(const struct peer *peer, struct shared_ring *ring, uint8_t kind)
{
	uint8_t last = kind | owner_bit(ring);

	atomic_thread_fence(memory_order_release);
	if (unlikely(!mlx5_write(peer, &last, owner_byte(ring), sizeof(last))))
		return false;
	ring->position++;
	return true;
}

/*
 * The provider holds its own lock meanwhile. It moves what comes before the mark to the new ring,
 * one place further on, and leaves the record behind until it next polls.
 */
int mlx5_resize_cq(struct cq *cq, uint32_t depth, const struct udata *udata)
{
	const struct mlx5_resize_cq_request *req = udata->in;
	struct shared_ring *ring = &shared_cq(cq)->ring, resized;
	uint32_t count = mlx5_cq_count(&self, shared_cq(cq));

	if (count > depth)
		return refused(EINVAL, "the CQ holds %u completions, which do not fit in %u", count,
			       depth);
	if (make_ring(&resized, req->buffer, ring->record, depth, req->cqe_size))
		return EINVAL;
	hand_over(&self, ring, MLX5_CQE_RESIZED << 4);
	resized.kind = ring->kind;
	resized.position = ring->position;
	*ring = resized;
	shared_cq(cq)->added++;
	*mlx5_word(ring, MLX5_RECORD_POLLED) = htobe32((ring->position - count) & MLX5_NUMBER_MASK);
	return 0;
}

bool mlx5_cq_push(const struct peer *peer, struct shared_cq *cq, const struct ib_uverbs_wc *wc,
		  struct shared_recv_queue *rq)
{
	/* The next entry is still that of a holder that was killed. */
	if (unlikely(cq->journal.rq))
		return false;
	if (likely(wc)) {
		struct mlx5_cqe cqe = mlx5_cqe_make(wc, wc->opcode & IBV_WC_RECV);

		cqe.user_index = htobe32(peer->node->qps[qpn_index(wc->qp_num)].rq.ring.user_index);
		/* The CQ's lock is held, so its stamps are in the order of its entries. */
		if (unlikely(cq->stamped) && !wc->status)
			cqe.timestamp = htobe64(mlx5_cycles());
		if (unlikely(!write_unseen(peer, &cq->ring, &cqe)))
			return false;
		cq->journal.last_byte = cqe.kind_and_owner;
	}
	if (rq)
		cq->journal.rq_consumer = mlx5_recv_advanced(peer, rq);
	/* An SRQ's link may not have been read. */
	if (unlikely(peer->no_copy))
		return false;
	return journal_commit(peer, cq, wc, rq, hand_over);
}

void mlx5_cq_recover(const struct peer *peer, struct shared_cq *cq)
{
	journal_recover(peer, cq, hand_over);
}
