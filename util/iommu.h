/* SPDX-License-Identifier: MIT */
/* Whether an IOMMU stands between a device and memory, and what that does to an MR's page size. */
#ifndef VG_IOMMU_H
#define VG_IOMMU_H

#include <stdint.h>

enum vg_iommu {
	/* DMA addresses are physical ones. */
	VG_IOMMU_DIRECT,
	VG_IOMMU_TRANSLATING,
	VG_IOMMU_UNKNOWN,
};

enum vg_iommu vg_iommu_of_device(const char *ibdev_path);
const char *vg_iommu_name(enum vg_iommu iommu);

/*
 * A translating IOMMU gives the host pages under a range one stretch of addresses, wherever they
 * lie. Returns the alignment that the stretch is sure to have; any more is the allocator's luck.
 */
uint64_t vg_iommu_alignment(uint64_t addr, uint64_t length);

#endif
