// SPDX-License-Identifier: MIT
#include "shim/devices/efa/ring.h"

#include "shim/fabric/heap.h"

uint64_t efa_ring_size(const struct shared_ring *ring)
{
	return page_ceil((ring->mask + 1ULL) << ring->log2_entry_size);
}

int efa_ring_create(struct shared_ring *ring, uint32_t entries, uint32_t entry_size)
{
	uint64_t start;
	int err;

	if (__builtin_popcount(entries) != 1 || __builtin_popcount(entry_size) != 1)
		return EINVAL;
	*ring = (struct shared_ring){
		.kind = RING_EFA,
		.depth = entries,
		.mask = entries - 1,
		.log2_entry_size = __builtin_ctz(entry_size),
	};
	err = heap_alloc(page_size() + efa_ring_size(ring), &start);
	if (err)
		return err;
	ring->record = start;
	ring->offset = start + page_size();
	return 0;
}

void efa_ring_destroy(const struct shared_ring *ring)
{
	heap_free(ring->record, page_size() + efa_ring_size(ring));
}
