// SPDX-License-Identifier: MIT
/* Finds the libraries from where the command itself lies, so that any prefix works. */
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"

char *find_library_folder(void)
{
	static const char *const layouts[] = { VG_LIBDIR_FROM_BINDIR, "../lib" };
	char *self = realpath("/proc/self/exe", NULL), *found = NULL, *path;
	const char *bin = self ? dirname(self) : ".";

	for (size_t i = 0; i < ARRAY_SIZE(layouts) && !found; i++) {
		if (asprintf(&path, "%s/%s/%s", bin, layouts[i], VG_PROVIDER_FILE) < 0)
			break;
		if (!access(path, R_OK))
			found = realpath(dirname(path), NULL);
		free(path);
	}
	if (!found)
		usage_error("cannot find %s in %s/%s", VG_PROVIDER_FILE, bin, layouts[0]);
	free(self);
	return found;
}
