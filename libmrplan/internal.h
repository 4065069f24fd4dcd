/* SPDX-License-Identifier: MIT */
/* What the files of libmrplan share. */
#ifndef MRPLAN_INTERNAL_H
#define MRPLAN_INTERNAL_H

#include <string.h>

#include "libmrplan/mrplan.h"

static inline bool is_power_of_two(uint64_t value)
{
	return value && !(value & (value - 1));
}

static inline uint64_t lowest_bit(uint64_t value)
{
	return value & -value;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* A range may end at 2^64, so the test is on its last byte. The length is not 0. */
static inline bool range_wraps(uint64_t start, uint64_t length)
{
	return length - 1 > UINT64_MAX - start;
}

static inline bool segment_is_valid(const struct mrplan_segment *segment)
{
	return segment->length && !range_wraps(segment->addr, segment->length);
}

/* Address 0 does not follow 2^64. */
static inline bool segment_continues_at(const struct mrplan_segment *segment, uint64_t addr)
{
	return addr && segment->addr + segment->length == addr;
}

/* Fills a caller's struct, which may be older or newer than ours. */
static inline void copy_out(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
	memset(theirs, 0, their_size);
	memcpy(theirs, ours, min_u64(their_size, our_size));
}

/* The page-size selection, fed with one run of contiguous memory at a time. */
struct selection {
	uint64_t page_sizes;
	/* The sizes that nothing has ruled out yet. The largest is the answer. */
	uint64_t candidates;
	uint64_t iova;
	uint64_t length;
	struct mrplan_plan plan;
};

int request_check(const struct mrplan_request *request);
void selection_start(struct selection *selection, const struct mrplan_request *request);

/* Rules out each size of which `bits` is not a multiple, and remembers the reason. */
void selection_require(struct selection *selection, uint64_t bits, enum mrplan_limit limit,
		       uint64_t iova, uint64_t addr);
void selection_add_run(struct selection *selection, uint64_t iova, uint64_t addr);
void selection_finish(struct selection *selection, struct mrplan_plan *plan, size_t plan_size);

/*
 * mrplan_layout() for a selection. A break between two huge pages rules out no size up to theirs.
 * So once `*sizes_in_play` holds no larger one, a stretch of them is given as if it were
 * contiguous.
 */
int layout_for_sizes(const void *addr, size_t length, const uint64_t *sizes_in_play,
		     mrplan_extent_fn visit, void *context, enum mrplan_source *source);

#endif
