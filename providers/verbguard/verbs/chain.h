/* SPDX-License-Identifier: MIT */
/*
 * A chain that cannot go to the vendor as it is: one of its requests is refused, or it is longer
 * than its queue, and so may never end. The caller's requests must not be written to, so the vendor
 * gets copies.
 */
#ifndef VG_VERBS_CHAIN_H
#define VG_VERBS_CHAIN_H

#include "providers/verbguard/track/queue.h"

/* Sends, or receives. */
struct vg_chain_kind {
	size_t wr_size;
	int (*admit)(struct vg_queue *queue, const void *wr, void *site);
	/* The vendor's post. Gives the request that it names as bad in *@bad, or NULL. */
	int (*post)(struct vg_queue *queue, void *wr, void **bad);
	/* The vendor gave @ret, and did not take the last @count requests. */
	void (*take_back)(struct vg_queue *queue, uint32_t count, int ret);
};

struct vg_chain {
	const struct vg_chain_kind *kind;
	struct vg_queue *queue;
	void *site;
	/* The first request that has not been posted. */
	void *next;
	/* So many from there on have been admitted, */
	uint32_t admitted;
	/* and the one after them was refused with this errno, unless it is 0. */
	int refusal;
};

/* With the queue's lock. Gives the result of the whole post, whose bad_wr is chain->next. */
int vg_post_in_pieces(struct vg_chain *chain) VG_COLD;

/* For a queue that is not followed, after the vendor's post. @bad is NULL if that took them all. */
void vg_count_unchecked_chain(struct vg_tally_line *tally, const void *first, const void *bad);

#endif
