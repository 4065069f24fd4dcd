/* SPDX-License-Identifier: MIT */
/* What `plan` and `map` do alike: their common options, and the way from arguments to a result. */
#ifndef VG_CLI_PAGING_COMMAND_H
#define VG_CLI_PAGING_COMMAND_H

#include <getopt.h>

#include "cli/paging/segments.h"

/* clang-format off */
#define PAGING_HELP \
	"  --json                   print the result as JSON\n" \
	"  --second length|end|last what the second of two bare numbers is: the length, the\n" \
	"                           byte after the segment, or its last byte\n" \
	"  --base 10|16             how to read numbers that have no 0x\n\n" \
	"Segments are DMA addresses with their lengths, not a program's virtual addresses.\n" \
	"Give them as arguments or else on standard input: as ADDR+LEN or START-END, or\n" \
	"pasted from a log, gdb or strace. At most 16777216 are taken, and # starts a\n" \
	"comment. Numbers may end in a binary unit: 12k, 12K, 12KiB, 2M, 1G.\n"

#define PAGING_OPTIONS \
	{ "offset", required_argument, NULL, 'o' }, \
	{ "second", required_argument, NULL, 'P' }, \
	{ "base", required_argument, NULL, 'B' }, \
	{ "json", no_argument, NULL, 'j' }, \
	{ "help", no_argument, NULL, 'h' }
/* clang-format on */

/* A member of each command's own job. */
struct paging_job {
	struct segment_options input;
	struct mrplan_dma_list list;
	bool json, help;
};

/* Each function says what is wrong. */
struct paging_command {
	const char *help;
	const struct option *options;
	/* One that is not among PAGING_OPTIONS, with getopt's optarg. */
	bool (*take_option)(struct paging_job *job, int option);
	/* After the last option, and before the segments are read. */
	bool (*check_options)(struct paging_job *job);
	/* Gives the exit status. */
	int (*run)(struct paging_job *job);
};

int paging_run(const struct paging_command *command, struct paging_job *job, int argc, char **argv);

/* Parses getopt's optarg, and says what is wrong with it. */
bool option_value(const char *name, const char *(*parse)(const char *, uint64_t *),
		  uint64_t *value);

#endif
