// SPDX-License-Identifier: MIT
/* Preloaded, it asks the shim itself about each MR that a program deregisters. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "kernel-headers/verbguard_shim.h"

int ibv_dereg_mr(struct ibv_mr *mr)
{
	struct verbguard_shim_mr query = { .version = VERBGUARD_SHIM_ABI_VERSION,
					   .lkey = mr->lkey };
	int (*real)(struct ibv_mr *) = dlvsym(RTLD_NEXT, "ibv_dereg_mr", "IBVERBS_1.1");

	if (!ioctl(mr->context->cmd_fd, VERBGUARD_SHIM_QUERY_MR, &query))
		dprintf(STDOUT_FILENO,
			"\n{\"id\":\"shim\",\"pid\":%d,\"page_shift\":%u,\"block_count\":%llu}\n",
			getpid(), query.page_shift, query.block_count);
	return real(mr);
}
