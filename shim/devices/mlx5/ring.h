/* SPDX-License-Identifier: MIT */
/*
 * mlx5's rings and doorbell records lie in their owner's private memory, so a ring's `offset` is an
 * address there. Another process reaches them as it does an MR.
 */
#ifndef SHIM_DEVICES_MLX5_RING_H
#define SHIM_DEVICES_MLX5_RING_H

#include <endian.h>

#include "shim/devices/mlx5/abi.h"
#include "shim/memory/mover.h"

/* `entries` is a power of two, or 0. */
static inline struct shared_ring mlx5_ring(uint64_t buffer, uint64_t record, uint32_t entries,
					   uint32_t log2_entry_size)
{
	return (struct shared_ring){
		.kind = RING_MLX5,
		.depth = entries,
		.offset = buffer,
		.mask = entries - !!entries,
		.log2_entry_size = log2_entry_size,
		.record = record,
	};
}

/* What every queue asks of the provider's memory. */
static inline bool mlx5_ring_is_valid(const struct shared_ring *ring)
{
	return ring->record && !(ring->record % sizeof(__be32)) &&
	       !(ring->mask & (ring->mask + 1)) && (ring->offset || !ring->depth) &&
	       !(ring->offset % MLX5_SEGMENT);
}

static inline uint64_t mlx5_entry(const struct shared_ring *ring, uint32_t index)
{
	return ring->offset + (uint64_t)(index & ring->mask) * ring_entry_size(ring);
}

/* One of the words of its doorbell record, in the owner's memory. */
static inline _Atomic(uint32_t) *mlx5_word(const struct shared_ring *ring, unsigned int word)
{
	return to_pointer(ring->record + word * sizeof(__be32));
}

/*
 * Fails if the peer has gone, or may not be read. The right may come back at once, so its lack is
 * noted, for callers that would take the ring for empty.
 */
static inline bool mlx5_read(const struct peer *peer, void *local, uint64_t remote, size_t length)
{
	enum move_result result;

	if (peer == &self) {
		memcpy(local, to_pointer(remote), length);
		return true;
	}
	result = mover_copy(peer, FROM_PEER, local, remote, length);
	if (unlikely(result == MOVE_FORBIDDEN))
		((struct peer *)peer)->no_copy = true;
	return result == MOVE_DONE;
}

/* Fails only if it is forbidden, since a peer that has gone misses nothing. */
static inline bool mlx5_write(const struct peer *peer, void *local, uint64_t remote, size_t length)
{
	if (peer != &self)
		return mover_copy(peer, TO_PEER, local, remote, length) != MOVE_FORBIDDEN;
	memcpy(to_pointer(remote), local, length);
	return true;
}

/* The first word of its record: how many receives were posted, or completions polled. */
static inline uint32_t mlx5_program_count(const struct peer *peer, const struct shared_ring *ring)
{
	__be32 count;

	if (peer == &self)
		return be32toh(atomic_load_explicit(mlx5_word(ring, 0), memory_order_acquire));
	if (!mlx5_read(peer, &count, ring->record, sizeof(count)))
		return ring->position;
	atomic_thread_fence(memory_order_acquire);
	return be32toh(count);
}

#endif
