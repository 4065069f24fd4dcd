// SPDX-License-Identifier: MIT
/*
 * The lower half of a ring's position counts the receives that have been consumed. The upper half
 * is the index of the next, which in an SRQ is wherever its list leads.
 */
#include "shim/devices/mlx5/receive.h"

#include "shim/devices/mlx5/ring.h"
#include "shim/devices/mlx5/wqe.h"

static bool is_srq(const struct peer *peer, const struct shared_recv_queue *rq)
{
	return (uintptr_t)rq - (uintptr_t)peer->node->srqs < sizeof(peer->node->srqs);
}

static uint16_t first_index(const struct shared_ring *ring)
{
	return ring->position >> 16;
}

uint32_t mlx5_recv_count(const struct peer *peer, const struct shared_recv_queue *rq)
{
	if (!rq->ring.depth)
		return 0;
	return (uint16_t)(mlx5_program_count(peer, &rq->ring) - rq->ring.position);
}

bool mlx5_recv_peek(const struct peer *peer, const struct shared_recv_queue *rq,
		    struct receive *receive)
{
	struct mlx5_data wqe[(1 << MLX5_LOG2_MAX_RECV_WQE) / MLX5_SEGMENT];
	size_t size = min_u64(ring_entry_size(&rq->ring), sizeof(wqe));
	uint16_t index = first_index(&rq->ring);

	if (!mlx5_recv_count(peer, rq) || !mlx5_read(peer, wqe, mlx5_entry(&rq->ring, index), size))
		return false;
	receive->wr_id = index;
	receive->list.count = 0;
	for (size_t i = is_srq(peer, rq); i < size / sizeof(*wqe); i++) {
		struct ibv_sge sge = mlx5_sge(&wqe[i]);

		if (sge.lkey == MLX5_END_KEY && !sge.length)
			break;
		receive->list.sge[receive->list.count++] = sge;
	}
	return true;
}

/* A QP with an SRQ has a record too. */
enum move_result mlx5_recv_reach(const struct peer *peer, const struct shared_recv_queue *rq)
{
	__be32 count;

	return mover_copy(peer, FROM_PEER, &count, rq->ring.record, sizeof(count));
}

/* For a RESET, after which the provider counts from 0. */
void mlx5_recv_discard(const struct peer *peer, const struct shared_recv_queue *rq)
{
	container_of(rq, struct shared_qp, rq)->rq.ring.position = 0;
}

uint32_t mlx5_recv_advanced(const struct peer *peer, const struct shared_recv_queue *rq)
{
	uint16_t count = rq->ring.position + 1;
	struct mlx5_link link = { .next = htobe16(count) };

	if (is_srq(peer, rq))
		mlx5_read(peer, &link, mlx5_entry(&rq->ring, first_index(&rq->ring)), sizeof(link));
	return (uint32_t)be16toh(link.next) << 16 | count;
}
