// SPDX-License-Identifier: MIT
/* faulty clean|exit|_exit|crash|exec|forks: posts good requests and, unless clean, two bad ones. */
// ctest: PROGRAM LIBRARIES stand-in
#include <signal.h>
#include <sys/wait.h>

#include "tests/rig/rig.h"

#define FORKS 16

static void post_requests(bool clean)
{
	struct end *a = open_pair();
	struct ibv_sge sge = sge_in(a->mr, clean ? 0 : BUFFER_SIZE, 8);
	struct ibv_send_wr wr = request(a, IBV_WR_RDMA_WRITE, &sge, 1), *bad;

	post_write(a, 1, 0);
	ibv_post_send(a->qp, &wr, &bad); /* first faulty line */
	if (!clean)
		ibv_post_send(a->qp, &wr, &bad); /* second faulty line */
}

int main(int argc, char **argv)
{
	assert_int_equal(argc, 2);
	for (int i = 1; i < FORKS && !strcmp(argv[1], "forks") && fork(); i++)
		;
	post_requests(!strcmp(argv[1], "clean"));
	if (!strcmp(argv[1], "_exit"))
		_exit(EXIT_SUCCESS);
	if (!strcmp(argv[1], "crash"))
		raise(SIGKILL);
	if (!strcmp(argv[1], "exec"))
		execlp("true", "true", NULL);
	while (wait(NULL) > 0)
		;
	return EXIT_SUCCESS;
}
