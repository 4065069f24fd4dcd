// SPDX-License-Identifier: MIT
#include "providers/verbguard/verbs/chain.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "providers/verbguard/verbs/flight.h"

#define NEXT offsetof(struct ibv_send_wr, next)
static_assert(NEXT == offsetof(struct ibv_recv_wr, next), "both kinds are linked alike");

static void *next_of(const void *wr)
{
	void *next;

	memcpy(&next, (const char *)wr + NEXT, sizeof(next));
	return next;
}

static char *copy_admitted(const struct vg_chain *chain)
{
	size_t size = chain->kind->wr_size;
	char *copies = reallocarray(NULL, chain->admitted, size);
	const void *wr = chain->next;

	for (uint32_t i = 0; copies && i < chain->admitted; i++, wr = next_of(wr)) {
		char *copy = memcpy(copies + i * size, wr, size);
		const char *next = i + 1 < chain->admitted ? copy + size : NULL;

		memcpy(copy + NEXT, &next, sizeof(next));
	}
	return copies;
}

/* Says whether the vendor took them all. */
static bool post_admitted(struct vg_chain *chain, int *ret)
{
	char *copies = copy_admitted(chain);
	uint32_t taken = chain->admitted;
	void *bad;

	if (!copies) {
		vg_take_back(chain->queue, chain->admitted);
		*ret = ENOMEM;
		return false;
	}
	*ret = chain->kind->post(chain->queue, copies, &bad);
	if (bad)
		taken = ((char *)bad - copies) / chain->kind->wr_size;
	free(copies);
	for (uint32_t i = 0; i < taken; i++)
		chain->next = next_of(chain->next);
	if (!*ret && !bad)
		return true;
	chain->kind->take_back(chain->queue, chain->admitted - taken, *ret);
	return false;
}

static void admit_more(struct vg_chain *chain, uint32_t most)
{
	const void *wr = chain->next;

	for (chain->admitted = 0; wr && chain->admitted < most; wr = next_of(wr)) {
		chain->refusal = chain->kind->admit(chain->queue, wr, chain->site);
		if (chain->refusal)
			return;
		chain->admitted++;
	}
}

/* The pieces grow, so that a device that is deeper than it said, or runs meanwhile, fills too. */
int vg_post_in_pieces(struct vg_chain *chain)
{
	int ret;

	while (chain->admitted) {
		if (!post_admitted(chain, &ret))
			return ret;
		if (chain->refusal)
			break;
		admit_more(chain, 2 * chain->admitted);
	}
	return chain->refusal;
}

/* The limit is for a chain that loops, if the vendor's bad_wr is none of its requests. */
void vg_count_unchecked_chain(struct vg_tally_line *tally, const void *first, const void *bad)
{
	uint32_t count = 0;

	for (const void *wr = first; wr && wr != bad && count < VG_MAX_RING; wr = next_of(wr))
		count++;
	atomic_fetch_add_explicit(&tally->unchecked, count, memory_order_relaxed);
}
