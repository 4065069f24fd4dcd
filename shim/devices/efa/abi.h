/* SPDX-License-Identifier: MIT */
/* What libefa exchanges with the kernel's driver and with the NIC, as far as the shim uses it. */
#ifndef SHIM_DEVICES_EFA_ABI_H
#define SHIM_DEVICES_EFA_ABI_H

#include <linux/types.h>

/* The driver's parts of commands. Each is the start of a longer structure. */

#define EFA_DRIVER_DATA_IN_QUERY_DEVICE (1 << 0)
#define EFA_DRIVER_DATA_IN_CREATE_AH (1 << 1)

struct efa_context_response {
	__u32 comp_mask;
	__u32 driver_data_in;
	__u16 rings_in_a_cq;
	__u16 max_inline;
	__u32 max_send_ring_size;
};

#define EFA_CAN_READ (1 << 0)
#define EFA_CAN_LIMIT_RNR_RETRIES (1 << 1)
#define EFA_CAN_NOTIFY (1 << 2)
#define EFA_CAN_GIVE_SOURCE_GID (1 << 3)
#define EFA_CAN_WRITE (1 << 5)

struct efa_device_response {
	__u32 comp_mask;
	__u32 max_send_wr;
	__u32 max_recv_wr;
	__u16 max_send_sge;
	__u16 max_recv_sge;
	__u32 max_rdma_size;
	__u32 capabilities;
};

/* Of a PD or an address handle. */
struct efa_number_response {
	__u32 comp_mask;
	__u16 number;
};

#define EFA_CQ_HAS_CHANNEL (1 << 0)
#define EFA_CQ_GIVES_SOURCE_GID (1 << 1)

struct efa_cq_request {
	__u32 comp_mask;
	__u32 entry_size;
	__u16 rings;
	__u8 flags;
};

#define EFA_CQ_HAS_DOORBELL (1 << 0)

/* A `map` is an offset for mmap(), and an `offset` lies in the page that is mapped. */
struct efa_cq_response {
	__u32 comp_mask;
	__aligned_u64 ring_map;
	__aligned_u64 ring_size;
	__u16 number;
	__u32 doorbell_offset;
	__aligned_u64 doorbell_map;
};

#define EFA_QP_SRD 0

/* Older releases end before `flags`. */
struct efa_qp_request {
	__u32 comp_mask;
	__u32 recv_ring_size;
	__u32 send_ring_size;
	__u32 type;
	__u16 flags;
};

struct efa_qp_response {
	__u32 comp_mask;
	__u32 recv_doorbell_offset;
	__u32 send_doorbell_offset;
	__u32 send_ring_offset;
	__aligned_u64 recv_ring_map;
	__aligned_u64 recv_ring_size;
	__aligned_u64 recv_doorbell_map;
	__aligned_u64 send_doorbell_map;
	__aligned_u64 send_ring_map;
};

/* What lies in the rings, in the host's byte order. Every count of entries wraps at 16 bits. */

#define EFA_LKEY_MASK 0xffffff
#define EFA_MAX_INLINE 32
#define EFA_MAX_SEND_SGE 2

enum efa_opcode {
	EFA_SEND,
	EFA_READ,
	EFA_WRITE,
};

#define EFA_OPCODE_MASK 0xf
#define EFA_WQE_HAS_IMMEDIATE (1 << 4)
#define EFA_WQE_INLINE (1 << 5)
#define EFA_WQE_VALID (1 << 7)

#define EFA_WQE_SIGNALED (1 << 4)

struct efa_range {
	__u32 length;
	__u32 key;
	__u64 addr;
};

struct efa_send_wqe {
	__u16 id;
	__u8 opcode_and_form;
	__u8 flags;
	__u16 qpn;
	/* Of bytes if it is inline, and else of ranges. */
	__u16 count;
	__u32 immediate;
	__u16 ah;
	__u32 qkey;
	__u8 unused[12];
	union {
		__u8 inline_data[EFA_MAX_INLINE];
		struct efa_range list[EFA_MAX_SEND_SGE];
		struct {
			struct efa_range remote;
			struct efa_range local;
		};
	};
};

#define EFA_RECV_LAST (1U << 31)

/* A receive is a run of these. The first has its id. */
struct efa_recv_part {
	__u64 addr;
	__u16 id;
	__u16 length;
	__u32 key_and_flags;
};

enum efa_status {
	EFA_OK = 0,
	EFA_FLUSHED = 1,
	EFA_INTERNAL_ERROR = 2,
	EFA_BAD_OPCODE = 3,
	EFA_BAD_AH = 4,
	EFA_BAD_LKEY = 5,
	EFA_TOO_LONG = 6,
	EFA_BAD_RKEY = 7,
	EFA_BAD_DESTINATION = 9,
	EFA_NO_RECEIVE = 10,
	EFA_RECEIVE_TOO_SHORT = 11,
	EFA_BAD_RESPONSE = 12,
	EFA_NO_ANSWER = 13,
	EFA_UNKNOWN_TO_PEER = 14,
};

#define EFA_CQE_SEND_QUEUE (1 << 1)
#define EFA_CQE_RECV_QUEUE (2 << 1)
#define EFA_CQE_HAS_IMMEDIATE (1 << 3)
#define EFA_CQE_OPCODE_SHIFT 4
#define EFA_UNKNOWN_AH 0xffff

/* The short form ends after `immediate`. */
struct efa_cqe {
	__u16 id;
	__u8 status;
	/* Its lowest bit is 1 on the first pass through the ring, and changes with each. */
	__u8 flags;
	__u16 qpn;
	__u16 length;
	__u16 source_ah;
	__u16 source_qpn;
	__u32 immediate;
	union {
		__u16 write_length_high;
		__u8 source_gid[16];
	};
};

/* A CQ's doorbell. The provider writes it to arm the CQ, and after some polls. */
#define EFA_CQ_POLLED_MASK 0xffff
#define EFA_CQ_ARMED (1U << 31)

_Static_assert(sizeof(struct efa_cq_response) == 40, "the driver's layout");
_Static_assert(sizeof(struct efa_send_wqe) == 64, "the NIC's layout");
_Static_assert(sizeof(struct efa_recv_part) == 16, "the NIC's layout");
_Static_assert(sizeof(struct efa_cqe) == 32, "the NIC's layout");

#endif
