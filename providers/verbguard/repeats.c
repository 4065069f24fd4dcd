// SPDX-License-Identifier: MIT
#include "providers/verbguard/repeats.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "providers/verbguard/lock.h"
#include "providers/verbguard/sites.h"

#define TABLE_BITS 12
#define MAX_PROBES 32
#define KIND_WRAPPER UINT32_MAX

static struct counter {
	_Atomic uint64_t key;
	atomic_uint count;
} table[1 << TABLE_BITS];
static atomic_bool table_used;

/* Once the table is crowded, sites share a counter. */
static atomic_uint *find_counter(uint32_t kind, const void *site, bool add)
{
	uint64_t key = ((uintptr_t)site * 0x9e3779b97f4a7c15 + kind) * 0xd6e8feb86659fd93 | 1;
	struct counter *counter = NULL;

	for (int probe = 0; probe < MAX_PROBES; probe++) {
		uint64_t held;

		counter = &table[((key >> (64 - TABLE_BITS)) + probe) % ARRAY_SIZE(table)];
		held = vg_load(&counter->key);
		if (!held && !add)
			break;
		if (!held && atomic_compare_exchange_strong(&counter->key, &held, key))
			table_used = true;
		if (!held || held == key)
			return &counter->count;
	}
	return add ? &counter->count : NULL;
}

static bool is_wrapper(const void *site)
{
	return find_counter(KIND_WRAPPER, site, false);
}

void vg_repeats_mark_wrapper(void *site)
{
	find_counter(KIND_WRAPPER, site, true);
}

unsigned int vg_count_repeat(uint32_t kind, void *site)
{
	atomic_uint *counter;

	if (!site || is_wrapper(site)) {
		void *sites[VG_MAX_FRAMES] = { 0 };

		vg_backtrace(sites);
		site = is_wrapper(sites[0]) ? sites[1] : sites[0];
	}
	counter = find_counter(kind, site, true);
	return vg_load(counter) < INT_MAX ? (*counter)++ : INT_MAX;
}

static void forget_repeats(void)
{
	if (atomic_exchange(&table_used, false))
		memset(table, 0, sizeof(table));
}

static __attribute__((constructor)) void handle_fork(void)
{
	pthread_atfork(NULL, NULL, forget_repeats);
}
