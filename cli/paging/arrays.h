/* SPDX-License-Identifier: MIT */
/* A line with an array of addresses and one of lengths, as the kernel's dma_map_sg event has. */
#ifndef VG_CLI_ARRAYS_H
#define VG_CLI_ARRAYS_H

#include "cli/paging/entry.h"

/* Whether the line has an array of lengths, and so no two neighbours in it are a segment. */
bool has_arrays(cursor at);

/* Gives false once it has said what is wrong. */
bool read_arrays(struct entries *entries, cursor at);

#endif
