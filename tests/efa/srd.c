// SPDX-License-Identifier: MIT
#include "tests/efa/srd.h"

/* In efadv_device_attr's device_caps, from rdma-core 46. */
#define CAPS_RDMA_WRITE (1 << 3)

bool can_write(struct ibv_context *context)
{
	struct efadv_device_attr attr;

	assert_int_equal(efadv_query_device(context, &attr, sizeof(attr)), 0);
	return attr.device_caps & CAPS_RDMA_WRITE;
}

struct ibv_qp *create_srd(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct efadv_qp_init_attr srd = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };

	attr->comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	attr->send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ;
	if (can_write(context))
		attr->send_ops_flags |=
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	return efadv_create_qp_ex(context, attr, &srd, sizeof(srd));
}

int transfer(const struct end *end, enum ibv_wr_opcode opcode, size_t offset, uint32_t length)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
	uint64_t target = end->remote.addr + offset;

	ibv_wr_start(qp);
	qp->wr_id = offset;
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, end->remote.rkey, target);
	else if (opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, end->remote.rkey, target);
	else
		ibv_wr_rdma_write_imm(qp, end->remote.rkey, target, htobe32(length));
	ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)end->buffer + offset, length);
	ibv_wr_set_ud_addr(qp, end->ah, end->remote.qpn, QKEY);
	return ibv_wr_complete(qp);
}

struct ibv_wc await_vendor_err(const struct end *end, uint32_t vendor_err)
{
	struct ibv_wc wc = await_completion(end->send_cq);

	assert_int_not_equal(wc.status, IBV_WC_SUCCESS);
	assert_int_equal(wc.vendor_err, vendor_err);
	return wc;
}
