// SPDX-License-Identifier: MIT
/* For traced.sh to build: a correct server whose workers register memory. Each argument is a step.
 */
// ctest: PROGRAM
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int turn;

static void require(int ok)
{
	if (!ok)
		abort();
}

/* The turns are relaxed, so that they order nothing in the sanitizer's eyes. */
static void *register_memory(void *pd)
{
	static atomic_int tickets;
	int ticket = atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed);
	char buffer[64];
	struct ibv_mr *mr;

	while (atomic_load_explicit(&turn, memory_order_relaxed) != ticket)
		usleep(1000);
	mr = ibv_reg_mr(pd, buffer, sizeof(buffer), 0);
	require(mr && !ibv_dereg_mr(mr));
	atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
	return NULL;
}

static void serve(int in_threads)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = list && list[0] ? ibv_open_device(list[0]) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	pthread_t threads[2];

	require(pd != NULL);
	ibv_free_device_list(list);
	register_memory(pd);
	for (int i = 0; in_threads && i < 2; i++)
		require(!pthread_create(&threads[i], NULL, register_memory, pd));
	for (int i = 0; in_threads && i < 2; i++)
		pthread_join(threads[i], NULL);
	require(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
}

int main(int argc, char **argv)
{
	pid_t child = 0;
	int status = 0;

	while (*++argv) {
		if (!strcmp(*argv, "fork"))
			child = fork();
		else
			serve(!strcmp(*argv, "threads"));
	}
	return child && (waitpid(child, &status, 0) != child || status);
}
