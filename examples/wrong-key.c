// SPDX-License-Identifier: MIT
/*
 * A program with a bug for verbguard to find. It writes a header and a payload to itself, and
 * gives both the header's key. By itself it learns only "local protection error".
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#define PORT 1
#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static struct {
	char header[64];
	char unused[64];
	char payload[16];
	char inbox[80];
} memory;

static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "no %s", what);
	return object;
}

static void modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	if (ibv_modify_qp(qp, attr, IBV_QP_STATE | mask))
		errx(1, "cannot take the QP to state %d", state);
}

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = ACCESS,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .port_num = PORT, .is_global = 1, .grh.hop_limit = 1 },
		.timeout = 14,
	};

	if (ibv_query_gid(qp->context, PORT, 0, &attr.ah_attr.grh.dgid))
		errx(1, "no GID");
	modify(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	modify(qp, &attr, IBV_QPS_RTR,
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify(qp, &attr, IBV_QPS_RTS,
	       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
		       IBV_QP_MAX_QP_RD_ATOMIC);
}

static struct ibv_qp *open_qp(void)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "device list");
	struct ibv_context *context = need(ibv_open_device(need(*devices, "device")), "context");
	struct ibv_cq *cq = need(ibv_create_cq(context, 1, NULL, NULL, 0), "CQ");
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 1, .max_send_sge = 2 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct ibv_qp *qp = need(ibv_create_qp(need(ibv_alloc_pd(context), "PD"), &init), "QP");

	ibv_free_device_list(devices);
	connect_to_itself(qp);
	return qp;
}

static void send_message(struct ibv_qp *qp, struct ibv_mr *header, struct ibv_mr *inbox)
{
	struct ibv_sge list[] = {
		{ (uintptr_t)memory.header, sizeof(memory.header), header->lkey },
		{ (uintptr_t)memory.payload, sizeof(memory.payload), header->lkey }, /* the bug */
	};
	struct ibv_send_wr *bad, request = {
		.wr_id = 7,
		.sg_list = list,
		.num_sge = 2,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { (uintptr_t)inbox->addr, inbox->rkey },
	};

	if (ibv_post_send(qp, &request, &bad))
		errx(1, "cannot post");
}

int main(void)
{
	struct ibv_qp *qp = open_qp();
	struct ibv_mr *header = ibv_reg_mr(qp->pd, memory.header, sizeof(memory.header), 0);
	struct ibv_mr *inbox = ibv_reg_mr(qp->pd, memory.inbox, sizeof(memory.inbox), ACCESS);
	struct ibv_wc wc;
	int count;

	send_message(qp, need(header, "MR"), need(inbox, "MR"));
	do
		count = ibv_poll_cq(qp->send_cq, 1, &wc);
	while (!count);
	if (count < 0)
		errx(1, "cannot poll");
	printf("the write ended with: %s\n", ibv_wc_status_str(wc.status));
	return 0;
}
