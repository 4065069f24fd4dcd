// SPDX-License-Identifier: MIT
/* Asks the layer how an MR is paged, and libmrplan whether that adds up. */
#include <infiniband/verbguarddv.h>
#include <inttypes.h>
#include <mrplan.h>
#include <stdio.h>

static char buffer[1 << 20];

int main(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_mr *mr =
		pd ? ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE) : NULL;
	struct verbguarddv_mr_attr attr;

	if (!mr || verbguarddv_query_mr(mr, &attr, sizeof(attr))) {
		fputs("no MR, or no plan for it\n", stderr);
		return 1;
	}
	printf("%" PRIu64 " blocks of %" PRIu64 " bytes\n", attr.block_count, attr.page_size);
	return !attr.block_count ||
	       attr.block_count !=
		       mrplan_block_count((uintptr_t)buffer, sizeof(buffer), attr.page_size);
}
