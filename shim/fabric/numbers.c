// SPDX-License-Identifier: MIT
#include "shim/fabric/numbers.h"

#include "shim/fabric/fabric.h"
#include "shim/fabric/node.h"

/* An entry has the node in its lowest bits. */
#define TAKEN (1 << 14)
#define INHERITED (1 << 15)
#define SERIAL_SHIFT 16

static struct number_holder holder_in(uint64_t entry)
{
	return (struct number_holder){ entry % TAKEN % FABRIC_MAX_NODES, entry >> SERIAL_SHIFT,
				       entry & INHERITED };
}

/* Numbers go round, so that a stale one is unlikely to name a newcomer. */
uint32_t number_take(void)
{
	uint64_t own = self.serial << SERIAL_SHIFT | TAKEN | self.id;

	for (uint32_t tries = 0; tries < FABRIC_SHORT_NUMBERS; tries++) {
		uint32_t number = fabric->last_short_number % (FABRIC_SHORT_NUMBERS - 1) + 1;
		__u64 entry = fabric->short_numbers[number];
		struct number_holder holder = holder_in(entry);

		fabric->last_short_number = number;
		if (entry & TAKEN && fabric_holder(holder.node, holder.serial))
			continue;
		if (atomic_compare_exchange_strong(&fabric->short_numbers[number], &entry,
						   own | (entry ? INHERITED : 0)))
			return number;
	}
	return 0;
}

void number_give_back(uint32_t number)
{
	atomic_fetch_and(&fabric->short_numbers[number], ~(uint64_t)TAKEN);
}

struct number_holder number_holder(uint32_t number)
{
	return holder_in(number < FABRIC_SHORT_NUMBERS ? fabric->short_numbers[number] : 0);
}
