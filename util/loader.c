// SPDX-License-Identifier: MIT
#include "util/loader.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include "util/untraced.h"

/*
 * Walks read it, and a fork writes it. Each wait is bounded, since an allocator's fork handler may
 * wait for a thread whose munmap() or dlclose() has come to a walk.
 */
static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_INITIALIZER;
/* The writer, or 0. Other fork handlers run in that thread, in the child too. */
static _Atomic pthread_t forker;
/* A walk has given up on the present fork, so no other waits for it. */
static atomic_bool fork_is_stuck;

static struct timespec in_a_second(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	return deadline;
}

static bool keep_forks_out(void)
{
	struct timespec deadline;

	if (!pthread_rwlock_tryrdlock(&fork_lock))
		return true;
	if (fork_is_stuck || forker == pthread_self())
		return false;
	deadline = in_a_second();
	if (!pthread_rwlock_timedrdlock(&fork_lock, &deadline))
		return true;
	fork_is_stuck = true;
	return false;
}

int vg_loader_iterate(int (*visit)(struct dl_phdr_info *info, size_t size, void *arg), void *arg)
{
	bool locked = keep_forks_out();
	int result;

	/* ThreadSanitizer does not see the lock under which dlopen() wrote the names. */
	vg_untraced_begin();
	result = dl_iterate_phdr(visit, arg);
	vg_untraced_end();
	if (locked)
		pthread_rwlock_unlock(&fork_lock);
	return result;
}

static void before_fork(void)
{
	struct timespec deadline = in_a_second();

	/* Helgrind does not see a timed lock, and would report its unlock. */
	if (pthread_rwlock_trywrlock(&fork_lock) &&
	    pthread_rwlock_timedwrlock(&fork_lock, &deadline))
		return;
	fork_is_stuck = false;
	forker = pthread_self();
}

static void after_fork(void)
{
	if (forker != pthread_self())
		return;
	forker = 0;
	pthread_rwlock_unlock(&fork_lock);
}

/*
 * glibc knows the writer by its thread id, which has changed, so the lock must be made anew. A
 * program's ThreadSanitizer believes only the unlock.
 */
static void after_fork_in_child(void)
{
	after_fork();
	pthread_rwlock_init(&fork_lock, NULL);
	forker = 0;
}

/* The layer's and the shim's handlers come later, so a fork has their locks before this one. */
static __attribute__((constructor)) void handle_fork(void)
{
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
