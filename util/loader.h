/* SPDX-License-Identifier: MIT */
/* The list of loaded objects. */
#ifndef VG_LOADER_H
#define VG_LOADER_H

#include <link.h>

/*
 * dl_iterate_phdr(), but a fork waits for it. glibc would leave its lock taken in the child, whose
 * next dlopen() would then never return.
 */
int vg_loader_iterate(int (*visit)(struct dl_phdr_info *info, size_t size, void *arg), void *arg);

#endif
