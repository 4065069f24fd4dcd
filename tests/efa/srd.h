/* SPDX-License-Identifier: MIT */
/* The rig's pairs with SRD QPs, and the requests that only ibv_wr_*() can post on them. */
#ifndef TESTS_EFA_SRD_H
#define TESTS_EFA_SRD_H

#include <infiniband/efadv.h>

#include "tests/rig/rig.h"

#define HALF (BUFFER_SIZE / 2)

/* What programs read as vendor_err. */
enum {
	EFA_BAD_AH = 4,
	EFA_BAD_LKEY = 5,
	EFA_BAD_RKEY = 7,
	EFA_BAD_DESTINATION = 9,
	EFA_NO_RECEIVE = 10,
	EFA_RECEIVE_TOO_SHORT = 11,
	EFA_UNKNOWN_TO_PEER = 14,
};

struct ibv_qp *create_srd(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
#define open_srd(...) open_pair(.type = IBV_QPT_DRIVER, .create_qp = create_srd, __VA_ARGS__)

/* Whether libefa has WRITEs, which rdma-core 44 does not. */
bool can_write(struct ibv_context *context);

/* A READ, a WRITE or a WRITE_WITH_IMM. Offsets are as for request_init(). */
int transfer(const struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length);

/* The next send completion has this vendor_err. */
struct ibv_wc await_vendor_err(const struct end *end, uint32_t vendor_err);

#endif
