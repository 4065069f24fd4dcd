/* SPDX-License-Identifier: MIT */
/* The page size and block count of each MR over host memory. */
#ifndef VG_PLAN_H
#define VG_PLAN_H

#include "util/record.h"

struct vg_context;
struct vg_mr;
struct vg_registration;

/* Part of struct vg_context; zero when the device is opened. */
struct vg_plan_device {
	char unused;
};

/* Part of struct vg_mr. */
struct vg_plan {
	uint32_t page_shift;
	uint64_t block_count;
	bool exact;
};

/* Around the vendor's call. The second comes only after success, before the MR is in the table. */
void vg_plan_prepare(const struct vg_registration *registration);
void vg_plan_mr(const struct vg_registration *registration, struct vg_mr *mr);

/* For each MR that vg_plan_mr() was given. */
void vg_plan_release(struct vg_context *context, const struct vg_mr *mr);

/* Adds to the summary of a process that exits normally. */
void vg_plan_summarise(struct vg_record *record);

#endif
