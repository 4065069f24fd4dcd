/* SPDX-License-Identifier: MIT */
/* An rdma_cm command from Linux 6.18. The names are our own, so that they clash with no header. */
#ifndef VG_LINUX_UCMA_H
#define VG_LINUX_UCMA_H

#include <linux/types.h>

#define VG_UCMA_CMD_WRITE_EVENT 24

/* The kernel reads no further than this. */
struct vg_ucma_write_event {
	__u32 id;
	__u32 reserved;
	__u32 event;
	__u32 status;
	__u64 argument;
};

#endif
