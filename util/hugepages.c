// SPDX-License-Identifier: MIT
#include "util/hugepages.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "util/sysfs.h"

enum vg_thp vg_thp_mode(void)
{
	char choices[64];

	if (!vg_sysfs_read(VG_THP_DIR, "enabled", choices, sizeof(choices)))
		return VG_THP_UNKNOWN;
	if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1)
		return VG_THP_PROCESS_OFF;
	if (strstr(choices, "[always]"))
		return VG_THP_ALWAYS;
	return strstr(choices, "[madvise]") ? VG_THP_MADVISE : VG_THP_NEVER;
}

const char *vg_thp_name(enum vg_thp mode)
{
	static const char *const names[] = {
		[VG_THP_ALWAYS] = "always",   [VG_THP_MADVISE] = "madvise",
		[VG_THP_NEVER] = "never",     [VG_THP_PROCESS_OFF] = "off-for-process",
		[VG_THP_UNKNOWN] = "unknown",
	};

	return names[mode];
}

static uint64_t huge_page_size;

static void find_huge_page_size(void)
{
	uint64_t page = getpagesize();
	char text[32];

	vg_sysfs_read(VG_THP_DIR, "hpage_pmd_size", text, sizeof(text));
	huge_page_size = strtoull(text, NULL, 10);
	/* What one page of 8-byte entries maps. hugetlb has this size without the above. */
	if (!huge_page_size)
		huge_page_size = page * (page / 8);
}

uint64_t vg_huge_page_size(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_huge_page_size);
	return huge_page_size;
}
