// SPDX-License-Identifier: MIT
/* dlopen LIBRARY DEVICE: reaches libibverbs as NCCL does, and prints which copy it got. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *library;

static void *must(void *result, const char *what)
{
	if (result)
		return result;
	fprintf(stderr, "%s failed: %m\n", what);
	exit(EXIT_FAILURE);
}

#define VERB(name) ((__typeof__(&(name)))must(dlvsym(library, #name, "IBVERBS_1.1"), #name))

int main(int argc, char **argv)
{
	static char buffer[64];
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct ibv_sge sge = { (uintptr_t)buffer, sizeof(buffer), 0 };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_context *context;
	struct ibv_device **device;
	struct ibv_pd *pd;
	struct ibv_qp *qp;
	Dl_info info;

	if (argc != 3 || dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD))
		return EXIT_FAILURE;
	library = must(dlopen(argv[1], RTLD_NOW), argv[1]);
	if (getenv("DEEPBIND"))
		must(dlopen(getenv("DEEPBIND"), RTLD_NOW | RTLD_DEEPBIND), "the provider");
	device = must(VERB(ibv_get_device_list)(NULL), "listing");
	while (*device && strcmp((*device)->name, argv[2]) != 0)
		device++;
	context = must(VERB(ibv_open_device)(must(*device, argv[2])), "opening");
	pd = must(VERB(ibv_alloc_pd)(context), "the PD");
	sge.lkey = ((struct ibv_mr *)must(
			    VERB(ibv_reg_mr)(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE),
			    "the MR"))
			   ->lkey;
	init.send_cq = init.recv_cq =
		must(VERB(ibv_create_cq)(context, 2, NULL, NULL, 0), "the CQ");
	qp = must(VERB(ibv_create_qp)(pd, &init), "the QP");
	if (VERB(ibv_modify_qp)(qp, &attr,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					IBV_QP_ACCESS_FLAGS))
		return EXIT_FAILURE;
	dladdr(VERB(ibv_open_device), &info);
	puts(info.dli_fname);
	return ibv_post_recv(qp, &wr, &bad);
}
