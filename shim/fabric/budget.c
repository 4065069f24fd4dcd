// SPDX-License-Identifier: MIT
/* Each node changes only its own count, and takes no lock, which a stopped process might hold. */
#include "shim/fabric/budget.h"

#include "shim/fabric/fabric.h"
#include "shim/fabric/layout.h"
#include "util/options.h"

/* 16 TiB in pages of 4 KiB. */
#define DEFAULT_ENTRIES (1ULL << 32)

uint64_t budget_limit(uint64_t of_device)
{
	return vg_options()->shim_entries ?: of_device ?: DEFAULT_ENTRIES;
}

/* A node that has died may not have been swept yet. */
uint64_t budget_used(void)
{
	uint64_t sum = 0;

	for (uint32_t id = 1; id < FABRIC_MAX_NODES; id++) {
		uint64_t entries = atomic_load_explicit(&fabric->entries[id], memory_order_relaxed);

		if (entries && fabric_holder(id, fabric->slots[id].serial))
			sum += entries;
	}
	return sum;
}

/* Changes nothing unless all that is asked for can be had. Two that race may both be refused. */
bool budget_exchange(uint32_t id, uint64_t give_back, uint64_t take, uint64_t limit)
{
	atomic_fetch_add(&fabric->entries[id], take - give_back);
	atomic_thread_fence(memory_order_seq_cst);
	if (take <= give_back || budget_used() <= limit)
		return true;
	atomic_fetch_sub(&fabric->entries[id], take - give_back);
	return false;
}
