/* SPDX-License-Identifier: MIT */
/* The one request of /dev/umem_oracle. The range stays pinned until the next, or until close. */
#ifndef UMEM_ORACLE_H
#define UMEM_ORACLE_H

#include <linux/ioctl.h>
#include <linux/types.h>

struct umem_oracle_request {
	__u64 addr;
	__u64 length;
	__u64 iova;
	__u64 page_sizes;
	__u64 writable;
	/* The kernel's answers. */
	__u64 page_size;
	__u64 block_count;
};

#define UMEM_ORACLE_PIN _IOWR('u', 1, struct umem_oracle_request)

#endif
