/* SPDX-License-Identifier: MIT */
/* The scatter list that `plan` and `map` are given. */
#ifndef VG_CLI_SEGMENTS_H
#define VG_CLI_SEGMENTS_H

#include "libmrplan/mrplan.h"

/* 64 GiB in 4K pages of which no two are adjacent. */
#define MAX_SEGMENTS (1 << 24)

enum pairs {
	PAIRS_UNSAID,
	PAIRS_LENGTH,
	PAIRS_END,
	PAIRS_LAST,
};

struct segment_options {
	/* Of the MR's first byte in the first segment. */
	uint64_t offset;
	/* Of the MR, or 0 if that was not given. */
	uint64_t length;
	enum pairs pairs;
	/* 0, 10 or 16. */
	int base;
};

/*
 * Reads the words, or standard input if there are none, and checks that the offset lies in the
 * first segment. Says what is wrong and returns false otherwise.
 */
bool segments_read(char **words, struct segment_options options, struct mrplan_dma_list *list);
void segments_free(struct mrplan_dma_list *list);

#endif
