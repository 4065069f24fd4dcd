/* SPDX-License-Identifier: MIT */
/*
 * What the layer needs of rdma-core that libibverbs-dev does not install, or installs only in newer
 * releases. Each layout is the same in every release from v39 to v65 that has it.
 */
#ifndef VG_TRACK_PRIVATE_ABI_H
#define VG_TRACK_PRIVATE_ABI_H

#include <infiniband/verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdbool.h>

#define VG_MATCH_DRIVER_ID 3

/* struct verbs_match_ent */
struct vg_match_entry {
	void *driver_data;
	uint64_t driver_id;
	uint16_t vendor;
	uint16_t device;
	uint8_t kind;
};

/* struct verbs_device_ops */
struct vg_driver_ops {
	const char *name;
	uint32_t match_min_abi_version;
	uint32_t match_max_abi_version;
	const struct vg_match_entry *match_table;
	const void *static_providers;
	bool (*match_device)(void *sysfs_dev);
	/* Only for a driver that claims a device. */
	void *unused[4];
};

/* The start of struct verbs_device. */
struct vg_verbs_device {
	struct ibv_device device;
	const struct vg_driver_ops *ops;
};

/* struct verbs_context grows at its front, so only a probe can say where its members lie. */
typedef void vg_set_ops_fn(void *verbs_context, const void *ops);

/* The start of struct ibv_mr_init_attr, from v59. */
struct vg_mr_init_attr {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *addr;
	int fd;
	uint64_t fd_offset;
};

#define VG_REG_MR_MASK_IOVA (1 << 0)
#define VG_REG_MR_MASK_ADDR (1 << 1)
#define VG_REG_MR_MASK_FD (1 << 2)

/* @mr starts a struct verbs_mr. Older releases have no @driver, and do not look for it. */
int ibv_cmd_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
			  int access, struct ibv_mr *mr, void *driver);

/* struct ibv_command_buffer, which execute_ioctl() takes. */
struct vg_command_buffer {
	void *links[3];
	uint8_t flags[5];
	struct ib_uverbs_ioctl_hdr hdr;
};

/* What follows wr_abort in struct ibv_qp_ex. A member exists if its operation was granted. */
struct vg_qp_ex_tail {
	void (*wr_atomic_write)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr,
				const void *value);
	void (*wr_flush)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_addr, size_t length,
			 uint8_t type, uint8_t level);
};

#define VG_QP_EX_WITH_FLUSH (1 << 11)
#define VG_QP_EX_WITH_ATOMIC_WRITE (1 << 12)

#endif
