/* SPDX-License-Identifier: MIT */
/* The parts of `verbguard doctor`. */
#ifndef VG_CLI_DOCTOR_H
#define VG_CLI_DOCTOR_H

#include <infiniband/verbs.h>

#include "spec/drivers.h"
#include "util/compiler.h"
#include "util/iommu.h"

/* Set in the copy of this command that `verbguard run` carries for a trial. */
#define DOCTOR_TRIAL_ENV "VERBGUARD_DOCTOR_TRIAL"

enum verdict {
	VERDICT_OK,
	/* verbguard works, but programs or its advice will suffer. */
	VERDICT_WARNING,
	/* verbguard cannot do its job. */
	VERDICT_ERROR,
};

struct check {
	enum verdict verdict;
	char detail[512];
	/* Each verdict but VERDICT_OK has one. */
	const char *remedy;
};

struct check verdict(enum verdict verdict, const char *remedy, const char *format, ...)
	VG_PRINTF(3, 4);

struct device {
	char name[IBV_SYSFS_NAME_MAX];
	/* NULL if it is not in the table. */
	const struct vg_driver *driver;
	enum vg_iommu iommu;
	struct check access;
	/* These are known only if access is VERDICT_OK. */
	struct ibv_device_attr attr;
	struct vg_page_sizes sizes;
};

struct devices {
	struct device *list;
	size_t count;
	size_t usable;
};

/* The caller frees the list. */
struct devices find_devices(void);

struct check check_memlock(const struct devices *devices);
struct check check_huge_pages(const struct devices *devices);
struct check check_frame_numbers(const struct devices *devices);
struct check check_layer(const struct devices *devices);
struct check check_shim(const struct devices *devices);

/* What the carried copy does. Returns its exit status. */
int run_trial(const char *name);

#endif
