// SPDX-License-Identifier: MIT
/* The host's settings that decide what can be registered, and what can be known of it. */
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/doctor/doctor.h"
#include "libmrplan/mrplan.h"
#include "util/hugepages.h"
#include "util/size.h"
#include "util/sysfs.h"

/* The kernel asks for it in the first user namespace, which is the one that maps every id. */
static bool may_lock_anything(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};
	char map[64];

	if (vg_sysfs_read("/proc/self", "uid_map", map, sizeof(map)) && !strstr(map, " 4294967295"))
		return false;
	return !syscall(SYS_capget, &header, data) &&
	       (data[0].effective & CAP_TO_MASK(CAP_IPC_LOCK));
}

struct check check_memlock(const struct devices *devices)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		return verdict(VERDICT_OK, NULL, "unlimited");
	if (may_lock_anything())
		return verdict(VERDICT_OK, NULL, "%s, but CAP_IPC_LOCK lifts it",
			       vg_size(limit.rlim_cur).text);
	return verdict(
		VERDICT_WARNING,
		"Raise it: ulimit -l unlimited, memlock in limits.conf, LimitMEMLOCK=infinity, or docker run --ulimit memlock=-1.",
		"a process can register only %s%s", vg_size(limit.rlim_cur).text,
		devices->usable ? "" : " on a real device");
}

struct check check_huge_pages(const struct devices *devices)
{
	enum vg_thp mode = vg_thp_mode();
	bool collapses = !madvise(NULL, 0, MADV_COLLAPSE);
	const char *remedy = NULL;
	char pool[32];

	if (mode == VG_THP_NEVER)
		remedy = "As root: echo madvise >" VG_THP_DIR "/enabled";
	else if (mode == VG_THP_PROCESS_OFF)
		remedy = "A parent process set PR_SET_THP_DISABLE: start the job without it.";
	else if (mode == VG_THP_UNKNOWN)
		remedy = "Mount sysfs, or allocate buffers with MAP_HUGETLB.";
	else if (!collapses)
		remedy = "Register buffers before touching them, or use Linux 6.1 or later.";
	vg_sysfs_read("/proc/sys/vm", "nr_hugepages", pool, sizeof(pool));
	return verdict(remedy ? VERDICT_WARNING : VERDICT_OK, remedy,
		       "transparent: %s, %s each, %s MADV_COLLAPSE; hugetlb pool: %s",
		       vg_thp_name(mode), vg_size(vg_huge_page_size()).text,
		       collapses ? "with" : "without", *pool ? pool : "none");
}

static bool look_no_further(const struct mrplan_extent *extent, void *context)
{
	return false;
}

struct check check_frame_numbers(const struct devices *devices)
{
	enum mrplan_source source = MRPLAN_SOURCE_HOST_PAGE;

	mrplan_layout(&source, sizeof(source), look_no_further, NULL, &source);
	if (source == MRPLAN_SOURCE_FRAMES)
		return verdict(VERDICT_OK, NULL, "readable, so plans are exact");
	if (source == MRPLAN_SOURCE_SCAN)
		return verdict(
			VERDICT_WARNING,
			"For exact plans, run with CAP_SYS_ADMIN outside a user namespace.",
			"not readable; PAGEMAP_SCAN shows huge pages, so plans are lower bounds");
	return verdict(
		VERDICT_WARNING,
		"Run with CAP_SYS_ADMIN, or use Linux 6.7 or later with /proc mounted.",
		"not readable, and no PAGEMAP_SCAN: plans assume host pages, and give no advice");
}
