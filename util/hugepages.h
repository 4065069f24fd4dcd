/* SPDX-License-Identifier: MIT */
/* The host's settings for transparent huge pages. */
#ifndef VG_HUGEPAGES_H
#define VG_HUGEPAGES_H

#include <stdint.h>
#include <sys/mman.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define VG_THP_DIR "/sys/kernel/mm/transparent_hugepage"

enum vg_thp {
	VG_THP_ALWAYS,
	VG_THP_MADVISE,
	VG_THP_NEVER,
	/* By PR_SET_THP_DISABLE, which children inherit. */
	VG_THP_PROCESS_OFF,
	/* The kernel has none, or sysfs is hidden. */
	VG_THP_UNKNOWN,
};

enum vg_thp vg_thp_mode(void);
const char *vg_thp_name(enum vg_thp mode);

/* 2M on x86-64; 512M on arm64 with 64K pages. */
uint64_t vg_huge_page_size(void);

#endif
