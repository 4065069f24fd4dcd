/* SPDX-License-Identifier: MIT */
/* The parts of `verbguard run` that deal with the command's processes. */
#ifndef VG_LAUNCH_H
#define VG_LAUNCH_H

#include <limits.h>

#include "util/options.h"

/* Runs a command with signals passed on, and gives its status as a shell would. */
int launch_command(char **argv);

/* Where the command's processes leave their tallies. */
struct tally_folder {
	/* Others may pass through it but not list it. */
	char outer[PATH_MAX / 2];
	/* Open to all who know its name, since a command may change its user. */
	char inner[PATH_MAX];
};

struct tally_totals {
	unsigned long processes;
	bool errors;
};

bool tally_folder_create(struct tally_folder *folder);

/* Writes the summary of each process that died without one, and removes the folder. */
struct tally_totals tally_folder_collect(const struct tally_folder *folder,
					 const struct vg_options *options);

#endif
