// SPDX-License-Identifier: MIT
/* Forks, as a server does for its workers, and then each process registers memory. */
#include <infiniband/verbs.h>
#include <sys/wait.h>
#include <unistd.h>

static int register_memory(void)
{
	static char buffer[4096];
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = list && list[0] ? ibv_open_device(list[0]) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_mr *mr = pd ? ibv_reg_mr(pd, buffer, sizeof(buffer), 0) : NULL;

	if (!mr)
		return 1;
	ibv_free_device_list(list);
	return ibv_dereg_mr(mr) || ibv_dealloc_pd(pd) || ibv_close_device(context);
}

int main(void)
{
	pid_t child = fork();
	int status;

	if (child < 0 || register_memory())
		return 1;
	return child && (waitpid(child, &status, 0) != child || status);
}
