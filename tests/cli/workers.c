// SPDX-License-Identifier: MIT
/* For traced.sh to build: a server with no race. Each argument is a step. */
// ctest: PROGRAM
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *step;
static struct ibv_pd *pd;
/* Both are relaxed, so that they order nothing in the sanitizer's eyes. */
static atomic_int tickets, turn;

static void require(int ok)
{
	if (!ok)
		abort();
}

static void register_memory(void)
{
	char buffer[64];
	struct ibv_mr *mr = ibv_reg_mr(pd, buffer, sizeof(buffer), 0);

	require(mr && !ibv_dereg_mr(mr));
}

static void *work(void *arg)
{
	int ticket = atomic_fetch_add_explicit(&tickets, 1, memory_order_relaxed);

	while (atomic_load_explicit(&turn, memory_order_relaxed) != ticket)
		usleep(1000);
	if (!strcmp(step, "mistakes"))
		require(!ibv_reg_mr(pd, &ticket, sizeof(ticket), IBV_ACCESS_REMOTE_WRITE));
	else if (strchr(step, '/') && !ticket)
		require(dlopen(step, RTLD_NOW) != NULL);
	else
		register_memory();
	atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
	return NULL;
}

static void work_in_threads(void)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		require(!pthread_create(&threads[i], NULL, work, NULL));
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static void serve(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = list && list[0] ? ibv_open_device(list[0]) : NULL;

	pd = context ? ibv_alloc_pd(context) : NULL;
	require(pd != NULL);
	ibv_free_device_list(list);
	register_memory();
	if (strcmp(step, "alone") != 0)
		work_in_threads();
	require(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
}

int main(int argc, char **argv)
{
	pid_t child = 0;
	int status = 0;

	while ((step = *++argv)) {
		if (!strcmp(step, "fork"))
			child = fork();
		else
			serve();
	}
	return child && (waitpid(child, &status, 0) != child || status);
}
