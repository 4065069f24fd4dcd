// SPDX-License-Identifier: MIT
/* Leaks a buffer and an MR, which every record of the layer has named; with an argument, nothing.
 */
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_SIZE 12345
#define DEREGISTERED_SIZE 23456

/* These stay reachable, as a program's long-lived objects do. */
static struct ibv_pd *pd;
static struct ibv_qp *qp;

static __attribute__((noinline)) void use_buffers(int tidy)
{
	void *buffer = calloc(1, BUFFER_SIZE), *deregistered = calloc(1, DEREGISTERED_SIZE);
	struct ibv_mr *mr = ibv_reg_mr(pd, buffer, BUFFER_SIZE, IBV_ACCESS_LOCAL_WRITE);
	struct ibv_sge sge = { (uintptr_t)buffer, 8, mr->lkey };
	struct ibv_recv_wr *bad;

	if (ibv_dereg_mr(ibv_reg_mr(pd, deregistered, DEREGISTERED_SIZE, 0)) ||
	    ibv_post_recv(qp, &(struct ibv_recv_wr){ 1, NULL, &sge, 1 }, &bad))
		abort();
	if (!tidy)
		return;
	ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET }, IBV_QP_STATE);
	ibv_dereg_mr(mr);
	free(buffer);
	free(deregistered);
}

/* A pointer that is left on the stack would hide the leak too, and so would one in a redzone. */
static __attribute__((noinline, no_sanitize_address)) void wipe_stack(void)
{
	char junk[64 << 10];

	explicit_bzero(junk, sizeof(junk));
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = ibv_open_device(devices[0]);
	struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);

	ibv_free_device_list(devices);
	pd = ibv_alloc_pd(context);
	qp = ibv_create_qp(pd, &(struct ibv_qp_init_attr){ .send_cq = cq,
							   .recv_cq = cq,
							   .cap = { 2, 2, 2, 2 },
							   .qp_type = IBV_QPT_RC });
	ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT, .port_num = 1 },
		      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	use_buffers(argc > 1);
	wipe_stack();
	return 0;
}
