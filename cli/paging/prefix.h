/* SPDX-License-Identifier: MIT */
/* The numbers that a logger puts before its message: a time in seconds, a thread, a rank, a PC. */
#ifndef VG_CLI_PREFIX_H
#define VG_CLI_PREFIX_H

#include "cli/paging/tokens.h"

/* Gives @line itself if its first numbers may be a segment. */
cursor skip_prefix(cursor line);

#endif
